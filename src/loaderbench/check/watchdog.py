"""Wait until the ranks have shown enough, have failed, or hang."""

import os
import signal
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Literal, NamedTuple

from loaderbench.check.output import OUTPUT, drop_old_output
from loaderbench.check.settings import CheckSettings
from loaderbench.check.stacks import describe_stacks
from loaderbench.system import proctree

Ending = Literal["finished", "failed", "hung", "no batch"]
POLL_S, LAST_RANKS_S = 0.1, 10
# Processes that compute or print may be compiling or reading, so they get this many times the time-out.
BUSY_PATIENCE, BUSY_CORES = 10, 0.2


class RunEnd(NamedTuple):
    ending: Ending
    detail: str = ""  # the exit status, or the stacks
    guard_share: float = 0  # of a core, which answering the script's calls took while batches came


def _scripts_cpu_seconds() -> float:
    return proctree.cpu_seconds(os.getpid()) - time.process_time()


def wait_for(ranks: Sequence[BaseProcess], settings: CheckSettings, host: Connection) -> RunEnd:
    progress, since, cpu_s = None, 0.0, 0.0
    began, guard_s = time.monotonic(), time.process_time()  # both are set anew until the first batch
    deadline = began + BUSY_PATIENCE * settings.timeout_s
    while not host.poll(POLL_S):
        statuses = [process.exitcode for process in ranks]
        if status := next(filter(None, statuses), None):
            return RunEnd("failed", f"exit status {status}" if status > 0 else signal.Signals(-status).name)
        finished = [int(path.stem.rpartition("-")[2]) for path in settings.folder.glob("*.finished")]
        if None not in statuses or (finished and len(finished) >= max(finished)):
            break
        drop_old_output(settings.folder)
        logs = list(settings.folder.glob("*.log"))
        if not logs:
            began, guard_s = time.monotonic(), time.process_time()
            if began > deadline:
                return RunEnd("no batch", describe_stacks(settings.folder))
        # Until the first batch, a script that prints is alive.
        signs = [path.stat().st_mtime_ns for path in logs or [settings.folder / OUTPUT]]
        if progress != (progress := signs):
            since, cpu_s = time.monotonic(), _scripts_cpu_seconds()
        stalled_s = time.monotonic() - since
        # The others read no loader, or wait for those that have stopped.
        if finished and stalled_s > LAST_RANKS_S:
            break
        if stalled_s > settings.timeout_s:
            cores = (_scripts_cpu_seconds() - cpu_s) / stalled_s
            is_busy = cores >= BUSY_CORES or proctree.waits_for_disk(os.getpid())
            if not is_busy or stalled_s > BUSY_PATIENCE * settings.timeout_s:
                return RunEnd("hung", f"for {stalled_s:.0f} s.\n\n{describe_stacks(settings.folder)}")
    return RunEnd("finished", guard_share=(time.process_time() - guard_s) / (time.monotonic() - began))
