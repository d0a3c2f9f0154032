"""The transform that every library without operators of its own calls."""

import io
import os
import random
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image

from loaderbench.api import Cutout, Flip, Normalize, Resize, Step, Target, Tensor


class SharedTransform:
    def __init__(self, steps: tuple[Step, ...], on_new_process: Callable[[], None] | None = None) -> None:
        self.steps = steps
        self._size = self._flip = self._cutout = None
        for step in steps:
            match step:
                case Resize(size):
                    self._size = size
                case Flip():
                    self._flip = step
                case Normalize(mean, std):
                    self._scale = (1 / (255 * np.array(std))).astype(np.float32)[:, None, None]
                    self._shift = (np.array(mean) / std).astype(np.float32)[:, None, None]
                case Cutout():
                    self._cutout = step
        self._on_new_process = on_new_process
        self._pid: int | None = None
        self._random = random.Random()

    def __call__(self, image: bytes, target: Target) -> tuple[Tensor, Target]:
        if self._pid != os.getpid():
            # A worker would otherwise repeat the draws of its siblings, and of the last epoch.
            self._pid = os.getpid()
            self._random.seed()
            if self._on_new_process:
                self._on_new_process()

        picture: Image.Image = Image.open(io.BytesIO(image))
        original = picture.size
        if self._size:
            picture = picture.resize((self._size, self._size), Image.Resampling.BILINEAR)
        flipped = self._flip is not None and self._random.random() < self._flip.probability
        if flipped:
            picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)

        pixels = np.asarray(picture).transpose(2, 0, 1).astype(np.float32, order="C")
        pixels *= self._scale
        pixels -= self._shift
        if self._cutout:
            half = self._cutout.size // 2
            x, y = (self._random.randint(0, side) for side in picture.size)
            pixels[:, max(0, y - half) : y + half, max(0, x - half) : x + half] = 0

        if isinstance(target, dict):
            return torch.from_numpy(pixels), move_boxes(target, original, picture.size, flipped)
        return torch.from_numpy(pixels), int(target)


def move_boxes(target: Target, original: tuple[int, int], output: tuple[int, int], flipped: bool) -> Target:
    """A detection target, as tensors, after its image was resized and perhaps flipped."""
    scale = np.array([output[0] / original[0], output[1] / original[1]] * 2, np.float32)
    boxes = np.asarray(target["boxes"], np.float32).reshape(-1, 4) * scale
    if flipped:
        boxes[:, [0, 2]] = output[0] - boxes[:, [2, 0]]
    labels = np.array(target["labels"], np.int64).reshape(-1)
    return {"boxes": torch.from_numpy(boxes), "labels": torch.from_numpy(labels)}
