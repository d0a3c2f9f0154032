"""Tell from the machine and the storage, and never from a loader's speed, what disturbed a measurement."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

from loaderbench.harness.timing.throttling import Refusals
from loaderbench.system import proctree

SUSPENDED, OTHER_LOAD, THROTTLED = "suspended", "other load", "throttled"
PULSE_S, LONGEST_GAP_S = 0.05, 0.3
LOOK_FOR_STOPS_S = 0.15  # listing the processes takes CPU time that the loader then lacks
REST_AFTER_THROTTLING_S = 5
MOST_OTHER_SHARE = 0.15  # of the cores
# The kernel counts CPU time in ticks, so a shorter window would show load that is only rounding.
SHORTEST_WINDOW_S = 0.5
MOST_REMADE = 3
# While this exists, the machine is taken to be busy for good. Each job would otherwise wait in vain.
BUSY_NOTE = Path("results", ".busy")


class CpuReading(NamedTuple):
    when: float
    cpu_s: dict[str, float]  # so far: of the "machine", and of each of our own parts

    def since(self, earlier: Self) -> dict[str, float]:
        """Return the CPU time of each part since then, and as "other" what the rest of the machine took."""
        spent = {name: seconds - earlier.cpu_s.get(name, 0) for name, seconds in self.cpu_s.items()}
        # The link is a thread of the host's.
        ours = sum(seconds for name, seconds in spent.items() if name not in ("machine", "link"))
        return spent | {"other": max(0, spent["machine"] - ours)}

    def other_cores(self, earlier: Self) -> float:
        return self.since(earlier)["other"] / (self.when - earlier.when)


class Monitor:
    """Watches the machine for one job, and decides whether a disturbed pass is worth making again."""

    def __init__(self, patience_s: float, refusals: Refusals) -> None:
        self._refusals, self._looked_at = refusals, 0.0
        self.parts: dict[str, Callable[[], float]] = {"host": time.process_time}  # each gives its CPU time
        self._patience_s, self._remade, self._was_disturbed = patience_s, 0, False
        self._was_busy_before = BUSY_NOTE.exists()
        self._readings: list[CpuReading] = []
        self._pulse_at, self._suspended_at = _uptime(), list[float]()
        self._ended, self._pulse_lock = threading.Event(), threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep_pulse, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._readings and not self._was_disturbed:
            BUSY_NOTE.unlink(missing_ok=True)

    def start_anew(self) -> None:
        """Forget the readings so far, since the parts have changed."""
        self._readings.clear()
        self.read()

    def read(self) -> CpuReading:
        cpu_s = {name: seconds() for name, seconds in self.parts.items()}
        cpu_s["machine"] = proctree.machine_cpu_seconds()
        self._take_pulse()
        self._readings.append(CpuReading(time.monotonic(), cpu_s))
        return self._readings[-1]

    def look_for_stops(self, root: int) -> None:
        """Notice when someone has stopped a rank or a worker below `root`, and not this process."""
        if time.monotonic() > self._looked_at + LOOK_FOR_STOPS_S:
            self._looked_at = time.monotonic()
            if proctree.has_stopped_descendant(root):
                self._suspended_at.append(self._looked_at)

    def interruption(self, start: float, end: float) -> str:
        """Return what held the loader up between two times, or nothing."""
        if self._refusals.were_many(start, end):
            return THROTTLED
        return SUSPENDED if any(start < when <= end for when in self._suspended_at) else ""

    def judge(self, before: CpuReading, after: CpuReading) -> str:
        """Return what disturbed the time between two readings, or nothing."""
        if interruption := self.interruption(before.when, after.when):
            return interruption
        latest = min(before.when, after.when - SHORTEST_WINDOW_S)
        start = next((reading for reading in reversed(self._readings) if reading.when <= latest), None)
        is_busy = start is not None and _is_much(after.other_cores(start))
        self._was_disturbed |= is_busy
        return OTHER_LOAD if is_busy else ""

    def may_try_again(self, disturbance: str) -> bool:
        """Return whether to make a disturbed pass again, and first wait for its cause to end."""
        if disturbance == OTHER_LOAD and (self._was_busy_before or not self._patience_s):
            return False
        self._remade += 1
        may_try = self._remade <= MOST_REMADE
        if disturbance == THROTTLED and may_try:
            time.sleep(min(self._patience_s, REST_AFTER_THROTTLING_S))
        if disturbance == OTHER_LOAD:
            is_quiet = may_try and self._wait_for_quiet()
            if not is_quiet and BUSY_NOTE.parent.exists():
                BUSY_NOTE.touch()
        return may_try

    def _wait_for_quiet(self) -> bool:
        deadline = time.monotonic() + self._patience_s
        while not BUSY_NOTE.exists() and time.monotonic() < deadline:
            before = self.read()
            time.sleep(SHORTEST_WINDOW_S)
            if not _is_much(self.read().other_cores(before)):
                return True
        return False

    def _keep_pulse(self) -> None:
        while not self._ended.wait(PULSE_S):
            self._take_pulse()

    def _take_pulse(self) -> None:
        """Notice when this process could not run, as under Ctrl-Z, a frozen cgroup or a sleeping laptop."""
        with self._pulse_lock:
            if _uptime() - self._pulse_at > LONGEST_GAP_S:
                self._suspended_at.append(time.monotonic())
            self._pulse_at = _uptime()


def _is_much(other_cores: float) -> bool:
    return other_cores > MOST_OTHER_SHARE * len(os.sched_getaffinity(0))


def _uptime() -> float:
    """Unlike the monotonic clock, this counts the time for which the machine slept."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
