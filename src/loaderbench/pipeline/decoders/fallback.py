"""Let a decoder read the files that it reads rightly, set them upright, and hand the others to Pillow."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from PIL import Image

from ..images import open_header, orientation_of
from . import pillow

JPEGS = {"JPEG": ("RGB", "L"), "MPO": ("RGB", "L")}
PNG_MODES = ("RGB", "RGBA", "L", "LA", "P", "1")
ODD_DEPTH = re.compile(";1[56]")  # in a raw mode of Pillow's: decoders scale such values differently
PNG_METADATA = (b"eXIf", b"profile type exif", b"adobe.xmp")


@dataclass(frozen=True)
class WithFallback:
    decode_stored: Callable[..., Any]  # decodes the pixels as they are stored
    modes: Mapping[str, tuple[str, ...]]  # that it reads as Pillow does, in each of Pillow's formats
    applies_exif: bool = False  # whether `decode_stored` turns a JPEG all the same

    def __call__(
        self,
        content: bytes,
        side: int | None,
        choose: Any,
        flipped: bool,
        white: float | None = None,
        is_plain_jpeg: bool = False,
    ) -> Any:
        if is_plain_jpeg:
            return self.decode_stored(content, side, choose, flipped)
        if orientation := orientation_if_read(bytes(content), self.modes, self.applies_exif):
            with suppress(Exception):  # a decoder may lack a rare variant of a format
                return self._decode_upright(content, side, choose, flipped, orientation)
        return pillow.decode(content, side, choose, flipped, white)

    def _decode_upright(
        self, content: bytes, side: int | None, choose: Any, flipped: bool, orientation: int
    ) -> Any:
        if orientation == 1:
            return self.decode_stored(content, side, choose, flipped)
        planes, size = self.decode_stored(content, side, partial(_stored_part, choose, orientation), False)
        swaps, across, down = _turn(orientation)
        if swaps:
            planes, size = planes.transpose(0, 2, 1), size[::-1]
        return planes[:, :: -1 if down else 1, :: -1 if across != flipped else 1], size


def orientation_if_read(
    content: bytes, modes: Mapping[str, tuple[str, ...]], applies_exif: bool
) -> int | None:
    """Return the orientation that is left to apply, if a decoder of these modes reads the file."""
    picture: Any = open_header(content)
    if picture.mode not in modes.get(picture.format, ()):
        return None
    if picture.format in JPEGS:
        orientation = orientation_of(picture)
        if orientation == 1 or not applies_exif:
            return orientation
        return None if "xmp" in picture.info else 1  # the orientation may stand in that alone
    if getattr(picture, "is_animated", False) or ODD_DEPTH.search(str(picture.tile)):
        return None
    if picture.format != "PNG":
        return 1 if orientation_of(picture) == 1 else None
    # Pillow would decode all of a PNG, to look for metadata after its pixels.
    end, header = content[content.rfind(b"IDAT") :], Image.Image()
    header.info = picture.info
    return 1 if orientation_of(header) == 1 and not any(mark in end for mark in PNG_METADATA) else None


def _turn(orientation: int) -> tuple[bool, bool, bool]:
    """Return whether setting an image upright swaps its axes, and then mirrors it across and down."""
    return orientation > 4, orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)


def _stored_part(choose: Any, orientation: int, width: int, height: int) -> Any:
    """Choose a part of the upright image, and return where it lies in the stored one."""
    swaps, across, down = _turn(orientation)
    if swaps:
        width, height = height, width
    left, top, right, bottom = choose(width, height) or (0, 0, width, height)
    if across:
        left, right = width - right, width - left
    if down:
        top, bottom = height - bottom, height - top
    return (top, left, bottom, right) if swaps else (left, top, right, bottom)
