"""Run the timed loop of one rank."""

import gc
import math
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass

from loaderbench.api import Batch, Epochs
from loaderbench.records import Pass
from loaderbench.system import proctree
from loaderbench.system.heartbeat import Heartbeat, JobPhase
from loaderbench.system.pass_control import PassControl, TimeSpan
from loaderbench.worker.barrier import RankBarrier
from loaderbench.worker.consumers import Consumer
from loaderbench.worker.recorder import BatchRecorder
from loaderbench.worker.task import WARMUP_BATCHES, MeasureTask

# A pass is not cut while the wait for its first batch is more than this share of it.
MAX_FIRST_WAIT_SHARE = 0.1
IDLE_S, LONGEST_IDLE_WAIT_S = 0.1, 30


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
    _started_at: float = 0  # these three are on the clock of `control`, which leaves out the pauses
    _first_wait_s: float = 0

    def run(self, began: float) -> tuple[Pass | None, list[Pass]]:
        """Warm up, and make as many passes as the host asks for. Epoch 0 is the warm-up."""
        warmup, epochs = None, self.task.epochs
        if self.task.warm:
            warmup = self._begin(JobPhase.WARMUP)
            self._run_epoch(0, warmup)
            self._wait_until_idle()
        self._report([warmup["start"], *warmup["ended"]] if warmup else [began])
        passes: list[Pass] = []
        while self.control.wait_for_pass(len(passes) + 1, self.heartbeat):
            timings, first = self._begin(JobPhase.TIMED), len(passes) * epochs + 1
            was_cut_short = any(self._run_epoch(epoch, timings) for epoch in range(first, first + epochs))
            passes.append(timings)
            if was_cut_short and self.task.warm:
                self._wait_until_idle()
            self._report([timings["start"], *timings["ended"]])
        self.heartbeat.beat(JobPhase.WRAPUP)
        return warmup, passes

    def _report(self, times: list[float]) -> None:
        self.barrier.wait(self.rank)
        if self.rank == 0:
            self.control.report(TimeSpan(times[0], times[-1]), uses_gpu=self.consumer.device.type != "cpu")

    def _wait_until_idle(self) -> None:
        """Let the loader come to rest: an abandoned iterator would go on decoding in the next pass."""
        gc.collect()
        deadline = time.monotonic() + LONGEST_IDLE_WAIT_S
        while time.monotonic() < deadline:
            before = proctree.cpu_seconds(os.getsid(0))
            time.sleep(IDLE_S)
            self.heartbeat.beat(JobPhase.WAITING)
            if proctree.cpu_seconds(os.getsid(0)) - before < 1.5 * proctree.TICK_S:
                return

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
        if epoch:
            self.copying_s += self.control.clock() - fetched
        self._first_wait_s = self._first_wait_s or self.control.clock() - self._started_at
        self.consumer.step(Batch(*batch))
        timings["ended"].append(time.monotonic())
        timings["arrived"].append(arrived)
        timings["requested"].append(requested)
        timings["epoch"].append((epoch - 1) % self.task.epochs + 1 if epoch else 0)  # within the pass
        timings["size"].append(size)
        self.heartbeat.beat(JobPhase.TIMED if epoch else JobPhase.WARMUP)
        return True

    def _is_out_of_time(self) -> bool:
        if self.task.max_seconds is None:
            return False
        elapsed_s = self.control.clock() - self._started_at
        return elapsed_s >= max(self.task.max_seconds, self._first_wait_s / MAX_FIRST_WAIT_SHARE)
