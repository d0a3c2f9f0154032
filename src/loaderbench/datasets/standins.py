"""Generate images for stand-ins, which cost as much to store and decode as real ones."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def blotches(
    rng: np.random.Generator, width: int, height: int, *, patch: int, grain: int
) -> NDArray[np.uint8]:
    """Return smooth patches of colour under grey noise, whose strength sets the JPEG's size."""
    coarse = rng.integers(40, 216, (height // patch, width // patch, 3), np.uint8)
    smooth = np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BILINEAR))
    noise = rng.integers(-grain, grain + 1, (height, width, 1), np.int16)
    pixels: NDArray[np.uint8] = (smooth + noise).astype(np.uint8)
    return pixels
