"""Decode and augment a sample, for every library that has no operators of its own."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from .batches import reused_array
from .normalising import Normaliser

SCALE, RATIO = (0.08, 1), (3 / 4, 4 / 3)


@dataclass(eq=False)
class SharedTransform:
    decode: Callable[..., Any]
    size: int | None
    normaliser: Normaliser
    crop: Callable[..., Any] | None = None  # chooses the part that is scaled to `size`; by default all
    flip: float = 0  # the probability
    cutout: int = 0  # the side of a square that is blanked
    yields_bytes: bool = False  # if so, the images stay uint8, and are normalised as a batch
    white: float | None = None
    are_plain_jpegs: bool = False  # if so, no image's format or orientation is looked at
    rng: random.Random | None = None  # by default Python's own, which a DataLoader seeds in each worker

    def __call__(self, image: bytes, target: Any) -> tuple[Any, Any]:
        flipped = (self.rng or random).random() < self.flip
        pixels, original = self.pixels_of(image, flipped)
        if self.cutout:
            y, x = ((self.rng or random).randint(0, side) for side in pixels.shape[1:])
            half, fill = self.cutout // 2, self.normaliser.mean_colour if self.yields_bytes else 0
            pixels[:, max(0, y - half) : y + half, max(0, x - half) : x + half] = fill
        if not isinstance(target, dict):
            return torch.from_numpy(pixels), int(target)
        from .boxes import move_boxes

        return torch.from_numpy(pixels), move_boxes(target, original, pixels.shape[:0:-1], flipped)

    def pixels_of(self, image: bytes, flipped: bool) -> tuple[Any, tuple[int, int]]:
        choose = partial(self.choose, image)
        levels, original = self.decode(image, self.size, choose, flipped, self.white, self.are_plain_jpegs)
        # The decoder's own array would be kept until its batch is full, and the next would need fresh pages.
        pixels = reused_array(levels.shape, "uint8" if self.yields_bytes else "float32")
        np.copyto(pixels, levels)
        if not self.yields_bytes:
            self.normaliser.in_place(pixels)
        return pixels, original

    def choose(self, image: bytes, width: int, height: int) -> Any:
        return self.crop and self.crop(width, height, self.rng or random)


def random_crop(width: int, height: int, rng: Any, scale: Any = SCALE, ratio: Any = RATIO) -> Any:
    """Choose a part as torchvision's RandomResizedCrop does, which takes the middle after ten misfits."""
    for _ in range(10):
        area = width * height * rng.uniform(*scale)
        shape = math.exp(rng.uniform(*map(math.log, ratio)))
        across, down = round(math.sqrt(area * shape)), round(math.sqrt(area / shape))
        if 0 < across <= width and 0 < down <= height:
            left, top = rng.randint(0, width - across), rng.randint(0, height - down)
            return left, top, left + across, top + down
    return central_crop(width, height, rng, 1, ratio)


def central_crop(width: int, height: int, rng: Any, share: float = 224 / 256, ratio: Any = (1, 1)) -> Any:
    """Choose the middle. By default that is what ImageNet's validation keeps."""
    across, down = round(share * min(width, height * ratio[1])), round(share * min(height, width / ratio[0]))
    left, top = (width - across) // 2, (height - down) // 2
    return left, top, left + across, top + down
