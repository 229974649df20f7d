"""A job's records for many files, in order, from as many processes as there are cores."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import TYPE_CHECKING

from voicenet_edge.batch.inputs import Item
from voicenet_edge.batch.jobs import Job, Record
from voicenet_edge.errors import VoiceNetError
from voicenet_edge.privacy import disable_core_dumps

if TYPE_CHECKING:
    from concurrent.futures import Future

Known = Callable[[Item], list[Record] | None]
_Task = list[tuple[Item, list[Record] | None]]  # each with its records, where they are known

_TASKS_AHEAD = 4  # for each worker
_TASK_BYTES = 8e6
_LARGEST_SENT_BYTES = 32e6  # of an archive's member; the main process streams a larger one itself
_jobs: list[Job] = []  # a worker's own


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def run_job(
    job: Job, items: Iterable[Item], known: Known, workers: int, task_files: int
) -> Generator[tuple[Item, Iterable[Record]]]:
    """Reads only a few tasks ahead. A worker is handed at most `task_files` at a time."""
    if workers == 1:
        yield from ((item, known(item) or job.records(item)) for item in items)
        return
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    waiting: deque[tuple[_Task, Future[list[list[Record]]] | None]] = deque()
    tasks = _tasks(job, items, known, task_files)
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, (job,))
    try:
        while True:
            while len(waiting) < _TASKS_AHEAD * workers and (task := next(tasks, None)):
                bare = [item._replace(clip=None) for item, records in task if not records]
                waiting.append((task, pool.submit(_work, bare) if bare else None))
            if not waiting:
                return
            task, future = waiting[0]
            done = iter(future.result() if future else ())
            yield from ((item, records or next(done)) for item, records in task)
            waiting.popleft()
    except BrokenProcessPool:
        near = f" at or soon after {waiting[0][0][0][0].source}" if waiting else ""
        raise VoiceNetError(f"a worker died{near}; it may have run out of memory") from None
    finally:
        pool.shutdown(wait=not waiting, cancel_futures=True)


def _tasks(job: Job, items: Iterable[Item], known: Known, task_files: int) -> Iterator[_Task]:
    task: _Task = []
    size = 0
    for item in items:
        records = known(item)
        if not records and item.content is not None:
            if item.size > _LARGEST_SENT_BYTES:
                records = list(job.records(item))
            else:
                item, size = item.held(), size + item.size
        task.append((item, records))
        if len(task) >= task_files or size >= _TASK_BYTES:
            yield task
            task, size = [], 0
    if task:
        yield task


def _start_worker(job: Job) -> None:
    from multiprocessing import parent_process

    def die_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    disable_core_dumps()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, and quietly
    threading.Thread(target=die_with_parent, daemon=True).start()
    _jobs.append(job)


def _work(items: list[Item]) -> list[list[Record]]:
    return [list(_jobs[0].records(item)) for item in items]
