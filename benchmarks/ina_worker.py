"""inaSpeechSegmenter in its own environment: for each line of paths, CPU seconds and segments."""

import contextlib
import json
import os
import sys

import tensorflow


def main() -> None:
    tensorflow.config.threading.set_intra_op_parallelism_threads(1)
    tensorflow.config.threading.set_inter_op_parallelism_threads(1)
    from inaSpeechSegmenter import Segmenter

    segmenter = Segmenter()
    for line in sys.stdin:
        start = sum(os.times()[:4])  # with its FFmpeg child processes
        with contextlib.redirect_stdout(sys.stderr):
            segments = [segmenter(path) for path in json.loads(line)]
        print(json.dumps([sum(os.times()[:4]) - start, segments], default=float), flush=True)


if __name__ == "__main__":
    main()
