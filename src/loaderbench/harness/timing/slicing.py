"""Make a loader take turns with the yardstick, and tell whether it is one that may be stopped."""

import os
import signal
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable

from loaderbench.harness.timing.yardstick import TURN_S, Turn, Yardstick
from loaderbench.system import proctree
from loaderbench.system.pass_control import PassControl, TimeSpan

LOADER_TURN_S = 0.1
ADDED_SHARE = TURN_S / LOADER_TURN_S  # what the yardstick's turns add to a pass's length
RELISTING_S = 0.5  # listing the processes takes CPU time that the loader then lacks
STOPPING_POLL_S, LONGEST_STOPPING_S = 0.0002, 2


class Pauses:
    """Holds the times for which a loader was stopped, and the yardstick's turn in each."""

    def __init__(self) -> None:
        self._starts: list[float] = []
        self._ends: list[float] = []
        self._totals_s = [0.0]
        self._turns: list[Turn] = []

    def add(self, span: TimeSpan, turn: Turn) -> None:
        self._starts.append(span.start)
        self._ends.append(span.end)
        self._totals_s.append(self._totals_s[-1] + span.end - span.start)
        self._turns.append(turn)

    def own_time(self, when: float) -> float:
        """Convert a time to the loader's own clock, which stands still in each pause."""
        begun = bisect_right(self._starts, when)
        still_to_come_s = max(0, self._ends[begun - 1] - when) if begun else 0
        return when - self._totals_s[begun] + still_to_come_s

    def own_seconds(self, span: TimeSpan) -> float:
        return self.own_time(span.end) - self.own_time(span.start)

    def mean_turn(self, span: TimeSpan) -> Turn:
        """Return the yardstick's mean speeds, from its last turn before the span to its first after it."""
        first = max(bisect_right(self._starts, span.start) - 1, 0)
        return Turn.mean(self._turns[first : bisect_left(self._starts, span.end) + 1])


class Slicer:
    def __init__(self, root: int, control: PassControl, yardstick: Yardstick, pauses: Pauses) -> None:
        self._root, self._control, self._yardstick, self._pauses = root, control, yardstick, pauses
        self._groups: set[int] = set()
        self._resumed_at = self._cpu_s = 0.0

    @property
    def seconds_to_pause(self) -> float:
        return self._resumed_at + LOADER_TURN_S - time.monotonic()

    def pause(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Stop the loader, give the yardstick a turn, do what would slow either, and let the loader go on."""
        self._control.begin_pause(os.getpid())
        try:
            _signal(self._groups, signal.SIGSTOP)
            start = time.monotonic()
            # A process that has left its group would work in the yardstick's time.
            known, self._groups = self._groups, proctree.groups_below(self._root)
            _signal(self._groups - known, signal.SIGSTOP)
            start += self._wait_until_stopped(start - self._resumed_at)
            turn = self._yardstick.take_turn()
            meanwhile()
            self._resumed_at = time.monotonic()
            self._control.add_pause(self._resumed_at - start)
        finally:
            _signal(self._groups, signal.SIGCONT)
            self._control.end_pause()
        self._pauses.add(TimeSpan(start, self._resumed_at), turn)

    def _wait_until_stopped(self, turn_s: float) -> float:
        """Wait until no thread runs, and return how long the whole loader would need for their extra work.

        A signal stops a thread only once it leaves the kernel, and to free a large batch takes up to 20 ms.
        That work would else be free to the loader, and slow the yardstick too.
        """
        before_s, self._cpu_s = self._cpu_s, proctree.cpu_seconds(self._root)
        busy_cores = max(1, (self._cpu_s - before_s) / turn_s)
        running = [thread for pid in proctree.descendants(self._root) for thread in proctree.threads(pid)]
        began = looked_at = time.monotonic()
        extra_s = 0.0
        while running := list(filter(proctree.is_runnable, running)):
            now = time.monotonic()
            if now >= began + LONGEST_STOPPING_S:
                break
            extra_s += (now - looked_at) * min(1, len(running) / busy_cores)
            looked_at = now
            time.sleep(STOPPING_POLL_S)
        return extra_s


def _signal(groups: set[int], number: int) -> None:
    proctree.send([-group for group in groups], number)


class Idleness:
    """Samples whether a loader waits: none of its threads can run, or one of its processes sleeps.

    The second shows workers that sleep by turns, of which one can always run.
    """

    def __init__(self, root: int) -> None:
        self._root = root
        self._pids: list[int] = []
        self._threads: list[str] = []
        self._listed_at = 0.0
        self._samples: list[tuple[float, bool]] = []

    def sample(self) -> None:
        if time.monotonic() > self._listed_at + RELISTING_S or not self._find_runnable():
            self._listed_at, self._pids = time.monotonic(), proctree.descendants(self._root)
            self._threads = [thread for pid in self._pids for thread in proctree.threads(pid)]
        is_idle = any(map(proctree.sleeps_on_a_timer, self._pids)) or not self._find_runnable()
        self._samples.append((time.monotonic(), is_idle))

    def take(self, span: TimeSpan) -> list[bool]:
        """Return for each sample in the span whether the loader was idle, and forget all samples."""
        samples, self._samples = self._samples, []
        return [is_idle for when, is_idle in samples if span.start <= when <= span.end]

    def _find_runnable(self) -> bool:
        for place, thread in enumerate(self._threads):
            if proctree.is_runnable(thread):
                self._threads.insert(0, self._threads.pop(place))  # most likely it will be next time too
                return True
        return False
