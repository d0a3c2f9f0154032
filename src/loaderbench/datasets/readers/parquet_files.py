"""Open a Parquet file, and read one that only labels the images beside it."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from loaderbench.datasets.readers.base import Reader, stem_of
from loaderbench.datasets.readers.parquet_columns import NO_LABEL, declared_classes, declared_place, has_bytes
from loaderbench.datasets.trees import LFS_POINTER, LFS_REASON, Tree
from loaderbench.errors import UserError, error_context

EXTENSIONS = ("parquet", "pq")
BUFFER_BYTES = 1 << 20


@contextmanager
def opened(tree: Tree, name: str) -> Iterator[Any]:
    import pyarrow.parquet  # it takes 0.2 s and 50 MB

    with error_context(tree.full_path(name)):
        try:
            with tree.open(name) as file:
                yield pyarrow.parquet.ParquetFile(file, buffer_size=BUFFER_BYTES, pre_buffer=False)
        except (pyarrow.ArrowException, OSError) as error:
            if tree.read(name, len(LFS_POINTER)) == LFS_POINTER:
                raise UserError(f"{LFS_REASON}.") from None
            cause = str(error).rstrip(". \n")
            raise UserError(f"it is damaged or cut short ({cause}). Copy or download it again.") from None


def holds_only_text(tree: Tree, name: str) -> bool:
    """Tell whether a file has no images, and either a column `text` or none that may name image files."""
    try:
        with opened(tree, name) as file:
            columns = file.schema_arrow.names
            if any(has_bytes(file, column) for column in columns):
                return False
    except UserError:  # the reader that gets it says why
        return False
    return "text" in columns or not any(re.search("im(a)?g|file|path", column.lower()) for column in columns)


def label_tables(reader: Reader) -> list[str]:
    """Return the files, other than numbered shards, that lie beside images and hold none."""

    def is_table(name: str) -> bool:
        try:
            with opened(reader.tree, name) as file:
                return not any(has_bytes(file, column) for column in file.schema_arrow.names)
        except UserError:  # the reader that gets it says why
            return stem_of(name) == "metadata"

    names = [name for name in reader.named(*EXTENSIONS) if not re.search(r"\d", stem_of(name))]
    return list(filter(is_table, names)) if names and reader.reading.image_names else []


def as_json_lines(tree: Tree, name: str) -> tuple[str, dict[str, list[str]]]:
    """Return a table with a line for each row, and the classes of each column that numbers its own."""
    with opened(tree, name) as file:
        declared, lines = declared_classes(file.schema_arrow), []
        for row in (row for batch in file.iter_batches(use_threads=False) for row in batch.to_pylist()):
            row |= {column: _class_of(row.get(column), classes) for column, classes in declared.items()}
            lines.append(json.dumps(row, default=str))
    return "\n".join(lines), declared


def _class_of(label: Any, classes: list[str]) -> str | None:
    return None if label in (None, NO_LABEL) else classes[declared_place(str(label), classes)]
