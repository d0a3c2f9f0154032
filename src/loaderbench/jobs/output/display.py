"""What a run shows while it lasts: a bar below its messages on a terminal, and plain lines in a log."""

import os
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, TextIO

from loaderbench import logs

if TYPE_CHECKING:
    from rich.live import Live

STDERR = 2
END = "\0"
BAR_WIDTH = 20
# Snakemake prints this past its logger.
PROFILE_NOTE = "for setting default command line arguments."


class Display:
    """Puts a pipe in place of standard error, so that no job writes across the bar.

    It draws only when something is said, and so takes no CPU time from a loader that is being timed.
    """

    def __init__(self) -> None:
        self._is_muted = False
        self._counts: tuple[int, int, str] | None = None
        self._status = ""
        self._lock = threading.Lock()
        self._screen = _open_text(os.dup(STDERR), "w")
        self._live = _live_line(self._screen)
        source, sink = os.pipe()
        os.dup2(sink, STDERR)
        os.close(sink)
        if self._live:
            logs.announce_bar()
        self._reader = threading.Thread(target=self._pass_on, args=[_open_text(source, "r")], daemon=True)
        self._reader.start()

    @property
    def has_bar(self) -> bool:
        return self._live is not None

    def show_line(self, text: str) -> None:
        text = logs.printable(text, keeps_layout=True)
        with self._lock, suppress(OSError):  # the terminal may close overnight, or the log's disk fill up
            if self._live:
                self._live.console.out(text, highlight=False)
            else:
                print(text, file=self._screen, flush=True)

    def show_status(self, status: str) -> None:
        self._status = status
        self._draw()

    def show_counts(self, done: int, total: int, time_left: str = "") -> None:
        self._counts = done, total, time_left
        self._draw()

    def mute(self) -> None:
        """Drop what the jobs say from now on. One that is interrupted as it starts prints a traceback."""
        self._is_muted = True

    def close(self) -> None:
        """Show what is still in the pipe, remove the bar, and give standard error back."""
        if not self._reader.is_alive():
            return
        print(END, file=sys.stderr, flush=True)  # a server that outlives its job would keep the pipe open
        os.dup2(self._screen.fileno(), STDERR)
        self._reader.join()
        with self._lock, suppress(OSError):
            live, self._live = self._live, None
            if live:
                live.stop()

    def _pass_on(self, pipe: TextIO) -> None:
        with pipe:
            for whole_line in pipe:
                line = whole_line.removesuffix("\n")
                if line.endswith(END):
                    return
                if self._is_muted or line.endswith(PROFILE_NOTE):
                    continue
                if self._live and line.startswith(logs.STATUS_MARK):
                    self.show_status(line.removeprefix(logs.STATUS_MARK))
                else:
                    self.show_line(line)

    def _draw(self) -> None:
        with self._lock, suppress(OSError):
            if not self._live:
                return
            from rich.progress_bar import ProgressBar
            from rich.table import Table
            from rich.text import Text

            line = Table.grid(padding=(0, 1))
            cells: list[ProgressBar | Text] = []
            if self._counts:
                done, total, time_left = self._counts
                counted = f"{done:,}/{total:,} jobs"
                if time_left:
                    counted += f", {time_left} left"
                line.add_column(width=BAR_WIDTH, no_wrap=True)
                line.add_column(no_wrap=True)
                cells += [ProgressBar(total, done, width=BAR_WIDTH), Text(counted)]
            line.add_row(*cells, Text(self._status, style="dim", no_wrap=True, overflow="ellipsis"))
            self._live.update(line)
            self._live.start()
            self._live.console.show_cursor()  # or Ctrl-Z and `kill -9` would leave the shell without one
            self._live.refresh()


def _open_text(handle: int, mode: str) -> TextIO:
    return os.fdopen(handle, mode, encoding=sys.stderr.encoding, errors="backslashreplace", newline="\n")  # type: ignore[return-value]


def _live_line(screen: TextIO) -> "Live | None":
    """Return the bar's line, which is not drawn yet, or None if the screen is no terminal that can."""
    if not screen.isatty():
        return None
    from rich.console import Console
    from rich.live import Live

    console = Console(file=screen)
    if not console.is_interactive:
        return None
    return Live(
        console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    )
