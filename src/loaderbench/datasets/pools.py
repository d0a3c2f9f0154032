"""Share work among forked processes, which end with their parent."""

import multiprocessing
import signal
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager

from loaderbench.errors import UserError
from loaderbench.system.proctree import die_with_parent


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


def _start_worker() -> None:
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
