"""Build guarantees.csv, and sum its outcomes up for each library."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import pandas as pd

from loaderbench.analysis.tables.csv_files import read_csv
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.plan.stored.results import read_record
from loaderbench.records import GuaranteeCosts, Record
from loaderbench.terminal import as_sentence, text_table
from loaderbench.workload import GUARANTEES

FILE = "guarantees.csv"
# That is an H100 at 40% of its peak, training a model of a billion parameters at 6 FLOP for each.
GPU_TOKENS_PER_S = 66_000
SETTINGS = ["dataset", "storage", "batch_size", "workers", "ranks"]
COSTS = list(GuaranteeCosts.__annotations__)
COLUMNS = [
    *("library", "dataset", "guarantee", "outcome", "evidence", *SETTINGS[1:], *COSTS, "times_gpu_need"),
    *("version", "provenance", "emulated", "outdated", "experiments"),
]
WORST_FIRST = ("fails", "holds", "refuses", "unsupported")


class Standing(NamedTuple):
    """Sums up one guarantee of one library, over the settings in which it was asked for."""

    outcome: str  # the worst; empty if there is none
    rows: list[dict[str, Any]]

    @property
    def extent(self) -> str:
        """Say in which settings it has that outcome, unless in all. Only a tried one can fail."""
        counts = Counter(row["outcome"] for row in self.rows)
        if self.outcome == "holds":
            return "where supported" if len(counts) > 1 else ""
        tried = counts.total() - counts["unsupported"]
        return f"in {counts['fails']} of {tried}" if 0 < counts["fails"] < tried else ""

    def __str__(self) -> str:
        return f"{self.outcome} {self.extent}".strip()


def table(plan: Plan, cells: list[PlannedCell] | None = None) -> pd.DataFrame:
    """Return a row for each guarantee of each cell. One that could not be tried at all has none."""
    rows = [row for planned in (plan.cells if cells is None else cells) for row in _rows_of(plan, planned)]
    frame = pd.DataFrame(rows).reindex(columns=COLUMNS).astype(dict.fromkeys(COSTS, float))
    return frame.assign(times_gpu_need=frame["tokens_per_s"] / GPU_TOKENS_PER_S)


def read_table(folder: Path) -> pd.DataFrame:
    return read_csv(folder / FILE, COLUMNS) if (folder / FILE).exists() else pd.DataFrame(columns=COLUMNS)


def _rows_of(plan: Plan, planned: PlannedCell) -> Iterator[dict[str, Any]]:
    cell, dataset = planned.cell, plan.config.datasets[planned.cell.dataset]
    if not (asked := dataset.workload.guarantees_under(dataset.conditions)):
        return
    records = [read_record(path) for path in map(plan.results.record, planned.records) if path.exists()]
    shared = (
        cell.model_dump()
        | _costs(records)
        | {
            "version": next(
                (record["versions"]["library"] for record in records if record.get("versions")), None
            ),
            "provenance": plan.sources[cell.dataset].provenance,
            "emulated": "link" if plan.config.storage[cell.storage].kind == "minio" else "",
            "outdated": planned.outdated,
            "experiments": " ".join(planned.experiments),
        }
    )
    for name in asked:
        if reason := planned.unsupported:
            yield shared | {"guarantee": name, "outcome": "unsupported", "evidence": as_sentence(reason)}
        verdicts = [
            one for record in records for one in record.get("guarantees", ()) if one["guarantee"] == name
        ]
        if verdicts:  # one failure among the repetitions is enough
            yield shared | min(verdicts, key=lambda verdict: WORST_FIRST.index(verdict["outcome"]))


def _costs(records: list[Record]) -> dict[str, float]:
    measured: list[dict[str, Any]] = [dict(record.get("guarantee_costs", {})) for record in records]
    values = {name: [one[name] for one in measured if one.get(name) is not None] for name in COSTS}
    return {name: median(own) for name, own in values.items() if own}


def standings(rows: pd.DataFrame) -> dict[str, dict[str, Standing]]:
    """Return each library's standing on each guarantee that any was asked for."""
    names = [name for name in GUARANTEES if name in set(rows["guarantee"])]
    found: dict[str, dict[str, Standing]] = {}
    for library, own in rows.groupby("library", sort=False):
        for name in names:
            members = own[own["guarantee"] == name].to_dict("records")
            worst = min((row["outcome"] for row in members), key=WORST_FIRST.index, default="")
            found.setdefault(str(library), {})[name] = Standing(worst, members)
    return found


def keepers(rows: pd.DataFrame, needs: Collection[str]) -> list[str]:
    """Return the libraries of which every one of these guarantees holds, in all of the rows."""
    needed = rows[rows["guarantee"].isin(needs)]
    return [
        str(library)
        for library, own in needed.groupby("library", sort=False)
        if set(own["outcome"]) == {"holds"} and set(own["guarantee"]) == set(needed["guarantee"])
    ]


def as_text(rows: pd.DataFrame) -> str:
    by_library = standings(rows)
    header = ["library", *next(iter(by_library.values()))]
    return text_table(header, [[library, *map(str, own.values())] for library, own in by_library.items()])
