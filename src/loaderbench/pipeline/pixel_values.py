"""Bring images of over eight bits a channel to eight, by one scale for their whole data set.

The scale is the value `white`, and 0 is black. For data with a sign, `white` is negative: that value is then
black, and its opposite is white.
"""

import io
import re
from typing import Any

import numpy as np
from PIL import Image

DEEP_COLOUR = re.compile(r"(RGB[AX]?|LA);16([BLN])")


def in_eight_bits(picture: Image.Image, content: bytes, white: float) -> Image.Image:
    """Scale the picture that was just opened from `content`, if it has over eight bits."""
    if white == 65_535 and picture.mode.startswith("RGB"):
        return picture  # Pillow keeps each value's high byte, which is this very scale
    if (values := deep_values(picture, content)) is None:
        return picture
    black, white = min(white, 0), abs(white)
    in_range = (np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0) - black) * 256 / (white - black)
    scaled = Image.fromarray(in_range.clip(0, 255).astype(np.uint8))
    scaled.info = {name: value for name, value in picture.info.items() if name != "transparency"}
    return scaled


def deep_values(picture: Image.Image, content: bytes) -> Any:
    """Return the raw values of a picture that was just opened, or None if it has at most eight bits."""
    if picture.mode.startswith(("I", "F")):
        return np.asarray(picture)
    tiles: Any = getattr(picture, "tile", None)
    if not tiles or not (layout := DEEP_COLOUR.fullmatch(str(_arguments(tiles[0])[0]))):
        return None
    # Pillow keeps only the high bytes of colour. Decoded in the other byte order, it gives the low ones.
    bands, order = layout.groups()
    is_little_endian = order == "L" or (order == "N" and np.little_endian)
    raw_mode = "RGBA" if bands == "LA" else f"{bands};16{'B' if is_little_endian else 'L'}"
    again: Any = Image.open(io.BytesIO(content))
    again.tile = [_with_raw_mode(tile, raw_mode) for tile in again.tile]
    low = np.asarray(again)[..., [1, 1, 1] if bands == "LA" else [0, 1, 2]]
    return np.asarray(picture)[..., :3].astype(np.uint16) * 256 + low


def _arguments(tile: Any) -> tuple[Any, ...]:
    """Return the arguments of a tile's decoder, of which the first is its raw mode."""
    return tile[3] if isinstance(tile[3], tuple) else (tile[3],)


def _with_raw_mode(tile: Any, raw_mode: str) -> Any:
    values = *tile[:3], (raw_mode, *_arguments(tile)[1:])
    return getattr(tile, "_make", tuple)(values)  # before Pillow 11, a tile is a plain tuple
