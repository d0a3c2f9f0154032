"""Run the timed loop of one rank."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from loaderbench.api import Batch, Epochs
from loaderbench.records import Pass
from loaderbench.system.heartbeat import Heartbeat, JobPhase
from loaderbench.system.pass_control import PassControl
from loaderbench.worker.barrier import RankBarrier
from loaderbench.worker.consumers import Consumer
from loaderbench.worker.recorder import BatchRecorder
from loaderbench.worker.task import WARMUP_BATCHES, MeasureTask

# A pass is not cut while the wait for its first batch is more than this share of it.
MAX_FIRST_WAIT_SHARE = 0.1


@dataclass
class Loop:
    task: MeasureTask
    rank: int
    open_epoch: Epochs
    consumer: Consumer
    barrier: RankBarrier
    recorder: BatchRecorder
    heartbeat: Heartbeat
    control: PassControl
    copying_s: float = 0
    _started_at: float = 0  # these three leave out the pauses for the yardstick
    _first_wait_s: float = 0

    def warm_up(self) -> Pass:
        timings = self._begin(JobPhase.WARMUP)
        self._run_epoch(0, timings)
        return timings

    def timed_pass(self, number: int) -> tuple[Pass, bool]:
        """Make a pass, which counts from 1, and return it and whether time ran out."""
        timings, epochs = self._begin(JobPhase.TIMED), self.task.epochs
        first = (number - 1) * epochs + 1
        return timings, any(self._run_epoch(epoch, timings) for epoch in range(first, first + epochs))

    def _begin(self, phase: JobPhase) -> Pass:
        self.barrier.wait(self.rank)
        self.heartbeat.beat(phase)
        self._started_at, self._first_wait_s = self.control.clock(), 0
        return Pass(start=time.monotonic(), epoch=[], size=[], requested=[], arrived=[], ended=[])

    def _run_epoch(self, epoch: int, timings: Pass) -> bool:
        """Run one epoch, and return whether time ran out."""
        delivery = self.recorder.deliveries[epoch]
        max_batches = WARMUP_BATCHES if epoch == 0 else math.inf
        steps, out_of_time = 0, False
        requested = time.monotonic()
        batches = self.consumer.receive(iter(self.open_epoch(epoch)))
        with self.consumer.epoch():
            while steps < max_batches and not out_of_time:
                # A loader that never ends has by now repeated itself, which the checks will say.
                busy = not delivery.finished and len(delivery.ids) <= 2 * self.task.count
                busy = busy and self._step(epoch, batches, requested, timings)
                delivery.finished = not busy
                out_of_time = epoch > 0 and self._is_out_of_time()
                if not self.consumer.synchronises_ranks:
                    busy, out_of_time = self.barrier.wait(self.rank, busy=busy, out_of_time=out_of_time)
                if not busy:
                    break
                steps += 1
                requested = time.monotonic()
        if close := getattr(batches, "close", None):
            close()
        # DDP lets ranks leave an epoch one by one, but all must agree on whether another follows.
        return self.barrier.wait(self.rank, busy=out_of_time)[0]

    def _step(self, epoch: int, batches: Iterator[Batch], requested: float, timings: Pass) -> bool:
        """Fetch, record and consume one batch, and return whether there was one."""
        try:
            batch = next(batches)
        except StopIteration:
            return False
        fetched = self.control.clock()
        size = self.recorder.add(epoch, batch)
        arrived = time.monotonic()
        self.copying_s += self.control.clock() - fetched if epoch else 0
        self._first_wait_s = self._first_wait_s or self.control.clock() - self._started_at
        self.consumer.step(Batch(*batch))
        timings["ended"].append(time.monotonic())
        timings["arrived"].append(arrived)
        timings["requested"].append(requested)
        timings["epoch"].append(epoch and (epoch - 1) % self.task.epochs + 1)
        timings["size"].append(size)
        self.heartbeat.beat(JobPhase.TIMED if epoch else JobPhase.WARMUP)
        return True

    def _is_out_of_time(self) -> bool:
        if self.task.max_seconds is None:
            return False
        elapsed_s = self.control.clock() - self._started_at
        return elapsed_s >= max(self.task.max_seconds, self._first_wait_s / MAX_FIRST_WAIT_SHARE)
