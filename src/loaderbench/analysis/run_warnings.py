"""Warn of measurements that may mislead, each time with the worst value and the next step."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from loaderbench.analysis.remarks import unchecked_by_transform
from loaderbench.analysis.statistics.drift import CORRECTED_SPEED
from loaderbench.analysis.tables.rivals import is_raced
from loaderbench.analysis.tables.versions import VERSIONS
from loaderbench.config.cells import AXES, describe_cell
from loaderbench.config.datasets import Dataset
from loaderbench.hints import either, setting

LARGEST_VARIATION = 0.10
MOST_OTHER_CORES = 0.25
SHORTEST_TIMED_S = 1.0


def run_warnings(measurements: pd.DataFrame, datasets: Mapping[str, Dataset], where: str = "") -> list[str]:
    """Return the warnings. Each names its worst cell, unless `where` gives other words for the rows."""
    rows = measurements[(measurements["status"] == "ok") & is_raced(measurements)]
    by_cell = rows.groupby([*AXES, "machine", *VERSIONS], dropna=False)[CORRECTED_SPEED]
    rows = rows.assign(
        variation=by_cell.transform("std") / by_cell.transform("mean"),
        all_timed_s=rows["timed_s"] * rows["passes"].astype(float),
        processes=rows["workers"] * rows["ranks"],
        unjudged=unchecked_by_transform(rows, datasets),
    )
    warnings = []
    machines = rows["machine"].dropna().unique()
    if len(machines) > 1:
        warnings.append(
            f"the records come from {len(machines)} kinds of machine ({'; '.join(machines)}), which are "
            f"kept apart. To compare all cells, measure them on one, under another {setting('name')}."
        )

    def warn(affected: Any, severity: Any, text: Callable[[Any], str], advice: str) -> None:
        """Warn if any rows are affected, and describe the one of the highest severity."""
        chosen = rows[affected.fillna(False).astype(bool)]
        if len(chosen):
            row = chosen.loc[severity[chosen.index].astype(float).idxmax()]
            others = len(chosen.drop_duplicates(list(AXES))) - 1
            more = {0: "", 1: " and 1 more cell"}.get(others, f" and {others} more cells")
            cells = where or f"({describe_cell(row.to_dict())}){more}"
            warnings.append(f"{text(row)} in {cells}. {advice}")

    warn(
        rows["variation"] > LARGEST_VARIATION,
        rows["variation"],
        lambda row: f"repetitions vary by {row['variation']:.0%}",
        f"Raise {either('`repetitions` or `epochs`', '--minutes')}, or use a quieter machine.",
    )
    warn(
        # The kernel counts in ticks, so a short pass shows load that is only rounding.
        (rows["other_cores"] > MOST_OTHER_CORES) & (rows["other_cores"] * rows["all_timed_s"] > 0.1),
        rows["other_cores"],
        lambda row: f"other load on the machine took {row['other_cores']:.1f} cores",
        f"Stop it, or leave a crowded virtual machine; then run again under another {setting('name')}.",
    )
    warn(
        rows["disturbed"].eq(True),
        rows["disturbed_passes"],
        lambda row: "every pass was disturbed, so the interval is wide,",
        "passes.csv has the cause. To measure again, "
        + either("add --forcerun measure.", "run it under another --name."),
    )
    warn(
        rows["processes"] > rows["cores"],
        rows["processes"],
        lambda row: f"more workers than cores, {row['processes']} on {row['cores']},",
        f"They compete for the CPU: lower {either('`workers` or `ranks`', '--ranks')}, or use more cores.",
    )
    warn(
        rows["idle_workers"] > 0,
        rows["idle_workers"],
        lambda row: f"{row['idle_workers']} of {row['workers']} workers stayed idle",
        either("Use more samples, smaller shards or fewer workers.", "Raise --minutes, or give more images."),
    )
    warn(
        rows["all_timed_s"] < SHORTEST_TIMED_S,
        -rows["all_timed_s"],
        lambda row: f"the timing was too short to mean much, {row['all_timed_s']:.2f} s,",
        either("Use more samples, or raise `epochs`.", "Raise --minutes, or give more images."),
    )
    warn(
        rows["evicted"].eq(False),
        rows["repetition"],
        lambda row: "the data stayed in the page cache at a cold start",
        "Keep it on a disk, not on tmpfs.",
    )
    warn(
        rows["unjudged"].notna(),
        rows["repetition"],
        lambda row: f"under your own transform the {row['unjudged']} could not be checked",
        "The ids, labels and order were.",
    )
    return warnings
