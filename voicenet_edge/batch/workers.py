"""Results for many files, in order, from as many processes as there are cores."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import replace
from itertools import islice

from voicenet_edge.batch.inputs import Item
from voicenet_edge.errors import AudioError, VoiceNetError
from voicenet_edge.net import VoiceNet
from voicenet_edge.privacy import disable_core_dumps
from voicenet_edge.results import Result

_TASKS_AHEAD = 4  # for each worker
_nets: list[VoiceNet] = []  # a worker's own


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def classify_path(net: VoiceNet, path: str) -> Result:
    """A file that cannot be read gets a result with the status `error`."""
    try:
        return net.classify(path)
    except AudioError as error:
        return Result(source=path, status="error", error=str(error))


def classify_item(net: VoiceNet, item: Item) -> Result:
    if item.problem:
        return Result(source=item.source, status="error", error=f"{item.source}: {item.problem}")
    if item.source == "-" and not item.clip:
        return replace(classify_path(net, sys.stdin.buffer), source="-")  # type: ignore[arg-type]
    return classify_path(net, item.source)


def classify_items(
    net: VoiceNet, items: Iterable[Item], jobs: int, task_files: int
) -> Generator[tuple[Item, Result]]:
    """Reads only a few tasks ahead. A worker is handed `task_files` paths at a time."""
    if jobs == 1:
        yield from ((item, classify_item(net, item)) for item in items)
        return
    from concurrent.futures import Future
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    waiting: deque[tuple[list[Item], Future[list[Result]]]] = deque()
    left = iter(items)
    pool = ProcessPoolExecutor(jobs, get_context("spawn"), _start_worker, (net,))
    try:
        while True:
            while len(waiting) < _TASKS_AHEAD * jobs and (task := list(islice(left, task_files))):
                bare = [Item(item.source, None, item.problem) for item in task]
                waiting.append((task, pool.submit(_work, bare)))
            if not waiting:
                return
            yield from zip(waiting[0][0], waiting[0][1].result(), strict=True)
            waiting.popleft()
    except BrokenProcessPool:
        near = f" at or soon after {waiting[0][0][0].source}" if waiting else ""
        raise VoiceNetError(f"a worker died{near}; it may have run out of memory") from None
    finally:
        pool.shutdown(wait=not waiting, cancel_futures=True)


def _start_worker(net: VoiceNet) -> None:
    from multiprocessing import parent_process

    def die_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    disable_core_dumps()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, and quietly
    threading.Thread(target=die_with_parent, daemon=True).start()
    _nets.append(net)


def _work(items: list[Item]) -> list[Result]:
    return [classify_item(_nets[0], item) for item in items]
