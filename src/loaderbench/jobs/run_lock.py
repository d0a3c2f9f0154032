"""One run at a time in a working folder, and no job that outlives its run.

Snakemake's own lock survives a kill. These are the kernel's, and end with their process.
"""

import fcntl
import os
import secrets
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from loaderbench.errors import UserError
from loaderbench.system.proctree import is_alive

RUN_LOCK = Path("results", ".lock")
JOBS_LOCK = Path("results", ".jobs.lock")
RUN_VARIABLE = "LOADERBENCH_RUN"
POLL_S = 0.5


def claim_folder(*, is_local: bool) -> int:
    """Lock the working folder, and wait for a killed run's jobs to end. Closing the result frees it."""
    try:
        RUN_LOCK.parent.mkdir(exist_ok=True)
        handle = os.open(RUN_LOCK, os.O_CREAT | os.O_WRONLY, 0o666)
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UserError(
            f"another run is using {Path.cwd()}. Wait for it, since two would slow each other."
        ) from None
    except OSError as error:
        raise UserError(
            f"{RUN_LOCK.absolute()} cannot be locked: {error.strerror}. "
            "Work in a folder that you can write to, on a file system with locks."
        ) from None
    # A cluster's jobs cannot see this process, and go on until another run takes the folder.
    os.environ[RUN_VARIABLE] = f"{secrets.token_hex(8)} {os.getpid() if is_local else 0}"
    os.ftruncate(handle, 0)
    os.write(handle, os.environ[RUN_VARIABLE].encode())
    os.fsync(handle)
    with JOBS_LOCK.open("a+") as jobs:
        fcntl.flock(jobs, fcntl.LOCK_EX)  # those of a killed run are ending now
    return handle


@contextmanager
def claiming_folder() -> Iterator[None]:
    """Hold the working folder for some work that is done between runs."""
    handle = claim_folder(is_local=True)
    try:
        yield
    finally:
        os.close(handle)
        del os.environ[RUN_VARIABLE]


def end_run() -> None:
    """Have this run's jobs end, if it has any. A signal may have reached its main process alone."""
    if RUN_VARIABLE in os.environ and not is_run_over():
        with suppress(OSError):
            os.truncate(RUN_LOCK, 0)


def is_run_over() -> bool:
    """Tell whether the run that started this job has died, or given way to another."""
    if not (run := os.environ.get(RUN_VARIABLE)):
        return False
    pid = int(run.split()[1])
    if pid and not is_alive(pid):
        return True
    with suppress(OSError):
        return RUN_LOCK.read_text() != run
    return False


def follow_run() -> None:
    """End this job as SIGTERM would, once its run is over."""
    fcntl.flock(os.open(JOBS_LOCK, os.O_CREAT | os.O_RDWR, 0o666), fcntl.LOCK_SH)
    main = threading.get_ident()

    def watch() -> None:
        while True:  # until the job has ended, which may have missed a signal
            if is_run_over():
                signal.pthread_kill(main, signal.SIGTERM)
            time.sleep(POLL_S)

    threading.Thread(target=watch, daemon=True).start()
