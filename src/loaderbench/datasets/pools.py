"""Share work among forked processes, which end with their parent."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from loaderbench.errors import UserError
from loaderbench.system.proctree import die_with_parent

T = TypeVar("T")
R = TypeVar("R")

QUEUED_TASKS_PER_WORKER = 2


@contextmanager
def forked_pool(workers: int) -> Iterator[Executor]:
    """Fork the workers at once, so that they hold none of what the parent builds afterwards."""
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker)
    try:
        pool.submit(int).result()
        yield pool
    except BrokenExecutor:
        raise UserError("a process died while reading the data. Check the free memory.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def mapped_ahead(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[tuple[T, R]]:
    """Yield each item with its result, in order. Threads work a few items ahead, and take no more."""
    queued: deque[tuple[T, Future[R]]] = deque()
    workers = ThreadPoolExecutor(threads)
    try:
        for item in items:
            queued.append((item, workers.submit(function, item)))
            if len(queued) > QUEUED_TASKS_PER_WORKER * threads:
                done, future = queued.popleft()
                yield done, future.result()
        yield from ((done, future.result()) for done, future in queued)
    finally:
        workers.shutdown(cancel_futures=True)


def _start_worker() -> None:
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
