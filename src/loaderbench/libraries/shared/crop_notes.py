"""Note each crop that the shared transform chooses, so that the checks can repeat it without a search."""

import os
import struct
import time
import zlib
from functools import cache
from pathlib import Path
from typing import TypeAlias

Box: TypeAlias = tuple[float, float, float, float]  # left, top, right and bottom
NOTE = struct.Struct("=dI4I")  # when, of which image, and the box
MARKED_BYTES = 4096


def note_crop(path: Path, image: bytes, box: Box) -> None:
    os.write(_appender(path, os.getpid()), NOTE.pack(time.monotonic(), mark_of(image), *box))


def mark_of(image: bytes) -> int:
    """Return a number that tells most images apart. A transform is not told its sample's id."""
    if image[0] == 0xFF:  # a JPEG
        middle = len(image) // 2
        return zlib.crc32(image[middle : middle + 64], len(image))
    # A PNG ends with checksums of its pixels. Uncompressed files may differ in a small patch alone.
    spread = bytes(image[:: len(image) // MARKED_BYTES | 1])
    return zlib.crc32(spread, zlib.crc32(image[-64:], len(image)))


@cache
def _appender(path: Path, pid: int) -> int:
    return os.open(path, os.O_WRONLY | os.O_APPEND)
