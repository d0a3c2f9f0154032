"""Keep the end of what a script prints, and tell the user how far it has come."""

import logging
import re
import time
from pathlib import Path

from loaderbench.check.events import read_events
from loaderbench.check.report import count, short_place

logger = logging.getLogger(__name__)

OUTPUT = "output"
LINES, LINE_BYTES, MOST_BYTES = 30, 200, 1 << 24
PROGRESS_S, SHOWN_CHARACTERS = 10, 60


def _tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - LINE_BYTES * LINES))
        return file.read(LINE_BYTES * LINES)


def last_lines(scratch: Path) -> list[str]:
    text = _tail(scratch / OUTPUT).decode(errors="replace")
    return re.split(r"[\r\n]+", text.strip())[-LINES:]


def drop_old_output(scratch: Path) -> None:
    """Keep a script that prints without end from filling the disk."""
    if (path := scratch / OUTPUT).stat().st_size > MOST_BYTES:
        path.write_bytes(_tail(path))


class ScriptProgress:
    def __init__(self, scratch: Path) -> None:
        self._scratch, self._began = scratch, time.monotonic()

    def show(self) -> None:
        passes = read_events(self._scratch, "pass")
        if passes:
            epochs = count(passes.count(passes[-1]), "epoch")
            state = f"{epochs} begun with the loader at {short_place(passes[-1])}."
        else:
            line = last_lines(self._scratch)[-1][:SHOWN_CHARACTERS]
            state = f"no batch yet. It last printed: {line}" if line else "no batch yet."
        logger.info(f"After {time.monotonic() - self._began:.0f} s, {state}")
