"""Let a library's process show its progress to the host through a few shared bytes."""

import mmap
import struct
import time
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
