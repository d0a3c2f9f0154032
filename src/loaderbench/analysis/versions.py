"""The version columns, and which rows may be set against each other."""

import pandas as pd

from loaderbench.config.cells import AXES

# The values are those of a table that lacks the columns.
VERSIONS = {"method": 1, "adapter_version": 1, "outdated": False}
OUTDATED_NOTE = (
    "* marks an outdated cell, measured by an earlier method or adapter; "
    "--config refresh=true measures it again"
)


def outdated_mark(is_outdated: bool) -> str:
    return " *" if is_outdated else ""


def main_method(rows: pd.DataFrame) -> int:
    """Return the method that measured the most cells, and of equals the latest."""
    measured = rows[rows["status"] != "unsupported"].drop_duplicates([*AXES, *VERSIONS])
    return int((measured if len(measured) else rows)["method"].mode().iloc[-1])


def method_groups(rows: pd.DataFrame) -> pd.Series:
    """Return each row's method, but the main one for an unsupported cell, which none measured."""
    return rows["method"].mask(rows["status"] == "unsupported", main_method(rows))


def adapter_age(rows: pd.DataFrame) -> pd.Series:
    """Count, for each row, the later adapter versions that measured the same cell by the same method.

    There are some only where `auto` became a consumer that is also named, and was measured at another time.
    """
    versions = rows.groupby([*AXES, "machine", "method"], dropna=False)["adapter_version"]
    return versions.rank(method="dense", ascending=False) - 1


def with_versions_last(table: pd.DataFrame) -> pd.DataFrame:
    """Move the version columns to the end, since users' scripts may count on the others' places."""
    return table[[*table.columns.drop(list(VERSIONS)), *VERSIONS]]
