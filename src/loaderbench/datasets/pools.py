"""Share work among forked processes, which end with their parent."""

import gc
import multiprocessing
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

from loaderbench.system.proctree import die_with_parent


def forked_pool(workers: int, inherit: Callable[[], object] = lambda: None) -> ProcessPoolExecutor:
    """Return a pool whose workers first call `inherit`, which may hold what cannot be pickled."""
    return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (inherit,))


def _start_worker(inherit: Callable[[], object]) -> None:
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()  # or a collection would copy all of the parent's pages
    inherit()
