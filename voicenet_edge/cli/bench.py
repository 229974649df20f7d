"""`voicenet bench`."""

import json
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from voicenet_edge.bench import measure
from voicenet_edge.bench.processes import measure_backend
from voicenet_edge.bench.system import hardware
from voicenet_edge.cli.terminal import notice
from voicenet_edge.errors import BundleError, UsageError
from voicenet_edge.model.backends import BACKENDS
from voicenet_edge.net import VoiceNet
from voicenet_edge.report.text import aligned, write_csv


def run(args: Namespace) -> int:
    if args.plot:
        from voicenet_edge.bench.plot import plot
    rows: list[dict[str, Any]] = []
    for backend in [args.backend] if args.backend else BACKENDS:
        try:
            VoiceNet(args.model, backend=backend)
        except (UsageError, BundleError) as error:
            if args.backend or (backend == BACKENDS[-1] and not rows):
                raise
            notice(f"leaving out {backend}: {error}")
        else:
            notice(f"measuring {backend}")
            rows.append(measure_backend(args.model, backend, args.runs, args.seconds))
    report: dict[str, Any] = {"hardware": hardware(), "backends": rows}
    if args.plot:
        plot(report, args.plot)
    if args.format.startswith("json"):
        print(json.dumps(report, indent=2 if args.format == "json" else None))
        return 0
    columns = [dict(_cells(row)) for row in rows]
    table = [[name, *(column[name] for column in columns)] for name in columns[0]]
    if args.format == "csv":
        write_csv([*table, *report["hardware"].items()])
    else:
        print(", ".join(f"{name}: {value}" for name, value in report["hardware"].items()))
        print("\n".join(aligned(table)))
    return 0


def _cells(row: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "measure", f"{row['backend']} {row['precision']}"
    yield "cold start, shell to result (ms)", str(row["cold_start_ms"])
    for name, times in row["latency"].items():
        percentiles = " / ".join(f"{times[f'p{q}_ms']:.2f}" for q in (50, 95, 99))
        yield f"{name}: p50 / p95 / p99 (ms)", percentiles
        yield f"{name}: real-time factor", f"{times['real_time_factor']:.5f}"
    for name, milliseconds in row["stages_ms"].items():
        yield f"stage of a {measure.STAGE_SECONDS} s clip: {name} (ms)", f"{milliseconds:.2f}"
    for name, share in row["listening_cpu_share"].items():
        yield f"share of a core listening to {name}, less capture", f"{share:.2%}"
    yield "peak memory (MB)", f"{row['peak_memory_mb']:.0f}"
