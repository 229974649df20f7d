"""Classify an archive on Ray Data: python examples/ray_classify.py PATH... > results.jsonl

Needs `pip install "ray[data]>=2.61"`. With RAY_ADDRESS set it joins that cluster, whose machines
need voicenet-edge and the files at the same absolute paths. Workers are given paths and never
audio, so Ray has none to spill to disk.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from voicenet_edge import VoiceNet
from voicenet_edge.batch import classify_path, recordings

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
if "RAY_ADDRESS" not in os.environ:  # despite its name, this keeps any local cluster on loopback
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

import ray


class Classify:
    def __init__(self, net: VoiceNet) -> None:
        self.net = net

    def __call__(self, row: dict[str, Any]) -> dict[str, str]:
        return {"result": json.dumps(classify_path(self.net, row["item"]).to_dict())}


results, sys.stdout = sys.stdout, sys.stderr  # Ray prints its own notices to standard output
ray.init(include_dashboard=False)
ray.data.DataContext.get_current().execution_options.preserve_order = True
paths = list(recordings([Path(path).absolute() for path in sys.argv[1:]]))
dataset = ray.data.from_items(paths).map(Classify, fn_constructor_args=[VoiceNet()])
for row in dataset.iter_rows():
    print(row["result"], file=results)
