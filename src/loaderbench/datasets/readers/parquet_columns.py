"""Find a Parquet file's columns of images and labels, from their types, names and the Hub's metadata."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from loaderbench.datasets.listing import as_text
from loaderbench.datasets.pictures import SIGNATURE
from loaderbench.datasets.readers import columns
from loaderbench.datasets.readers.base import ReaderInput
from loaderbench.errors import UserError

NO_LABEL = -1  # as the Hub's test splits have it


class Columns(NamedTuple):
    image: str
    label: str | None
    classes: list[str]  # if the labels are their numbers
    notes: list[str]


def find_columns(file: Any, reading: ReaderInput) -> Columns:
    schema = file.schema_arrow
    image, features, notes = _image_column(file, reading.image_column), _features(schema), []
    if reading.label_column:
        label = schema.names[columns.named_column(schema.names, reading.label_column, "label_column")]
    elif not (label := _label_column(schema, features)):
        others = ", ".join(name for name in schema.names if name != image)
        if others:
            notes.append(f"No labels were taken from the columns {others}. {columns.label_hint()}.")
    if boxes := columns.box_column(schema.names):
        notes.append(f"The column {boxes!r} holds boxes, which are not read from Parquet.")
    return Columns(image, label, declared_classes(schema).get(label, []), notes)


def declared_classes(schema: Any) -> dict[str, list[str]]:
    """Return the classes of each column that the Hub's metadata says holds their numbers."""
    named = {column: feature.get("names") for column, feature in _features(schema).items()}
    return {column: [as_text(str(name)) for name in names] for column, names in named.items() if names}


def declared_place(label: str, classes: list[str]) -> int:
    if not (label.isdecimal() and int(label) < len(classes)):
        raise UserError(f"the label {label} is none of its {len(classes)} classes. Export it again.")
    return int(label)


def bytes_of(cell: object) -> bytes:
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    return content if isinstance(content, bytes) else b""


def _image_column(file: Any, wanted: str | None) -> str:
    header = file.schema_arrow.names
    if not (found := [name for name in header if has_bytes(file, name)]):
        raise UserError(
            f"no column has an image's bytes, only paths or other values ({', '.join(header[:10])}). "
            "Put it beside the images as metadata.parquet, or embed the images in it."
        )
    if wanted:
        return found[columns.named_column(found, wanted, "image_column")]  # type: ignore[no-any-return]
    if len(found) > 1:
        for batch in file.iter_batches(1, columns=found, use_threads=False):
            found = [name for name in found if SIGNATURE.match(bytes_of(batch[name][0].as_py()))] or found
            break
    if len(found) > 1:
        raise UserError(columns.several_images(found))
    return str(found[0])


def _label_column(schema: Any, features: dict[str, Any]) -> str | None:
    if declared := [name for name in schema.names if features.get(name, {}).get("_type") == "ClassLabel"]:
        names = declared
    else:
        names = [field.name for field in schema if not (field.type.num_fields or "binary" in str(field.type))]
    if (column := columns.first_of(names, columns.LABELS)) is not None:
        return str(names[column])
    return declared[0] if len(declared) == 1 else None


def _features(schema: Any) -> dict[str, Any]:
    with suppress(LookupError, ValueError, TypeError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {name: feature for name, feature in features.items() if isinstance(feature, dict)}
    return {}


def has_bytes(file: Any, column: str) -> bool:
    """Tell whether a column has bytes in the first row group. The Hub's type of image may hold only paths."""
    if "binary" not in str(file.schema_arrow.field(column).type):
        return False
    if not file.num_row_groups:
        return True
    group = file.metadata.row_group(0)
    for chunk in map(group.column, range(group.num_columns)):
        if chunk.path_in_schema in (column, f"{column}.bytes"):
            return not (chunk.is_stats_set and 0 < chunk.statistics.null_count == group.num_rows)
    return False
