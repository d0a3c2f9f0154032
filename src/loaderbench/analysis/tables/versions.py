"""Label outdated cells, and keep the rows of different versions apart."""

import pandas as pd

from loaderbench.config.cells import AXES

VERSIONS = ["method", "adapter_version", "outdated"]
OUTDATED_NOTE = (
    "* marks an outdated cell, measured by an earlier method, adapter or lock; "
    "--config refresh=true measures it again"
)


def outdated_mark(is_outdated: bool) -> str:
    return " *" if is_outdated else ""


def main_method(rows: pd.DataFrame) -> int:
    """Return the method that measured the most cells, or the latest one in a tie."""
    cells = rows[[*AXES, *VERSIONS, "status"]]
    measured = cells[cells["status"] != "unsupported"].drop_duplicates([*AXES, *VERSIONS])
    return int((measured if len(measured) else cells)["method"].mode().iloc[-1])


def effective_methods(rows: pd.DataFrame) -> pd.Series:
    """Return each row's method, counting an unsupported cell, which never ran, under the main one."""
    is_unsupported = rows["status"] == "unsupported"
    return rows["method"].mask(is_unsupported, main_method(rows)) if is_unsupported.any() else rows["method"]


def is_superseded(rows: pd.DataFrame) -> pd.Series:
    """Return whether a later adapter version measured each row's cell too, by the same method."""
    # That happens where `auto` became a consumer that is also named, and was measured at another time.
    versions = rows.groupby([*AXES, "machine", "method"], dropna=False)["adapter_version"]
    return rows["adapter_version"] < versions.transform("max")
