"""Recognise a table with a column of 0 and 1 for each class, as Roboflow and ISIC write them."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice

from loaderbench.datasets.readers import columns
from loaderbench.datasets.readers.table_files import FIRST_ROWS, Table, TableRow, Undecided

FLAGS = {"1": True, "true": True, "0": False, "false": False, "": False}
# Of a column's cells, so many must be flags. Of the rows, so many must have a single 1, or these are tags.
LEAST_SHARE = 0.75
# These stand in place of a label. No table holds a NUL.
SEVERAL_ONES, NO_FLAG = "\0several", "\0no flag"
REASONS = {
    "": "it has no label",
    SEVERAL_ONES: "it has several labels",
    NO_FLAG: "a class's column holds neither 0 nor 1",
}


def class_columns(table: Table) -> list[int]:
    """Return the columns that are each a class, or none if the table has its labels otherwise."""
    header = table.header
    named = [column for column, name in enumerate(header) if name and column != table.image_column]
    if not (table.has_header and len(named) > 1 and _flags_among(named, islice(table.rows(), FIRST_ROWS))):
        return []
    flags, label = _flags_among(named, table.rows()), columns.first_of(header, columns.LABELS)
    # Among several such columns, one called `target` may be a class like the others.
    if len(flags) < 2 or (label is not None and (label not in flags or len(flags) == 2)):
        return []
    are_single = [class_in(row, header, flags) not in REASONS for row in table.rows()]
    if sum(are_single) >= (LEAST_SHARE if label is None else 1) * len(are_single):
        return flags
    others = columns.could_be_labels(header, [table.image_column])
    if len(others) > 1 and set(others) <= set(flags):
        names = ", ".join(header[column] for column in flags[:10])
        raise Undecided(
            f"only {sum(are_single):,} of {len(are_single):,} rows have a single 1 in the columns {names}, "
            "where an image takes one label"
        )
    return []


def class_in(row: TableRow, header: list[str], flags: list[int]) -> str:
    """Return the heading of the row's single 1, or else a key of `REASONS`."""
    values = [_as_flag(row.cells[column]) for column in flags]
    if None in values:
        return NO_FLAG
    ones = [header[column] for column, value in zip(flags, values, strict=True) if value]
    return SEVERAL_ONES if len(ones) > 1 else "".join(ones)


@lru_cache(1024)
def _as_flag(cell: str) -> bool | None:
    return FLAGS.get((columns.plain_label(cell) or cell).lower())


def _flags_among(candidates: list[int], rows: Iterable[TableRow]) -> list[int]:
    filled, flags = Counter[int](), Counter[int]()
    for _, cells in rows:
        used = [column for column in candidates if cells[column]]
        filled.update(used)
        flags.update(column for column in used if _as_flag(cells[column]) is not None)
    return [one for one in candidates if flags[one] >= LEAST_SHARE * max(1, filled[one])]
