"""Bring an image of more than eight bits a channel to eight, so that it is neither black nor white."""

import io
from typing import Any

import numpy as np
from PIL import Image

DARK = 1 / 4  # an image whose brightest value is under this share of its type's white does not use that range


def in_eight_bits(picture: Image.Image, content: bytes) -> Image.Image:
    """Return the picture that was opened from `content`, with eight bits a channel."""
    picture.load()
    if picture.mode.startswith(("I", "F")):  # Pillow would clip these to white
        levels, mode = np.nan_to_num(np.asarray(picture, np.float32), posinf=0, neginf=0), picture.mode
    elif (low := low_bytes_if_dark(picture, content)) is not None:
        levels, mode = 256 * np.asarray(picture, np.float32) + low, "I;16"
    else:
        return picture
    levels = (levels - levels.min() if levels.max() <= 0 else levels).clip(0)
    plain = Image.fromarray((levels * (255 / white_of(float(levels.max()), mode))).round().astype(np.uint8))
    plain.getexif().update(picture.getexif())
    return plain


def white_of(brightest: float, mode: str) -> float:
    """Return the value that stands for white, which files of 12 bits in 16, or of floats, do not say."""
    usual = (65_535,) if mode.startswith("I;16") else (1, 255, 65_535, brightest)
    white = next(white for white in usual if brightest <= white)
    if brightest > DARK * white or not brightest or (mode == "F" and DARK**2 < brightest <= 1):
        return white
    return brightest if mode == "F" else float(2 ** max(8, int(brightest).bit_length()) - 1)


def low_bytes_if_dark(picture: Image.Image, content: bytes) -> Any:
    """Decode dark 16-bit colour in the other byte order, since Pillow keeps only each value's high byte."""
    if (
        picture.format not in ("PNG", "TIFF")
        or picture.mode != "RGB"
        or np.max(picture.getextrema()) >= 256 * DARK
    ):
        return None
    again: Any = Image.open(io.BytesIO(content), formats=[picture.format])
    swaps = {
        "RGB;16B": "RGB;16L",
        "RGB;16L": "RGB;16B",
        "RGB;16N": "RGB;16B" if np.little_endian else "RGB;16L",
    }
    for number, tile in enumerate(again.tile):
        raw_mode, *rest = [tile[3]] if isinstance(tile[3], str) else tile[3]
        if raw_mode not in swaps:
            return None
        values = *tile[:3], (swaps[raw_mode], *rest) if rest else swaps[raw_mode]
        again.tile[number] = getattr(tile, "_make", tuple)(values)  # before Pillow 11, a plain tuple
    return np.asarray(again)
