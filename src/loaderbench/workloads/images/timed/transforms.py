"""Make the transform of a job, with all that its decoder needs imported before anything is timed."""

import importlib
import os
import random
from collections.abc import Callable
from functools import partial
from typing import Any

from PIL import Image

from loaderbench.api import Step, Target, Tensor
from loaderbench.libraries.shared.crop_notes import Box
from loaderbench.libraries.shared.transform import transform_of
from loaderbench.pipeline import pixel_values  # noqa: F401 - or the first pass would import it
from loaderbench.pipeline.images import open_image


class TimedTransform:
    """Gives the transform a new random state in each process, whatever a library seeds, and notes crops."""

    def __init__(
        self,
        steps: tuple[Step, ...],
        decoder: str = "pillow",
        on_new_process: Callable[[], None] | None = None,
        on_crop: Callable[[bytes, Box], None] | None = None,
        **options: Any,
    ) -> None:
        if decoder == "torchvision":
            from loaderbench.pipeline.torchvision_transform import TorchvisionTransform

            self._transform = transform_of(steps, open_image, TorchvisionTransform, **options)
        else:
            decode = importlib.import_module(f"loaderbench.pipeline.decoders.{decoder}").decode
            self._transform = transform_of(steps, decode, **options)
        self.steps, self._on_new_process = steps, on_new_process
        self.white, self.are_plain_jpegs = self._transform.white, self._transform.are_plain_jpegs
        if not self.are_plain_jpegs:
            Image.init()  # or each worker would import Pillow's readers at its first WebP or TIFF
        self._pid: int | None = None
        self._transform.rng = self._random = random.Random()
        if on_crop and getattr(self._transform, "crop", None):
            self._transform.choose = partial(_noted_crop, self._transform.crop, self._random, on_crop)

    def __call__(self, image: bytes, target: Target) -> tuple[Tensor, Target]:
        if self._pid != os.getpid():
            # A worker would otherwise repeat the crops and flips of its siblings, and of the last epoch.
            self._pid = os.getpid()
            self._random.seed()
            if self._on_new_process:
                self._on_new_process()
        transformed: tuple[Tensor, Target] = self._transform(image, target)
        return transformed


def _noted_crop(crop: Any, rng: random.Random, on_crop: Any, image: bytes, width: int, height: int) -> Box:
    part: Box = crop(width, height, rng)
    on_crop(image, part)
    return part
