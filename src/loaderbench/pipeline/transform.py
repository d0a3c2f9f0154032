"""Decode and augment a sample, with our transform or with one that the user wrote."""

import inspect
import math
import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from .batches import Normaliser, reused_array
from .images import open_image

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
            half = self.cutout // 2
            fill = self.normaliser.mean_colour if self.yields_bytes else 0
            pixels[:, max(0, y - half) : y + half, max(0, x - half) : x + half] = fill
        if not isinstance(target, dict):
            return torch.from_numpy(pixels), int(target)
        from .boxes import move_boxes

        return torch.from_numpy(pixels), move_boxes(target, original, pixels.shape[:0:-1], flipped)

    def pixels_of(self, image: bytes, flipped: bool) -> tuple[Any, tuple[int, int]]:
        choose = partial(self.choose, image)
        decoded, original = self.decode(image, self.size, choose, flipped, self.white, self.are_plain_jpegs)
        # The decoder's own array would be kept until its batch is full, and the next would need fresh pages.
        pixels = reused_array(decoded.shape, "uint8" if self.yields_bytes else "float32")
        np.copyto(pixels, decoded)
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


class UsersFunction:
    """Wraps a function from a Pillow image to a tensor, or from `(image_bytes, target)` to both."""

    yields_bytes = False  # whatever it gives stays as it is

    def __init__(self, function: Any, white: float | None = None, are_plain_jpegs: bool = False) -> None:
        self.function, self.white, self.are_plain_jpegs = function, white, are_plain_jpegs
        self._takes_target = False
        with suppress(ValueError):  # a built-in function, such as np.array, may have no signature
            given = inspect.signature(getattr(function, "forward", function)).parameters.values()
            self._takes_target = sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in given) > 1

    def __call__(self, image: bytes, target: Any) -> tuple[Any, Any]:
        if isinstance(target, dict):
            if not self._takes_target:
                raise TypeError("your transform must take (image_bytes, target) and move the boxes too")
            boxes = np.array(target["boxes"], np.float32).reshape(-1, 4)
            labels = np.array(target["labels"], np.int64).reshape(-1)
            pixels, moved = self.function(bytes(image), {"boxes": boxes, "labels": labels})
            return _as_tensor(pixels), {name: _as_tensor(moved[name]) for name in ("boxes", "labels")}
        if self._takes_target:
            pixels, label = self.function(bytes(image), int(target))
            return _as_tensor(pixels), int(label)
        return _as_tensor(self.function(open_image(image, self.white, self.are_plain_jpegs))), int(target)


def _as_tensor(value: Any) -> Any:
    if not isinstance(value, torch.Tensor | np.ndarray | list):
        raise TypeError(f"your transform must give a tensor or an array, not a {type(value).__name__}")
    if isinstance(value, torch.Tensor):
        return value.as_subclass(torch.Tensor)
    return torch.from_numpy(np.ascontiguousarray(value))
