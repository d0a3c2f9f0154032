"""Read Parquet files that hold images' bytes, as the Hugging Face Hub stores them."""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from loaderbench.datasets.listing import Blocks, Entry, Listing, Skipped
from loaderbench.datasets.readers import columns
from loaderbench.datasets.readers.base import Reader, summarised, without_extension
from loaderbench.datasets.readers.parquet_columns import (
    NO_LABEL,
    Columns,
    bytes_of,
    declared_place,
    find_columns,
)
from loaderbench.datasets.readers.parquet_files import EXTENSIONS, label_tables, opened
from loaderbench.datasets.splits import files_by_split
from loaderbench.errors import UserError, error_context

ROWS_AT_ONCE = 16

Numbers = NDArray[np.int64]


class RowGroup(NamedTuple):
    name: str
    number: int
    first_row: int  # in its file


class RowGroups:
    """Numbers the rows of all files in one sequence. An entry's source is such a number."""

    def __init__(self) -> None:
        self.groups, self.starts = list[RowGroup](), [0]

    def add(self, name: str, metadata: Any) -> None:
        before = self.starts[-1]
        for number in range(metadata.num_row_groups):
            self.groups.append(RowGroup(name, number, self.starts[-1] - before))
            self.starts.append(self.starts[-1] + metadata.row_group(number).num_rows)

    def place_of(self, row: int) -> int:
        return bisect.bisect_right(self.starts, row) - 1

    def name_of(self, row: int) -> str:
        place = self.place_of(row)
        group = self.groups[place]
        return f"{group.name}, row {group.first_row + row - self.starts[place] + 1}"


@dataclass(frozen=True)
class RowEntries(Sequence[Entry]):
    """Makes each entry when it is asked for, since a few GB can hold millions."""

    numbers: Numbers
    labels: Numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        return Entry(int(self.numbers[index]), int(self.labels[index]))

    def __iter__(self) -> Iterator[Entry]:
        return map(Entry, map(int, self.numbers), map(int, self.labels))


class Parquet(Reader):
    kind = "parquet"
    holds = "Parquet files with a column of images' bytes"

    @cached_property
    def splits(self) -> dict[str, list[str]]:
        # img2dataset writes a table of metadata beside each tar shard.
        others = set(map(without_extension, [*self.named("tar"), *label_tables(self)]))
        names = self.named(*EXTENSIONS)
        return files_by_split([name for name in names if without_extension(name) not in others])

    def files(self, split: str) -> list[str]:
        return self.splits[split]

    def read(self, split: str) -> Listing:
        names, groups, codes = self.splits[split], RowGroups(), list[Numbers]()
        values: dict[str, int] = {}  # each label as text, with its code
        with opened(self.tree, names[0]) as file:
            found = find_columns(file, self.reading)
        for name in names:
            with opened(self.tree, name) as file:
                groups.add(name, file.metadata)
                codes.append(_codes(file, found, values))
            if self.reading.budget.is_spent:
                break
        with error_context(self.tree.full_path(names[0])):
            classes, labels = _labels(np.concatenate(codes), values, found.classes)
        [rows], [unlabelled] = np.nonzero(labels != NO_LABEL), np.nonzero(labels == NO_LABEL)
        read_blocks = partial(self._read_blocks, groups, found.image)
        return Listing(
            classes,
            RowEntries(rows, labels[rows]),
            lambda row: next(read_blocks([Entry(row, 0)])).content or b"",
            [Skipped(groups.name_of(int(row)), "it has no label") for row in unlabelled],
            layout=f"Parquet, with the images in the column {found.image}",
            labels=f"{summarised(names)}, column {found.label}" if classes else "",
            notes=found.notes,
            share=len(codes) / len(names),
            name_of=groups.name_of,
            blocks=Blocks(groups.place_of, read_blocks),
            numbers=list(range(len(classes))) if classes and found.classes else columns.as_numbers(classes),
        )

    def _read_blocks(self, groups: RowGroups, column: str, entries: Sequence[Entry]) -> Iterator[Entry]:
        wanted: dict[int, dict[int, Entry]] = defaultdict(dict)
        for entry in entries:
            place = groups.place_of(entry.source)
            wanted[place][entry.source - groups.starts[place]] = entry
        for name, places in groupby(sorted(wanted), lambda place: groups.groups[place].name):
            with opened(self.tree, name) as file:
                for place in places:
                    yield from _with_contents(file, groups.groups[place].number, column, wanted[place])


def _codes(file: Any, found: Columns, values: dict[str, int]) -> Numbers:
    """Return a code for each row's label, and add the new labels to `values`."""
    for column in {found.image, found.label or found.image} - set(file.schema_arrow.names):
        raise UserError(f"it lacks the column {column!r} of the split's first file. Move it away.")
    if not found.label:
        return np.full(file.metadata.num_rows, NO_LABEL)
    labels = file.read([found.label], use_threads=False)[found.label]
    if labels.type.num_fields:
        raise UserError(f"its column {found.label!r} has several labels a row. Name one that has one.")
    encoded = labels.cast("string").fill_null("").combine_chunks().dictionary_encode()
    blanks = ("", str(NO_LABEL)) if found.classes else ("",)
    texts = [text.strip() for text in encoded.dictionary.to_pylist()]
    codes = [NO_LABEL if text in blanks else values.setdefault(text, len(values)) for text in texts]
    return np.array(codes, np.int64).take(encoded.indices.to_numpy())  # type: ignore[no-any-return]


def _labels(codes: Numbers, values: dict[str, int], classes: list[str]) -> tuple[list[str], Numbers]:
    """Return the classes, and each row's class."""
    if not values or list(values) == [str(NO_LABEL)]:
        return [], np.zeros_like(codes)
    if classes:
        places = {text: declared_place(text, classes) for text in values}
    else:
        classes, places = columns.classes_of(values)
    return classes, np.array([*map(places.get, values), NO_LABEL])[codes]


def _with_contents(file: Any, group: int, column: str, wanted: dict[int, Entry]) -> Iterator[Entry]:
    """Read a row group a few rows at a time, as far as the last that is wanted."""
    start, last = 0, max(wanted)
    for batch in file.iter_batches(ROWS_AT_ONCE, [group], [column], use_threads=False):
        for row in filter(wanted.__contains__, range(start, start + len(batch))):
            yield wanted[row]._replace(content=bytes_of(batch[column][row - start].as_py()))
        if (start := start + len(batch)) > last:
            return
