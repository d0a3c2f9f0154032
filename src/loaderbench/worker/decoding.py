"""Measure the decoding ceiling in a library's process: the transform alone, from memory, on every core."""

import itertools
import time
from pathlib import Path

from loaderbench.api import Step, Task
from loaderbench.samples import StoredSamples
from loaderbench.system.heartbeat import Heartbeat, Phase
from loaderbench.system.limits import usable_cores
from loaderbench.worker.barrier import RankBarrier
from loaderbench.worker.child import receive, supervise

DURATION_S = 2
SAMPLES_PER_CORE, WARMUP_SAMPLES = 500, 10


def decode(
    scratch: Path, folder: Path, task: Task, steps: tuple[Step, ...], barrier: RankBarrier, core: int
) -> float:
    """Decode for a fixed time, and return this core's samples per second."""
    from loaderbench.libraries.shared.transform import SharedTransform

    heartbeat, stored, transform = Heartbeat(scratch), StoredSamples(folder, task), SharedTransform(steps)
    ids = range(core % len(stored), len(stored), usable_cores())[:SAMPLES_PER_CORE]
    samples = itertools.cycle([stored[id] for id in ids])
    for sample in itertools.islice(samples, WARMUP_SAMPLES):
        transform(sample.image, sample.target)
    barrier.wait(core)
    count, start = 0, time.monotonic()
    while (seconds := time.monotonic() - start) < DURATION_S:
        sample = next(samples)
        transform(sample.image, sample.target)
        heartbeat.beat(Phase.TIMED)
        count += 1
    return count / seconds


if __name__ == "__main__":
    scratch, (folder, task, steps) = receive()
    import torch  # once, and not in each process

    torch.set_num_threads(1)
    barrier = RankBarrier(usable_cores())
    supervise(scratch, lambda core: decode(scratch, folder, task, steps, barrier, core), usable_cores())
