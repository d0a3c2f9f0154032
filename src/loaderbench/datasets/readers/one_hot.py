"""Recognise a table with a column of 0 and 1 for each class, as Roboflow and ISIC write them."""

from collections.abc import Iterable, Sequence
from itertools import islice

from loaderbench.datasets.readers import columns
from loaderbench.datasets.readers.table_files import FIRST_ROWS, Row, Table, Undecided

ONES = {"1", "1.0", "true"}
FLAGS = {*ONES, "0", "0.0", "false", ""}
SINGLE_SHARE = 0.75  # of the rows. With fewer, the columns are attributes or tags


def class_columns(table: Table) -> list[int]:
    """Return the columns that are each a class, or none if the table has its labels otherwise."""
    header = table.header
    named = [column for column, name in enumerate(header) if name and column != table.image_column]
    if not table.has_header or len(_flags_among(named, islice(table.rows(), FIRST_ROWS))) < 2:
        return []
    flags = _flags_among(named, table.rows())
    label = columns.first_of(header, columns.LABELS)
    # Among several such columns, one called `target` may be a class like the others.
    if len(flags) < 2 or (label is not None and (label not in flags or len(flags) == 2)):
        return []
    are_single = [len(set_among(flags, row.cells)) == 1 for row in table.rows()]
    if sum(are_single) >= (SINGLE_SHARE if label is None else 1) * len(are_single):
        return flags
    if len(others := columns.could_be_labels(header, [table.image_column])) > 1 and {*others} <= {*flags}:
        names = ", ".join(header[column] for column in flags[:10])
        raise Undecided(
            f"only {sum(are_single):,} of {len(are_single):,} rows have a single 1 in the columns {names}, "
            "where an image takes one label"
        )
    return []


def set_among(flags: Sequence[int], cells: Sequence[str]) -> list[int]:
    return [column for column in flags if cells[column].lower() in ONES]


def _flags_among(candidates: list[int], rows: Iterable[Row]) -> list[int]:
    filled = set[int]()
    for _, cells in rows:
        candidates = [column for column in candidates if cells[column].lower() in FLAGS]
        filled.update(column for column in candidates if cells[column])
    return [column for column in candidates if column in filled]
