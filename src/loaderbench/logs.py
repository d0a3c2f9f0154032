"""Where the host's messages go: the terminal, a job's log, and a file of events for programs to read."""

import contextlib
import json
import logging
import os
import re
import sys
from pathlib import Path
from typing import Literal, TypedDict

# As a message's `extra`, this marks it as progress, which `advise` passes on.
PROGRESS = {"event": "progress"}
# This marks progress of which only the latest matters. A terminal shows it beside the run's bar.
ROUTINE = PROGRESS | {"display": "status"}
# Added to either, this marks the end of one job. `advise` reports those in its own words.
JOB_ENDED = {"ends_job": True}
# This names the pipe behind which a run draws its bar. A line with the mark is shown beside the bar.
BAR_VARIABLE, STATUS_MARK = "LOADERBENCH_BAR", "\r"

# Control characters, those that reorder or break a line, and the stand-ins for a name's undecodable bytes.
OBEYED = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_root = logging.getLogger("loaderbench")


class Event(TypedDict):
    kind: Literal["progress", "error"]
    message: str
    ends_job: bool


def printable(text: str, *, keeps_layout: bool = False) -> str:
    """Spell out the characters that a terminal would obey, other than tabs and newlines if they are kept."""
    kept = "\t\n" if keeps_layout else ""
    return OBEYED.sub(lambda found: found[0] if found[0] in kept else repr(found[0])[1:-1], text)


class _FileFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record), keeps_layout=True)


class _ConsoleFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = printable(record.getMessage(), keeps_layout=True)
        if getattr(record, "display", None) == "status" and is_below_bar():
            return STATUS_MARK + message
        return f"\nloaderbench: {message}\n" if record.levelno >= logging.ERROR else message


class _EventHandler(logging.Handler):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        if kind := "error" if record.levelno >= logging.ERROR else getattr(record, "event", None):
            event = {"kind": kind, "message": record.getMessage(), "ends_job": hasattr(record, "ends_job")}
            with contextlib.suppress(OSError), self._path.open("a") as file:
                file.write(json.dumps(event) + "\n")


class EventReader:
    """Follows a file of events from its present end."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = path.stat().st_size if path.exists() else 0

    def new_events(self) -> list[Event]:
        events = []
        with contextlib.suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._offset)
            for line in (line for line in file if line.endswith(b"\n")):
                self._offset += len(line)
                with contextlib.suppress(ValueError):  # two nodes may have appended at once
                    events.append(json.loads(line))
        return events


def announce_bar() -> None:
    """Tell this process and its jobs that a bar is drawn from what they write to standard error."""
    os.environ[BAR_VARIABLE] = _stderr_identity()


def is_below_bar() -> bool:
    """Tell whether standard error leads to a run's bar. A cluster's job inherits only the variable."""
    return BAR_VARIABLE in os.environ and os.environ[BAR_VARIABLE] == _stderr_identity()


def show_beside_bar(status: str) -> None:
    """Show a figure that changes too often for any log."""
    with contextlib.suppress(OSError):
        sys.stderr.write(f"{STATUS_MARK}{printable(status)}\n")


def _stderr_identity() -> str:
    status = os.fstat(2)
    return f"{status.st_dev} {status.st_ino}"


def log_to_console() -> None:
    """Start logging in this process, and show all but the details on standard error."""
    logging.raiseExceptions = False  # the terminal may close overnight, or the disk fill up
    handler = logging.StreamHandler()
    handler.setLevel(logging.INFO)
    handler.setFormatter(_ConsoleFormatter())
    _root.handlers, _root.propagate = [handler], False
    _root.setLevel(logging.DEBUG)


def log_to_file(path: Path) -> None:
    """Also append every message to a job's log, with its time."""
    handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(_FileFormatter("%(asctime)s %(message)s"))
    _root.addHandler(handler)


def log_events_to(path: Path) -> None:
    """Also append progress and errors to a file, as lines of JSON."""
    _root.addHandler(_EventHandler(path))
