"""A backend's figures, measured in fresh processes so that start-up and memory are its own."""

import json
import statistics
import subprocess
import sys
import time
from typing import Any

from voicenet_edge.bench import measure
from voicenet_edge.samples import WOMAN

_COLD_STARTS = 3


def measure_backend(model: str | None, backend: str, runs: int, seconds: float) -> dict[str, Any]:
    classify = ["voicenet_edge", "classify", str(WOMAN), "--backend", backend]
    starts = []
    for _ in range(_COLD_STARTS):
        start = time.perf_counter()
        _python(*classify, *(["--model", model] if model else []))
        starts.append(1000 * (time.perf_counter() - start))
    request = json.dumps([model, backend, runs, seconds])
    figures = json.loads(_python(measure.__name__, request))
    return {**figures, "cold_start_ms": round(statistics.median(starts))}


def _python(*arguments: str) -> bytes:
    done = subprocess.run([sys.executable, "-Pm", *arguments], capture_output=True, check=False)
    if done.returncode:
        raise OSError(f"the measurement failed: {done.stderr.decode(errors='replace')[-200:]}")
    return done.stdout
