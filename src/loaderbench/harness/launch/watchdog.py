"""Notice a library's process that hangs, or that is about to exhaust the memory."""

import time
from collections.abc import Callable

from loaderbench.hints import either
from loaderbench.records import CellError
from loaderbench.system import proctree
from loaderbench.system.failures import lower_memory_hint
from loaderbench.system.heartbeat import Heartbeat, JobPhase
from loaderbench.system.limits import SystemMemory

# Importing torch from a cold disk is slow, and says nothing about a loader.
MAX_BUSY_IMPORT_S = 120
MAX_RESERVE_BYTES, RESERVE_SHARE = 500e6, 0.05
MIN_GROWTH_SHARE = 0.25
# A longer gap between two checks means that the job was suspended, which is no fault of the loader's.
LONGEST_CHECK_GAP_S = 1


class Watchdog:
    def __init__(
        self, root: int, heartbeat: Heartbeat, timeout_s: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._root, self._heartbeat, self._timeout_s, self._clock = root, heartbeat, timeout_s, clock
        self._started = self._active_at = self._polled_at = time.monotonic()
        self._checked_at, self._progress_at, self._stalled_s = clock(), 0.0, 0.0
        self._cpu_s = 0.0
        self._memory = SystemMemory()
        self._available_before = self._memory.available()

    def check(self) -> tuple[JobPhase, float]:
        """Return the phase and the seconds since the last progress, or raise if the process must end."""
        when, phase = self._heartbeat.last()
        if phase == JobPhase.IMPORT:
            when = max(when, self._last_activity())
        now = self._clock()
        if when == self._progress_at:
            self._stalled_s += min(now - self._checked_at, LONGEST_CHECK_GAP_S)
        else:
            self._stalled_s = 0
        self._checked_at, self._progress_at = now, when
        if self._stalled_s > self._timeout_s:
            limit = either("`timeout_s`", "--minutes above 10, since the limit is a tenth of the budget")
            raise CellError(
                "timeout",
                f"no progress for {self._timeout_s:g} s in {phase}. The log shows where it stood; "
                f"if it is only slow, raise {limit}",
            )
        self._check_memory(phase)
        return phase, self._stalled_s

    def _last_activity(self) -> float:
        now = time.monotonic()
        if now - self._started < MAX_BUSY_IMPORT_S and now - self._polled_at > min(1, self._timeout_s / 4):
            before = self._cpu_s
            self._polled_at, self._cpu_s = now, proctree.cpu_seconds(self._root)
            if self._cpu_s - before > 2.5 * proctree.TICK_S or proctree.waits_for_disk(self._root):
                self._active_at = now
        return self._active_at

    def _check_memory(self, phase: JobPhase) -> None:
        """Raise before the kernel acts: it would swap for minutes, and Slurm would end the whole job."""
        total, available = self._memory.total, self._memory.available()
        growth = self._available_before - available
        if available < min(MAX_RESERVE_BYTES, RESERVE_SHARE * total) and growth > MIN_GROWTH_SHARE * total:
            raise CellError(
                "failed",
                f"in {phase}: out of memory, after its use rose by {growth / 1e9:.1f} of "
                f"{total / 1e9:.1f} GB. {lower_memory_hint()}",
            )
