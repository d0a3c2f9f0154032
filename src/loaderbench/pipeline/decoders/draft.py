"""Decode with Pillow, and a JPEG only at the scale that is needed."""

import io
from typing import Any

from PIL import Image

from .fallback import JPEGS, WithFallback
from .pillow import planes_of


def decode_stored(content: bytes, side: int | None, choose: Any, flipped: bool) -> Any:
    picture: Image.Image = Image.open(io.BytesIO(content))
    width, height = size = picture.size
    part = choose(*size) or (0, 0, *size)
    if (reduction := reduction_for(part, side)) > 1:
        picture.draft("RGB", (width // reduction, height // reduction))
    if picture.mode != "RGB":
        picture = picture.convert("RGB")
    return planes_of(picture, side, tuple(edge / reduction for edge in part), flipped), size


def reduction_for(part: tuple[int, int, int, int], side: int | None) -> int:
    """Return the most that a JPEG can shrink as it is decoded, with the part still covering the square."""
    left, top, right, bottom = part
    shorter = min(right - left, bottom - top)
    return next((factor for factor in (8, 4, 2) if side and shorter >= factor * side), 1)


decode = WithFallback(decode_stored, dict.fromkeys(JPEGS, ("RGB", "L", "CMYK")))
