"""Let a library's process show its progress to the host through a few shared bytes."""

import mmap
import os
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import cache
from pathlib import Path


class JobPhase(IntEnum):
    IMPORT = 0
    SETUP = 1
    WARMUP = 2
    TIMED = 3
    WRAPUP = 4
    CONVERSION = 5
    WAITING = 6

    def __str__(self) -> str:
        names = ("start-up", "set-up", "the warm-up", "the timed pass", "wrap-up", "conversion")
        return (*names, "the wait between passes")[self]


class Heartbeat:
    _LAYOUT = struct.Struct("dq")

    def __init__(self, scratch: Path) -> None:
        with (scratch / "heartbeat").open("a+b") as file:
            file.truncate(self._LAYOUT.size)
            self._memory = mmap.mmap(file.fileno(), self._LAYOUT.size)

    def beat(self, phase: JobPhase) -> None:
        # Assigned whole: pack_into clears its target first, and the host could read that.
        self._memory[:] = self._LAYOUT.pack(time.monotonic(), phase)

    def last(self) -> tuple[float, JobPhase]:
        when, phase = self._LAYOUT.unpack(self._memory[:])
        return when, JobPhase(phase)


@contextmanager
def reading(scratch: Path, name: str) -> Iterator[None]:
    """Note which file this process reads. The note stays if it hangs or crashes."""
    note = _note_of(scratch, os.getpid())
    os.pwrite(note, f"{name}\0".encode(), 0)
    try:
        yield
    except Exception:  # which names its own file, so that the others' notes would mislead
        (scratch / "reading.raised").touch()
        raise
    os.pwrite(note, b"\0", 0)


@cache  # making and removing a file for each clip took a hundredth of the time
def _note_of(scratch: Path, pid: int) -> int:
    return os.open(scratch / f"reading-{pid}", os.O_WRONLY | os.O_CREAT, 0o600)


def files_being_read(scratch: Path) -> list[str]:
    """Return the names in those notes, once the job's processes have ended."""
    if (scratch / "reading.raised").exists():
        return []
    names = {note.read_bytes().partition(b"\0")[0].decode() for note in scratch.glob("reading-*")}
    return sorted(names - {""})
