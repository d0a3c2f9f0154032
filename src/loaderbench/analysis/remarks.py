"""Word the remarks on a cell: shortcuts that are allowed, but that a reader of its speed should know of."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from loaderbench.config.datasets import Dataset
from loaderbench.records import Record

MARK = "†"
FIXED_PARTS = "each rank keeps its part of the data in every epoch"
LONG_SETUP = "its set-up, which the speed leaves out, takes over half as long as an epoch"
SHORTEST_NOTABLE_SETUP_S = 0.25


def remarks_on(record: Record, statistics: dict[str, Any]) -> str:
    epoch_s = record["checks"]["epoch_samples"] / statistics["samples_per_s"]
    has_long_setup = statistics["setup_s"] > max(epoch_s / 2, SHORTEST_NOTABLE_SETUP_S)
    holds = {FIXED_PARTS: record["checks"]["fixed_parts"], LONG_SETUP: has_long_setup}
    return joined([*(remark for remark in holds if holds[remark]), record["checks"].get("remark")])


def unchecked_by_transform(rows: pd.DataFrame, datasets: Mapping[str, Dataset]) -> pd.Series:
    """Return what the user's own transform kept the checks from judging in each row, or NaN if nothing."""
    by_dataset = {name: one.workload.unchecked_by_transform for name, one in datasets.items() if one.function}
    return rows["dataset"].map(by_dataset).where(rows["checked"].notna())


def joined(remarks: Iterable[object]) -> str:
    """Join the distinct remarks of several rows, some of which may be empty or missing."""
    parts = (part for text in remarks if isinstance(text, str) for part in text.split("; "))
    return "; ".join(dict.fromkeys(filter(None, parts)))


def by_remark(libraries: Iterable[str], remarks: Iterable[object]) -> list[str]:
    """Return a sentence for each remark, with the libraries that it is made of."""
    named: dict[str, dict[str, None]] = {}
    for library, text in zip(libraries, remarks, strict=True):
        for remark in filter(None, joined([text]).split("; ")):
            named.setdefault(remark, {})[library] = None
    return [f"{', '.join(names)}: {remark}" for remark, names in named.items()]
