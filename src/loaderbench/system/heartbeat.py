"""Let a library's process show its progress to the host through a few shared bytes."""

import mmap
import os
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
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
    note = scratch / f"reading-{os.getpid()}"
    note.write_text(name, "utf-8")
    try:
        yield
    except Exception:  # which names its own file, so that the others' notes would mislead
        (scratch / "reading.raised").touch()
        raise
    note.unlink(missing_ok=True)


def files_being_read(scratch: Path) -> list[str]:
    """Return the names in those notes, once the job's processes have ended."""
    if (scratch / "reading.raised").exists():
        return []
    return sorted({note.read_text("utf-8") for note in scratch.glob("reading-*")} - {""})
