"""Find out how the user's own transform sizes and scales an image, so that validation can do only that."""

import io
from typing import Any

import torch
from PIL import Image

from ..pipeline.batches import Normaliser
from ..pipeline.decoders.pillow import decode
from ..pipeline.transform import SharedTransform, central_crop
from .file_list import ABOUT, PIXELS

REPEATS, PIXEL_TOLERANCE = 64, 3
# The first two give the scale. The third would show another order of the channels, or a curve.
BLACK, WHITE, BROWN = (0, 0, 0), (255, 255, 255), (160, 100, 40)
NEXT_STEP = "Give make_loader('val', transform=...) one without augmentation."


def without_augmentation(transform: Any) -> SharedTransform:
    """Return a central crop that has the size and the scale that `transform` gives flat images."""
    if ABOUT["task"] == "detection":
        raise ValueError(f"Your transform may augment, so it is not used for validation. {NEXT_STEP}")
    black, white, brown = (_transformed(transform, colour) for colour in (BLACK, WHITE, BROWN))
    side = black.shape[-1]
    if black.shape[1:] == (3, side, side) and black.is_floating_point():
        low, high = (images.flatten(2).median(2).values.mode(0).values for images in (black, white))
        pixel_values = 255 * (brown.flatten(2).median(2).values - low) / (high - low)
        if (pixel_values - torch.tensor(BROWN)).abs().amax(1).min() <= PIXEL_TOLERANCE:
            normaliser = Normaliser((low / (low - high)).tolist(), (1 / (high - low)).tolist())
            return SharedTransform(decode, side, normaliser, central_crop, **PIXELS)
    raise ValueError(f"It cannot be told how your transform scales an image. {NEXT_STEP}")


def _transformed(transform: Any, colour: tuple[int, int, int]) -> Any:
    """Return what the transform makes of an image of one colour, under many random states."""
    file = io.BytesIO()
    Image.new("RGB", (320, 240), colour).save(file, "JPEG", quality=100)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return torch.stack([transform(file.getvalue(), 0)[0] for _ in range(REPEATS)])
