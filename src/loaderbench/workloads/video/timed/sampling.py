"""Choose the clips of a rank that the checks will look at, and keep thumbnails of their frames."""

import random
import time
from typing import Any

import torch
from torch.nn.functional import interpolate

from loaderbench.worker.task import EpochDelivery, MeasureTask, SampledImage
from loaderbench.worker.workload import Evidence
from loaderbench.workloads.video.stored import SIDE

# The warm-up is not timed, so all its clips are kept. Of the timed ones, about so many are at first, and
# then ever fewer, which keeps the cost near a hundredth of the quickest decoder's.
TIMED_SHARE, CLIPS_AT_THAT_SHARE = 0.25, 256
FIRST_TIMED_CLIPS, MOST_WARMUP_CLIPS = 8, 256


class ClipSampler(Evidence):
    def __init__(self, task: MeasureTask) -> None:
        self._random, self._clips, self._timed_rows = random.Random(), list[SampledImage](), 0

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
        for row, id in enumerate(ids):
            if self._takes_timed_clip() if epoch else len(self._clips) < MOST_WARMUP_CLIPS:
                small = interpolate(images[row].cpu(), (SIDE, SIDE), mode="bilinear", antialias=True)
                pixels = small.permute(0, 2, 3, 1).numpy()
                place = epoch, 0, len(delivery.ids) + row
                self._clips.append(
                    SampledImage(id, pixels.tobytes(), pixels.shape, targets[row], *place, arrived)
                )

    def _takes_timed_clip(self) -> bool:
        self._timed_rows += 1
        share = TIMED_SHARE * min(1, CLIPS_AT_THAT_SHARE / self._timed_rows)
        return self._timed_rows <= FIRST_TIMED_CLIPS or self._random.random() < share
