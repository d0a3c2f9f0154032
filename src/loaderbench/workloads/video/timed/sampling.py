"""Choose the clips of a rank that the checks will look at, and keep thumbnails of their frames."""

import random
import time
from typing import Any

import torch
from torch.nn.functional import interpolate

from loaderbench.worker.task import EpochDelivery, MeasureTask, SampledImage
from loaderbench.worker.workload import Evidence
from loaderbench.workloads.video.stored import SIDE

# The warm-up is not timed, so its clips are all kept. Timed ones are too, if that takes under this share of
# the time. Past the first so many, ever fewer are, since checking them takes time as well.
MOST_COPYING_SHARE, MOST_CLIPS = 0.01, 128


class ClipSampler(Evidence):
    def __init__(self, task: MeasureTask) -> None:
        self._random, self._clips = random.Random(), list[SampledImage]()
        self._timed_rows, self._timed_since, self._copying_s = 0, 0.0, 0.0

    @property
    def images(self) -> list[SampledImage]:
        return self._clips

    def wanted_type(self, images: Any) -> Any:
        return torch.uint8

    def take(
        self, epoch: int, delivery: EpochDelivery, images: Any, ids: list[int], targets: list[Any]
    ) -> None:
        if images.dim() != 5:  # the checks will name the shape
            return
        arrived = time.monotonic()
        for row in self._random.sample(
            range(len(ids)), len(ids)
        ):  # or the time might last for the first alone
            if not (self._takes_timed_clip(arrived) if epoch else len(self._clips) < MOST_CLIPS):
                continue
            start = time.thread_time()
            small = interpolate(images[row].cpu(), (SIDE, SIDE), mode="bilinear", antialias=True)
            pixels, place = small.permute(0, 2, 3, 1).numpy(), (epoch, 0, len(delivery.ids) + row)
            self._clips.append(
                SampledImage(ids[row], pixels.tobytes(), pixels.shape, targets[row], *place, arrived)
            )
            self._copying_s += time.thread_time() - start if epoch else 0

    def _takes_timed_clip(self, now: float) -> bool:
        self._timed_rows, self._timed_since = self._timed_rows + 1, self._timed_since or now
        has_time = self._copying_s <= MOST_COPYING_SHARE * (now - self._timed_since)
        return has_time and self._random.random() < MOST_CLIPS / self._timed_rows
