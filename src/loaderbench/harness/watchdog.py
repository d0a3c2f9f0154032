"""Notices a library process that hangs, or that is about to exhaust the memory."""

import time

from loaderbench.records import CellError
from loaderbench.system import proctree
from loaderbench.system.failures import LESS_MEMORY
from loaderbench.system.heartbeat import Heartbeat, Phase
from loaderbench.system.limits import Memory

# Importing torch from a cold disk is slow, and says nothing about a loader.
LONGEST_BUSY_IMPORT_S = 120
LARGEST_RESERVE_BYTES, RESERVE_SHARE = 500e6, 0.05
SMALLEST_GUILTY_SHARE = 0.25


class Watchdog:
    def __init__(self, root: int, heartbeat: Heartbeat, timeout_s: float) -> None:
        self._root, self._heartbeat, self._timeout_s = root, heartbeat, timeout_s
        self._started = self._worked = self._looked = time.monotonic()
        self._cpu_s = 0.0
        self._memory = Memory()
        self._available_before = self._memory.available()

    def check(self) -> tuple[Phase, float]:
        """The phase and the seconds since the last progress. Raises if the process has to be ended."""
        when, phase = self._heartbeat.last()
        if phase == Phase.IMPORT:
            when = max(when, self._last_work())
        stalled_s = time.monotonic() - when
        if stalled_s > self._timeout_s:
            raise CellError(
                "timeout",
                f"no progress for {self._timeout_s:g} s in {phase}. The log shows where it stood; "
                "if it is only slow, raise `timeout_s`",
            )
        self._check_memory(phase)
        return phase, stalled_s

    def _last_work(self) -> float:
        now = time.monotonic()
        if now - self._started < LONGEST_BUSY_IMPORT_S and now - self._looked > min(1, self._timeout_s / 4):
            self._looked, before, self._cpu_s = now, self._cpu_s, proctree.cpu_seconds(self._root)
            if self._cpu_s - before > 2.5 * proctree.TICK_S or proctree.waits_for_disk(self._root):
                self._worked = now
        return self._worked

    def _check_memory(self, phase: Phase) -> None:
        """Before the kernel does: it would swap for minutes first, and Slurm would end the whole job."""
        total, available = self._memory.total, self._memory.available()
        taken = self._available_before - available
        if available < min(LARGEST_RESERVE_BYTES, RESERVE_SHARE * total) and (
            taken > SMALLEST_GUILTY_SHARE * total
        ):
            raise CellError(
                "failed",
                f"in {phase}: out of memory, after its use rose by {taken / 1e9:.1f} of "
                f"{total / 1e9:.1f} GB. {LESS_MEMORY}",
            )
