"""Step on made-up batches before a cold start, so that it times the loader's start and not the device's."""

import math
from collections.abc import Iterator

import torch

from loaderbench.api import Batch, Normalize
from loaderbench.pipeline.batches import collate
from loaderbench.worker.consumers import Consumer
from loaderbench.worker.task import MeasureTask
from loaderbench.worker.workload import timed_part


def rehearse(consumer: Consumer, task: MeasureTask) -> None:
    """cuDNN makes a plan for each new shape, and DDP rebuilds its buckets in the second step."""
    for batch in consumer.receive(_batches(task)):
        consumer.step(Batch(*batch))


def _batches(task: MeasureTask) -> Iterator[Batch]:
    """Yield two full batches and one as large as an epoch's last. The copy under test is not read."""
    assert task.samples
    image, target = timed_part(task.task).example(task, task.samples)
    if task.tuning == "tuned" and task.has_step(Normalize):
        image = torch.zeros_like(image, dtype=torch.uint8)
    rank_samples = math.ceil((task.kept_count or task.count) / task.ranks)
    full = min(task.batch_size, rank_samples)
    for size in (full, full, rank_samples % task.batch_size or full):
        yield Batch(*collate([(image, target, 0)] * size))
