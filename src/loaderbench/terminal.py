"""Format tables, progress and amounts for the terminal. Jobs must start fast, so rich is imported late."""

import io
import logging
import math
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from loaderbench import logs

logger = logging.getLogger(__name__)

# No line is wrapped or cut, so that a table can be searched and pasted.
UNLIMITED_WIDTH = 100_000
STATUS_INTERVAL_S = 0.5


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, numeric: Collection[int] = ()) -> str:
    """Align text in columns, of which those numbered in `numeric` stand to the right."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (
        Column(Text(title), justify="right" if number in numeric else "left")
        for number, title in enumerate(header)
    )
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(logs.printable(cell)) for cell in row))  # as Text, a user's "[red]" is no markup
    text = io.StringIO()
    Console(file=text, width=UNLIMITED_WIDTH, color_system=None).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


@contextmanager
def byte_progress(title: str, total: int | None, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts bytes for a bar on the terminal, and log the sum if the block succeeds."""
    from rich import progress as bars
    from rich.console import Console

    label = bars.TextColumn("{task.description}", markup=False)
    columns = label, bars.BarColumn(), bars.DownloadColumn(), bars.TimeRemainingColumn()
    console, is_hidden = Console(stderr=True), not sys.stderr.isatty()
    bar = bars.Progress(*columns, console=console, disable=is_hidden, transient=True, redirect_stdout=False)
    task = bar.add_task(title, total=total, completed=done)
    status_due = 0.0 if logs.is_below_bar() else math.inf

    def advance(count: int) -> None:
        nonlocal status_due
        bar.advance(task, count)
        if time.monotonic() >= status_due:
            status_due = time.monotonic() + STATUS_INTERVAL_S
            whole = f" of {format_bytes(total)}" if total else ""
            logs.show_beside_bar(f"{title}: {format_bytes(bar.tasks[0].completed)}{whole}")

    bar.start()
    try:
        yield advance
    finally:
        with suppress(OSError):  # the terminal may close overnight
            bar.stop()
    if count := bar.tasks[0].completed:
        logger.info(f"{title}: 100% of {format_bytes(count)}", extra=logs.ROUTINE)


def as_sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."


def format_count(count: int, noun: str) -> str:
    """Return a count with its noun, such as `1 cell` or `1,200 cells`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_bytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def time_left(ends: Sequence[float], left: int) -> str:
    """Estimate how long so many more jobs take, from the times at which the earlier ones ended."""
    if not left or len(ends) < 2:
        return ""
    return f"about {format_duration(left * (ends[-1] - ends[0]) / (len(ends) - 1))}"
