"""Say on a cell's own row what its speed alone would hide."""

from typing import Any

import pandas as pd

from loaderbench.analysis.tables.summary import CELL_KEYS

Cell = dict[str, Any]

WEAKEST_FULL_SHUFFLE = 0.5
LEAST_UNCACHED_SHARE = 0.75  # of the bytes that a cell's samples take in the copy


def with_row_facts(cells: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Add to a summary the medians of the measurements that only the page shows."""
    columns = ["shuffle_score", "resume_s", "fetched_share"]
    rows = rows[rows["status"] == "ok"]
    kept_share = rows["epoch_samples"].astype(float) / rows["dataset_samples"].astype(float)
    rows = rows.assign(fetched_share=rows["share_of_stored_bytes"].astype(float) / kept_share)
    groups = rows.astype(dict.fromkeys(columns, float)).groupby(CELL_KEYS, dropna=False)
    medians = groups[[*columns, "dataset_samples"]].median().reset_index()
    facts = cells[CELL_KEYS].merge(medians, "left", CELL_KEYS).drop(columns=CELL_KEYS)
    return cells.join(facts.set_axis(cells.index).where(cells["status"] == "ok", axis=0))


def cautions(cell: Cell) -> list[str]:
    """List the ways in which a cell's speed is easier to reach than its rivals'."""
    found = []
    if cell["bytes_fetched"] == 0:
        found.append("cached")
    elif cell["fetched_share"] < LEAST_UNCACHED_SHARE:
        found.append("partly cached")
    if cell["shuffle_score"] < WEAKEST_FULL_SHUFFLE:
        found.append("weak shuffle")
    return found
