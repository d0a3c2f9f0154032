"""Represent a sample as a flat row, which any format with bytes and text can hold."""

import json
from collections.abc import Sequence
from typing import Any, TypeAlias

from ...api import Batch, Request, Sample
from ...samples import as_plain
from .loading import Item, collate_for, is_kept

Row: TypeAlias = dict[str, Any]


def row_of(sample: Sample) -> Row:
    return {"id": sample.id, "image": sample.image, "target": json.dumps(as_plain(sample.target))}


def is_kept_row(request: Request, row: Row) -> bool:
    return request.keep is None or is_kept(json.loads(row["target"]), request.keep)


def decode_row(request: Request, row: Row) -> Item:
    return *request.transform(row["image"], json.loads(row["target"])), int(row["id"])


def collate_rows(request: Request, rows: Sequence[Row]) -> Batch:
    """Decode rows into a batch, for a library that fetches a whole batch's rows at once."""
    return collate_for(request)([decode_row(request, row) for row in rows])
