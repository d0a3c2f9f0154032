"""Measure the decoding ceiling in a library's process: the transform alone, from memory, on every core."""

import itertools
import sys
import time
from pathlib import Path

from loaderbench.system.heartbeat import Heartbeat, JobPhase
from loaderbench.system.limits import usable_cores
from loaderbench.system.pass_control import PassControl, TimeSpan
from loaderbench.worker.barrier import RankBarrier
from loaderbench.worker.protocol import Job
from loaderbench.worker.task import DecodingTask
from loaderbench.worker.workload import timed_part

PASS_S = 0.7
SAMPLES_PER_CORE, WARMUP_SAMPLES = 500, 10


def decode(scratch: Path, work: DecodingTask, barrier: RankBarrier, core: int) -> list[tuple[int, TimeSpan]]:
    """Make passes of a fixed length, and return this core's count of samples in each, with its times."""
    import torch

    torch.set_num_threads(1)
    sys.path += map(str, work.addons)
    heartbeat = Heartbeat(scratch)
    ids = range(core % work.samples, work.samples, usable_cores())[:SAMPLES_PER_CORE]
    decodings = itertools.cycle(timed_part(work.task).decodings(work, ids))
    control, passes, start = PassControl(scratch), list[tuple[int, TimeSpan]](), time.monotonic()
    for decoding in itertools.islice(decodings, WARMUP_SAMPLES):
        decoding()
    span = TimeSpan(start, time.monotonic())
    while True:
        barrier.wait(core)
        if core == 0:
            control.report(span)
        if not control.wait_for_pass(len(passes) + 1, heartbeat):
            return passes
        count, start, deadline = 0, time.monotonic(), control.clock() + PASS_S
        while not count or control.clock() < deadline:
            next(decodings)()
            heartbeat.beat(JobPhase.TIMED)
            count += 1
        span = TimeSpan(start, time.monotonic())
        passes.append((count, span))


def job(scratch: Path, work: DecodingTask) -> Job:
    barrier = RankBarrier(usable_cores())
    return Job(lambda core: decode(scratch, work, barrier, core), usable_cores())
