"""Decode with simplejpeg, at the scale that is needed, and resize with Pillow."""

import math
from typing import Any

from PIL import Image
from simplejpeg import decode_jpeg, decode_jpeg_header

from .draft import reduction_for
from .fallback import JPEGS, WithFallback
from .pillow import planes_of


def decode_stored(content: bytes, side: int | None, choose: Any, flipped: bool) -> Any:
    if side is None:
        pixels = decode_jpeg(content, strict=False)
        return (pixels[:, ::-1] if flipped else pixels).transpose(2, 0, 1), pixels.shape[1::-1]
    height, width, *_ = decode_jpeg_header(content, strict=False)
    part = choose(width, height) or (0, 0, width, height)
    reduction = reduction_for(part, side)
    least = {"min_width": math.ceil(width / reduction), "min_height": math.ceil(height / reduction)}
    pixels = decode_jpeg(content, "RGBX", strict=False, **least)  # the layout that Pillow need not copy
    picture = Image.frombuffer("RGBX", pixels.shape[1::-1], pixels, "raw", "RGBX", 0, 1)
    return planes_of(picture, side, tuple(edge / reduction for edge in part), flipped), (width, height)


decode = WithFallback(decode_stored, JPEGS)
