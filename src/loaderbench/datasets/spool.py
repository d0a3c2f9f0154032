"""Keep what a stream has delivered, so that it can be read in any order."""

import os
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

CHUNK_BYTES = 1 << 20


class Extent(NamedTuple):
    offset: int
    size: int

    def part(self, limit: int, offset: int) -> "Extent":
        left = max(0, self.size - offset)
        return Extent(self.offset + offset, left if limit < 0 else min(limit, left))


class Spool:
    """Appends to one temporary file without a name, which the kernel removes however the process ends."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._descriptor, self.size = folder, -1, 0

    def add(self, chunks: Iterable[bytes]) -> Extent:
        if self._descriptor < 0:
            with tempfile.TemporaryFile(dir=self._folder) as file:
                self._descriptor = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._descriptor)
        start = self.size
        for chunk in chunks:
            rest = memoryview(chunk)
            while rest:
                written = os.write(self._descriptor, rest)
                self.size += written
                rest = rest[written:]
        return Extent(start, self.size - start)

    def read(self, extent: Extent) -> bytes:
        return os.pread(self._descriptor, extent.size, extent.offset)
