"""Choose and copy the few images of a rank that the checks will look at."""

import math
import random
import time
from dataclasses import dataclass, field
from typing import Any

import torch

from loaderbench.api import Function, Normalize
from loaderbench.worker.consumers import normaliser_for
from loaderbench.worker.task import EpochDelivery, MeasureTask, SampledImage
from loaderbench.worker.workload import Evidence
from loaderbench.workloads.images.compared import FIRST_ROWS, compared_epochs

RANDOM_ROWS = 32  # in a job, shared among its ranks and workers
FOLLOWED_IDS, FOLLOWED_EPOCHS = 32, 2
# Copying in any later batch of the warm-up would slow the paper's estimator.
FREE_WARMUP_BATCHES = 2


@dataclass
class _WorkerRows:
    """Holds the random rows of the batches that one worker made, if the workers take turns."""

    next_row: float
    rows_seen: int = 0
    images: list[SampledImage] = field(default_factory=list)


class ImageSampler(Evidence):
    def __init__(self, task: MeasureTask) -> None:
        self._task, self._random = task, random.Random()
        self._normalise = normaliser_for(task.step(Normalize))
        self._first_images: list[SampledImage] = []
        self._wanted = max(2, math.ceil(RANDOM_ROWS / task.streams / task.ranks))
        self._expected_rows = (task.kept_count or task.count) / task.ranks / task.streams
        if task.max_seconds is not None:
            self._expected_rows = min(self._expected_rows, 2 * task.batch_size)
        self._streams = [_WorkerRows(self._random.random() * self._gap(0)) for _ in range(task.streams)]
        self._is_classification = task.task == "classification"
        self._compared_starts = {(1, 1), *((epoch, 0) for epoch in compared_epochs(task))}  # and workers
        self._followed: dict[int, set[int]] = {}  # by epoch, the ids that the one before has a profile of

    @property
    def images(self) -> list[SampledImage]:
        kept = [*self._first_images, *(image for stream in self._streams for image in stream.images)]
        return list({(image.epoch, image.worker, image.row): image for image in kept}.values())

    def wanted_type(self, images: Any) -> Any:
        is_left_to_consumer = images.dtype == torch.uint8 and self._task.tuning == "tuned"
        return images.dtype if is_left_to_consumer or self._task.has_step(Function) else torch.float32

    def plain_targets(self, targets: Any) -> list[Any]:
        if self._is_classification:
            return super().plain_targets(targets)
        return [(target["boxes"].tolist(), target["labels"].tolist()) for target in targets]

    def take(
        self, epoch: int, delivery: EpochDelivery, images: Any, ids: list[int], targets: list[Any]
    ) -> None:
        if not epoch and len(delivery.sizes) >= FREE_WARMUP_BATCHES:
            return
        turn, worker = divmod(len(delivery.sizes), len(self._streams))
        start = turn * self._task.batch_size

        def image_at(row: int) -> SampledImage:
            pixels = self._normalise(images[row : row + 1])[0].detach().cpu().float().numpy()
            place = epoch, worker, start + row
            return SampledImage(
                ids[row], pixels.tobytes(), pixels.shape, targets[row], *place, time.monotonic()
            )

        if self._is_classification and epoch <= FOLLOWED_EPOCHS:
            self._take_profiles(epoch, delivery, images, ids)
        if start < FIRST_ROWS and self._is_classification and (epoch, worker) in self._compared_starts:
            self._first_images += map(image_at, range(min(len(ids), FIRST_ROWS - start)))
        if epoch:
            stream = self._streams[worker]
            while stream.next_row < stream.rows_seen + len(ids):
                if len(stream.images) > self._wanted:
                    del stream.images[self._random.randrange(len(stream.images))]
                stream.images.append(image_at(int(stream.next_row) - stream.rows_seen))
                stream.next_row += max(1, self._random.uniform(0.5, 1.5) * self._gap(stream.next_row))
            stream.rows_seen += len(ids)

    def _gap(self, row: float) -> float:
        """Return the mean distance to the next row. It grows so that all rows stay about equally likely."""
        return max(row, self._expected_rows) / self._wanted

    def _take_profiles(self, epoch: int, delivery: EpochDelivery, images: Any, ids: list[int]) -> None:
        """Profile an epoch's first images, and those that were first in the epoch before."""
        first = FOLLOWED_IDS * self._task.ranks - len(delivery.ids) if epoch < FOLLOWED_EPOCHS else 0
        if first > 0:
            self._followed.setdefault(epoch + 1, set()).update(ids[:first])
        again = self._followed.get(epoch, set()).intersection(ids)
        for row in {*range(min(first, len(ids))), *map(ids.index, again)}:
            plane = images[row, 0].detach().cpu().float().numpy()
            delivery.profiles[ids[row]] = plane.sum(0).tobytes(), plane.sum(-1).tobytes()
