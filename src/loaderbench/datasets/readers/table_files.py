"""Parse a CSV, TSV or JSONL file, and find its header and its column of images from what it holds."""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from loaderbench.datasets.pictures import EXTENSIONS
from loaderbench.datasets.readers import columns
from loaderbench.datasets.trees import extension_of

JSON_LINES = "json"  # in place of a delimiter
DELIMITERS = ("\t", ",", ";", "|", " ")
NAMES_FILES = re.compile("image|img|file|photo|picture|path", re.IGNORECASE)  # more surely than a bare `id`
FIRST_ROWS, MOST_ROWS_SEARCHED, ENOUGH_HITS = 50, 50_000, 200


class BadTable(Exception):
    """A table cannot be read. The arguments are the cause, with its line, and perhaps the next step."""


class Undecided(Exception):
    """It is not clear which column holds the labels. The message says why."""


class TableRow(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    text: str
    delimiter: str
    header: list[str]  # numbers from 1, if the file has none
    header_line: int  # the last line above the rows
    image_column: int | None  # None if no column names the images
    has_header: bool = True

    def rows(self) -> Iterator[TableRow]:
        """Yield the rows below the header, each with a cell for each column."""
        width = len(self.header)
        for line, cells in _rows(self.text, self.delimiter):
            if line > self.header_line and not (self.has_header and cells == self.header):
                if any(cells[width:]):
                    hint = f"Put a value that holds {self.delimiter!r} in quotes"
                    raise BadTable(f"line {line} has {len(cells)} values for {width} columns", hint)
                yield TableRow(line, cells + [""] * (width - len(cells)))


def parse(text: str, is_json: bool, images: Container[str], image_column: str | None = None) -> Table:
    delimiter = JSON_LINES if is_json else max(DELIMITERS, key=lambda one: _fit(text, one, images))
    first = list(islice(_rows(text, delimiter), FIRST_ROWS))
    hits = _hits(islice(_rows(text, delimiter), MOST_ROWS_SEARCHED), images)
    header = first[0] if is_json and first else _header(first, hits, images)
    if not header:
        start = next((row for row in first if any(cell in images for cell in row.cells)), TableRow(1, []))
        width = max((len(row.cells) for row in first if row.line >= start.line), default=0)
        column = max(hits, key=lambda column: (hits[column], -column), default=None)
        titles = [row.line for row in first if row.line < start.line and sum(map(bool, row.cells)) < 2]
        return Table(
            text, delimiter, [str(n + 1) for n in range(width)], max(titles, default=0), column, False
        )
    names = header.cells
    if image_column:
        column = columns.named_column(names, image_column, "image_column")
        return Table(text, delimiter, names, header.line, column)
    # Row numbers and classes' numbers may happen to be the stems of images too.
    rows = [row.cells for row in first if row.line > header.line]
    fitting = [
        (
            any(extension_of(cells[column]) in EXTENSIONS for cells in rows if column < len(cells)),
            bool(NAMES_FILES.search(names[column])),
            count,
            -column,
        )
        for column, count in hits.items()
        if column < len(names) and (columns.is_image_column(names[column]) or not _are_numbers(rows, column))
    ]
    return Table(text, delimiter, names, header.line, -max(fitting)[-1] if fitting else None)


def _rows(text: str, delimiter: str) -> Iterator[TableRow]:
    """Yield the rows that are not empty."""
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")  # a quarter of StringIO's memory
    if delimiter == JSON_LINES:
        yield from _json_rows(lines)
        return
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield TableRow(start, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        raise BadTable(f"line {start} has a quote that is not closed, or is misplaced ({error})") from None


def _json_rows(lines: Iterator[str]) -> Iterator[TableRow]:
    """Yield the first lines' keys as a header, and then each line's values."""
    records = (_json_record(line, number) for number, line in enumerate(lines, 1) if line.strip())
    first = list(islice(records, FIRST_ROWS))
    has_twins = any(len(set(map(str.casefold, record))) < len(record) for _, record in first)
    fold = str if has_twins else str.casefold
    keys = {fold(key): key for _, record in reversed(first) for key in record}
    yield TableRow(0, list(keys.values()))
    for part in (first, records):
        for number, record in part:
            values = {fold(key): value for key, value in record.items()}
            yield TableRow(number, [_as_cell(values.get(key)) for key in keys])


def _json_record(line: str, number: int) -> tuple[int, dict[str, Any]]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise BadTable(f"line {number} is no JSON ({getattr(error, 'msg', error)})") from None
    if not isinstance(record, dict):
        raise BadTable(f"line {number} is no JSON object")
    return number, record


def _as_cell(value: object) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value)


def _fit(text: str, delimiter: str, images: Container[str]) -> tuple[int, int]:
    """Rate a delimiter by the first rows in which it sets an image apart, and then by how evenly it cuts."""
    rows: list[list[str]] = []
    with suppress(BadTable):  # the right delimiter meets it again, and reports it
        rows.extend(row.cells for row in islice(_rows(text[: 1 << 18], delimiter), FIRST_ROWS))
    cut = [cells for cells in rows if len(cells) > 1]
    evenness = max(Counter(map(len, cut)).values(), default=0) - len(rows) * (delimiter == " ")
    return sum(any(cell in images for cell in cells) for cells in cut), evenness


def _hits(rows: Iterator[TableRow], images: Container[str]) -> dict[int, int]:
    """Count the different images that each column names."""
    found = defaultdict(set)
    for _, cells in rows:
        for column, cell in enumerate(cells):
            if cell and cell in images:
                found[column].add(cell)
        if any(len(names) >= ENOUGH_HITS for names in found.values()):
            break
    return {column: len(names) for column, names in found.items()}


def _header(first: list[TableRow], hits: dict[int, int], images: Container[str]) -> TableRow | None:
    """Return the row that names the columns. A title may stand above it, and rows of missing images below."""
    column = max(hits, key=hits.__getitem__, default=0)
    above = []
    for row in first:
        if any(cell in images or extension_of(cell) in EXTENSIONS for cell in row.cells[column : column + 1]):
            break
        if sum(map(bool, row.cells)) > 1:
            above.append(row)
    for count in (2, 1):
        for row in above:
            known = (
                columns.is_image_column(cell) or columns.plain(cell) in columns.LABELS for cell in row.cells
            )
            if sum(known) >= count:
                return row
    values = Counter(cell for row in first for cell in set(row.cells))
    unlike_data = [row for row in above if all(values[cell] == 1 for cell in row.cells if cell)]
    return max(unlike_data, key=lambda row: sum(map(bool, row.cells)), default=None)


def _are_numbers(rows: list[list[str]], column: int) -> bool:
    return all(re.fullmatch(r"\d*", cells[column]) for cells in rows if column < len(cells))
