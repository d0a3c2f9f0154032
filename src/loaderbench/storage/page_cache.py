"""Put files into the kernel's page cache, and take them out."""

import ctypes
import math
import mmap
import os
from pathlib import Path

from loaderbench.files import files_in

_libc = ctypes.CDLL(None)
FILES_CHECKED = 200
MAX_RESIDENT_SHARE = 0.05


def prepare(folder: Path | None, *, is_warm: bool) -> bool | None:
    """Fill or empty the cache, if the files are on this machine. Return whether an emptying worked."""
    if folder and is_warm:
        warm(folder)
    return evict(folder) if folder and not is_warm else None


def warm(folder: Path) -> None:
    buffer = bytearray(1 << 20)
    for parent, _, names in os.walk(folder):
        for name in names:
            with open(f"{parent}/{name}", "rb", buffering=0) as file:  # noqa: PTH123  # a Path is slow to make
                while file.readinto(buffer):
                    pass


def evict(folder: Path) -> bool:
    """Evict the files and return whether it worked. The kernel silently keeps tmpfs and mapped files."""
    paths = files_in(folder)
    for path in paths:
        with path.open("rb", buffering=0) as file:
            os.fsync(file.fileno())  # dirty pages cannot be dropped
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    pages = b"".join(map(_residency, paths[:: len(paths) // FILES_CHECKED + 1]))
    return len(pages) - pages.count(0) <= MAX_RESIDENT_SHARE * len(pages)


def _residency(path: Path) -> bytes:
    """Return a byte for each page of a file, which is 0 if the page is not in memory."""
    if not (size := path.stat().st_size):
        return b""
    count = math.ceil(size / mmap.PAGESIZE)
    pages = ctypes.create_string_buffer(b"\1" * count, count)
    with path.open("rb") as file, mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY) as memory:
        _libc.mincore(ctypes.byref(ctypes.c_char.from_buffer(memory)), ctypes.c_size_t(size), pages)
    return pages.raw
