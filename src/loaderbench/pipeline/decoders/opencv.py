"""Decode and resize with OpenCV, which does not antialias."""

import io
from typing import Any

import cv2
import numpy as np
from PIL import Image

from .draft import reduction_for
from .fallback import JPEGS, PNG_MODES, WithFallback


def decode_stored(content: bytes, side: int | None, choose: Any, flipped: bool) -> Any:
    def read(reduction: int) -> Any:
        mode = getattr(cv2, f"IMREAD_REDUCED_COLOR_{reduction}", cv2.IMREAD_COLOR)
        return cv2.imdecode(np.frombuffer(content, np.uint8), mode | cv2.IMREAD_IGNORE_ORIENTATION)

    if side is None:
        pixels = read(1)
        size = pixels.shape[1::-1]
    else:
        header = Image.open(io.BytesIO(content))  # OpenCV cannot read a header alone
        size = header.size
        part = choose(*size) or (0, 0, *size)
        reduction = reduction_for(part, side) if header.format in JPEGS else 1
        left, top, right, bottom = (round(edge / reduction) for edge in part)
        pixels = cv2.resize(read(reduction)[top:bottom, left:right], (side, side))
    planes = np.empty((3, *pixels.shape[:2]), np.uint8)
    cv2.split(cv2.flip(pixels, 1) if flipped else pixels, list(planes[::-1]))  # it decodes to BGR
    return planes, size


# It multiplies a TIFF's colours by their transparency.
OTHERS = {"PNG": PNG_MODES, "WEBP": ("RGB", "RGBA"), "BMP": ("RGB", "L"), "TIFF": ("RGB", "L")}
decode = WithFallback(decode_stored, JPEGS | OTHERS)
