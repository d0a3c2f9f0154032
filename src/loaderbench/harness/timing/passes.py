"""Direct a job's timed passes from the host: how many to make, which to slice, and which count.

In a sliced pass the loader is paused ten times a second, so that the yardstick can measure the machine.
"""

import contextlib
import statistics
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from loaderbench.harness.launch.launcher import POLL_S
from loaderbench.harness.launch.servers import RunningJob
from loaderbench.harness.timing.disturbance import OTHER_LOAD, SUSPENDED, THROTTLED, CpuReading, Monitor
from loaderbench.harness.timing.memory import MemoryWatch
from loaderbench.harness.timing.slicing import LOADER_TURN_S, Idleness, Pauses, Slicer
from loaderbench.harness.timing.throttling import Refusals
from loaderbench.harness.timing.yardstick import Yardstick
from loaderbench.system import proctree
from loaderbench.system.heartbeat import JobPhase
from loaderbench.system.pass_control import PassControl, TimeSpan

SAMPLE_S = 0.01
MOST_PASSES = 1000
# A loader waits if it was idle in more than this share of so many samples.
# A warm-up is short and starts workers, so it has to show that more clearly.
WAITS_IN_WARMUP, WAITS_IN_PASSES = (0.15, 10), (0.1, 50)


@dataclass(frozen=True)
class Policy:
    passes: int = 1
    min_timed_s: float = 0
    may_slice: bool = False
    wait_for_quiet_s: float = 0


@dataclass(eq=False)
class MadePass:
    span: TimeSpan  # of the first rank
    before: CpuReading
    after: CpuReading
    disturbance: str
    is_sliced: bool
    is_biased: bool = False  # it was sliced, but the loader waits, and its waits went on in the pauses
    is_made_again: bool = False


def passes_that_count(made: list[MadePass]) -> list[MadePass]:
    """Return the undisturbed passes, or failing those the least disturbed."""
    fair = [one for one in made if not one.is_biased]
    least = min((one.disturbance for one in fair), key=("", OTHER_LOAD, SUSPENDED, THROTTLED).index)
    return [one for one in fair if one.disturbance == least]


@contextlib.contextmanager
def watching(
    policy: Policy, helpers: Mapping[str, str], refusals: Refusals | None = None
) -> Iterator[tuple[Monitor, Yardstick | None]]:
    """Start what watches the machine for one job. The `helpers` that serve its data are not other load."""
    # The yardstick forks, so it comes before the monitor's thread.
    with (
        Yardstick() if policy.may_slice else contextlib.nullcontext() as yardstick,
        Monitor(policy.wait_for_quiet_s, refusals or Refusals()) as monitor,
    ):
        monitor.parts |= {name: partial(proctree.process_cpu_seconds, pid) for name, pid in helpers.items()}
        if yardstick:
            monitor.parts["yardstick"] = yardstick.cpu_seconds
        yield monitor, yardstick


class Conductor:
    """Starts, slices and judges the passes of one job, as the launcher's `watch`."""

    def __init__(
        self,
        policy: Policy,
        monitor: Monitor,
        yardstick: Yardstick | None,
        memory: MemoryWatch | None = None,
        *,
        is_cold: bool = False,
    ) -> None:
        self.made: list[MadePass] = []
        self.pauses = Pauses()
        self._policy, self._monitor, self._yardstick = policy, monitor, yardstick
        self._memory, self._is_cold = memory, is_cold
        self._root = 0  # the pid of the ranks' server, once it has started
        self._slicer: Slicer | None = None
        self._before: CpuReading | None = None  # of the pass that is being made
        self._idle: list[bool] = []  # over the sliced passes

    def __call__(self, job: RunningJob, phase: JobPhase, stalled_s: float) -> None:
        if not self._root:
            self._attach(job)
        deadline = time.monotonic() + POLL_S
        while time.monotonic() < deadline:
            if span := self._control.last_span():
                self._decide(span)
            elif not self._slicer:
                time.sleep(SAMPLE_S)
                if self._yardstick and phase in (JobPhase.SETUP, JobPhase.WARMUP):
                    self._idleness.sample()
            elif (left_s := self._slicer.seconds_to_pause) > 0:
                time.sleep(min(SAMPLE_S, left_s))
                self._idleness.sample()
            else:
                self._slicer.pause(self._watch_memory)
        if not self._slicer:  # a slicer samples memory in its pauses, and lets a stopped loader go on
            if self._before:
                self._watch_memory()
            self._monitor.look_for_stops(self._root)

    def _attach(self, job: RunningJob) -> None:
        self._root = job.pid
        self._control, self._idleness = PassControl(job.scratch), Idleness(job.pid)
        self._monitor.parts["loader"] = partial(proctree.cpu_seconds, job.pid)
        self._monitor.start_anew()

    def _decide(self, span: TimeSpan) -> None:
        """Take note of what the ranks have ended, and start another pass or let them finish."""
        if self._before:
            self._end_pass(self._before, span)
        else:
            waits = _waits(self._idleness.take(span), *WAITS_IN_WARMUP)
            if self._yardstick and not (waits or self._control.uses_gpu):
                self._slicer = Slicer(self._root, self._control, self._yardstick, self.pauses)
        is_done = self._has_enough()
        if self._slicer and (is_done or self._slicer.seconds_to_pause < LOADER_TURN_S / 2):
            self._slicer.pause()
        if is_done:
            self._before = self._slicer = None
            self._control.finish()
        else:
            self._before = self._monitor.read()
            self._control.start_pass()

    def _end_pass(self, before: CpuReading, span: TimeSpan) -> None:
        after = self._monitor.read()
        made = MadePass(span, before, after, self._monitor.judge(before, after), bool(self._slicer))
        self.made.append(made)
        if self._slicer:
            idle = self._idleness.take(span)
            if made.disturbance != SUSPENDED:
                self._idle += idle
            if made.disturbance:
                self._slicer.pause()  # the turn after the wait would say nothing of this pass
            if _waits(self._idle, *WAITS_IN_PASSES):
                self._slicer = None
                for earlier in self.made:
                    earlier.is_biased = True
        if made.disturbance and not (made.is_biased or self._is_cold):
            made.is_made_again = self._monitor.may_try_again(made.disturbance)

    def _has_enough(self) -> bool:
        kept = [made for made in self.made if not (made.is_biased or made.is_made_again)]
        timed_s = sum(self.pauses.own_seconds(made.span) for made in kept)
        is_long_enough = timed_s >= self._policy.min_timed_s or len(kept) >= MOST_PASSES
        return len(kept) >= self._policy.passes and is_long_enough

    def _watch_memory(self) -> None:
        if self._memory:
            self._memory.sample(self._root)


def _waits(idle: list[bool], most_share: float, fewest_samples: int) -> bool:
    return len(idle) >= fewest_samples and statistics.fmean(idle) > most_share
