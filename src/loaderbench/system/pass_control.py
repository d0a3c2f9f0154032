"""Let the host start each timed pass, and tell it when one has ended, through a few shared numbers."""

import mmap
import time
from pathlib import Path
from typing import NamedTuple

from loaderbench.system.heartbeat import Heartbeat, JobPhase

POLL_S = 0.002
# The host writes the first four, and the first rank the others.
_PASSES_STARTED, _FINISHED, _PAUSED_S, _PAUSED_BY, _REPORTS, _START, _END, _USES_GPU = range(8)


class TimeSpan(NamedTuple):
    start: float
    end: float


class PassControl:
    def __init__(self, scratch: Path) -> None:
        with (scratch / "pass-control").open("a+b") as file:
            file.truncate(mmap.PAGESIZE)
            self._numbers = memoryview(mmap.mmap(file.fileno(), mmap.PAGESIZE)).cast("d")

    def clock(self) -> float:
        """Return a clock that leaves out the times for which the host has stopped the loader."""
        return time.monotonic() - self._numbers[_PAUSED_S]

    # The ranks' side.

    def report(self, span: TimeSpan, *, uses_gpu: bool = False) -> None:
        """Say that all ranks have ended the warm-up or a pass, and now wait for the host."""
        self._numbers[_START], self._numbers[_END] = span
        self._numbers[_USES_GPU] = uses_gpu
        self._numbers[_REPORTS] += 1

    def wait_for_pass(self, number: int, heartbeat: Heartbeat) -> bool:
        """Wait for the host's word on a pass, which counts from 1, and return whether to make it."""
        while self._numbers[_PASSES_STARTED] < number and not self._numbers[_FINISHED]:
            heartbeat.beat(JobPhase.WAITING)
            time.sleep(POLL_S)
        return self._numbers[_PASSES_STARTED] >= number

    @property
    def paused_by(self) -> int:
        """Return the pid of the host while it holds the loader stopped, and otherwise 0."""
        return int(self._numbers[_PAUSED_BY])

    # The host's side.

    def last_span(self) -> TimeSpan | None:
        """Return what the ranks have just ended, or None unless they are waiting for the host."""
        if self._numbers[_FINISHED] or self._numbers[_REPORTS] <= self._numbers[_PASSES_STARTED]:
            return None
        return TimeSpan(self._numbers[_START], self._numbers[_END])

    @property
    def uses_gpu(self) -> bool:
        return bool(self._numbers[_USES_GPU])

    def start_pass(self) -> None:
        self._numbers[_PASSES_STARTED] += 1

    def finish(self) -> None:
        self._numbers[_FINISHED] = 1

    def begin_pause(self, pid: int) -> None:
        self._numbers[_PAUSED_BY] = pid

    def add_pause(self, seconds: float) -> None:
        self._numbers[_PAUSED_S] += seconds

    def end_pause(self) -> None:
        self._numbers[_PAUSED_BY] = 0
