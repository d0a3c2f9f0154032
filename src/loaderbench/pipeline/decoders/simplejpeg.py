"""Decode with simplejpeg, at the scale that is needed, and resize with Pillow."""

import math
from typing import Any

from PIL import Image
from simplejpeg import decode_jpeg, decode_jpeg_header

from ..images import open_header, orientation_of, planes_of
from . import draft


def decode(content: bytes, side: int | None, choose: Any, flipped: bool, white: Any, is_plain: bool) -> Any:
    header = None if is_plain else open_header(content)
    if header and (header.format != "JPEG" or header.mode == "CMYK" or orientation_of(header) > 1):
        return draft.decode(content, side, choose, flipped, white, is_plain)
    if side is None:
        pixels = decode_jpeg(content, strict=False)
        return (pixels[:, ::-1] if flipped else pixels).transpose(2, 0, 1), pixels.shape[1::-1]
    height, width, *_ = decode_jpeg_header(content, strict=False)
    part = choose(width, height) or (0, 0, width, height)
    reduction = draft.reduction_for(part, side)
    least = {"min_width": math.ceil(width / reduction), "min_height": math.ceil(height / reduction)}
    pixels = decode_jpeg(content, "RGBX", strict=False, **least)  # the layout that Pillow need not copy
    picture = Image.frombuffer("RGBX", pixels.shape[1::-1], pixels, "raw", "RGBX", 0, 1)
    return planes_of(picture, side, tuple(edge / reduction for edge in part), flipped), (width, height)
