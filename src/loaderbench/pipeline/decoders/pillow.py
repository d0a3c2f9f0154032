"""Decode with Pillow."""

from typing import Any

import numpy as np
from PIL import Image

from ..images import open_image


def decode(content: bytes, side: int | None, choose: Any, flipped: bool, *facts: Any) -> Any:
    picture = open_image(content, *facts)
    return planes_of(picture, side, choose(*picture.size), flipped), picture.size


def planes_of(picture: Image.Image, side: int | None, part: Any, flipped: bool) -> Any:
    if side:
        picture = picture.resize((side, side), Image.Resampling.BILINEAR, part)
    if flipped:
        picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    planes = bytearray().join(picture.tobytes("raw", band) for band in "RGB")
    return np.frombuffer(planes, np.uint8).reshape(3, picture.height, picture.width)
