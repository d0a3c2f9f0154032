"""Run a function in a copy of this process, so that nothing that it loads or changes reaches the script."""

import contextlib
import fcntl
import gc
import multiprocessing
import os
import stat
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import torch

_FORK = multiprocessing.get_context("fork")


def in_a_fork(function: Callable[[], Iterable[Any]], patience_s: float) -> Iterator[Any]:
    """Yield what the function yields. Raise `TimeoutError` if it is silent for so long, or dies."""
    ours, theirs = _FORK.Pipe(duplex=False)
    process = _FORK.Process(target=_send_all, args=(function, theirs))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside threads, as workers are too
        process.start()
    theirs.close()
    try:
        while ours.poll(patience_s):
            is_more, value = ours.recv()
            if not is_more:
                return
            yield value
    except EOFError:
        pass
    finally:
        process.kill()
        process.join()
        ours.close()
    raise TimeoutError("the data set hung or crashed in a forked process.")


def _send_all(function: Callable[[], Iterable[Any]], parent: Connection) -> None:
    gc.freeze()  # what is the script's garbage may own its workers or its files
    torch.set_num_threads(1)  # OpenMP's threads did not survive the fork
    if opencv := sys.modules.get("cv2"):
        opencv.setNumThreads(0)
    _let_go_of_the_scripts_handles()
    for value in function():
        parent.send((True, value))
    parent.send((False, None))


def _let_go_of_the_scripts_handles() -> None:
    """Give each open file a position of its own, and close the connections, which a fork would share."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for handle in [int(path.name) for path in Path("/proc/self/fd").iterdir()]:
        with contextlib.suppress(OSError):
            mode, access = os.fstat(handle).st_mode, fcntl.fcntl(handle, fcntl.F_GETFL) & os.O_ACCMODE
            if stat.S_ISSOCK(mode) or handle in (1, 2):
                os.dup2(nothing, handle)
            elif stat.S_ISREG(mode) and access == os.O_RDONLY:
                own = os.open(f"/proc/self/fd/{handle}", os.O_RDONLY)
                os.lseek(own, os.lseek(handle, 0, os.SEEK_CUR), os.SEEK_SET)
                os.dup2(own, handle)
                os.close(own)
