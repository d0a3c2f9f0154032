"""Tables and amounts as the host prints them."""

import io
from collections.abc import Collection, Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

# No line is wrapped or cut, so that a table can be searched and pasted.
UNLIMITED_WIDTH = 100_000


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, numeric: Collection[int] = ()) -> str:
    """Align text in columns, of which those numbered in `numeric` stand to the right."""
    columns = (
        Column(Text(title), justify="right" if number in numeric else "left")
        for number, title in enumerate(header)
    )
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))  # as Text, a user's "[red]" is no markup
    Console(file=(text := io.StringIO()), width=UNLIMITED_WIDTH, color_system=None).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def format_bytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
