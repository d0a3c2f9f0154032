"""Write the tables as CSV, and read them back."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from loaderbench.errors import UserError
from loaderbench.files import atomic_path

# A spreadsheet would run such text, so it gets one more quote.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
# The columns that may look like numbers, as the data set `010` or the version `1.10` does.
TEXT_COLUMNS = (
    *("dataset", "library", "storage", "consumer", "version", "reason", "format", "libraries", "filter"),
    *("opening_s", "experiments", "measured", "note", "machine", "cpu", "gpu", "emulated", "unchecked"),
    *("against", "yardstick", "fault", "evidence", "paper", "ours", "decoder", "against_decoder", "remarks"),
)
NEVER_MISSING = ("reason", "emulated", "machine", "measured", "note")
# Scripts may count on a column's place, so these stand last in any table. A new column joins their end.
LAST_COLUMNS = (
    *("tuning", "decoder", "store_size", "resume", "resume_s", "store_format", "task", "fault"),
    "against_decoder",
)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    def as_text(value: Any) -> str:
        if pd.isna(value):
            return ""
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, float):
            return f"{value:.10g}"
        return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else str(value)

    last = [name for name in LAST_COLUMNS if name in frame]
    frame = frame[[*frame.columns.drop(last), *last]]
    with atomic_path(path) as partial:
        frame.astype(object).map(as_text).to_csv(partial, index=False)


def read_csv(path: Path, required: Collection[str] = ()) -> pd.DataFrame:
    types = dict.fromkeys(TEXT_COLUMNS, object)
    try:
        frame = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
        if missing := [column for column in required if column not in frame]:
            raise ValueError(f"it lacks the column {missing[0]}")
    except ValueError as error:
        raise UserError(f"{path} is not as loaderbench wrote it: {error}. Copy it again.") from None

    def unquoted(value: Any) -> Any:
        return value.removeprefix("'") if isinstance(value, str) and FORMULA.match(value) else value

    for column in frame.columns.intersection(TEXT_COLUMNS):
        frame[column] = frame[column].map(unquoted).astype(object)
    return frame.fillna({column: "" for column in NEVER_MISSING if column in frame})
