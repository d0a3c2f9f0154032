"""Tabulate the ceilings, which are the speeds of reading alone and of decoding alone."""

import statistics
from collections import defaultdict
from typing import Any

import pandas as pd

from loaderbench.analysis.machines import name_machines
from loaderbench.analysis.spread import Spread
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.records import read_ceiling

COLUMNS = [
    *("ceiling", "dataset", "format", "storage", "start", "samples_per_s", "low", "high", "repetitions"),
    *("status", "reason", "provenance", "emulated", "machine", "method"),
]


def measured_ceilings(plan: Plan, cells: list[PlannedCell]) -> dict[str, dict[str, Any]]:
    """Return a row for each measured repetition of the cells' ceilings, by its key."""
    keys = {key for planned in cells for repetitions in planned.ceilings.values() for key in repetitions}
    paths = {key: plan.results.ceiling(key) for key in sorted(keys)}
    stored = {key: read_ceiling(path) for key, path in paths.items() if path.exists()}
    return {key: {"method": 1, **ceiling, **ceiling["machine"]} for key, ceiling in stored.items()}


def ceiling_columns(
    row: dict[str, Any], planned: PlannedCell, ceilings: dict[str, dict[str, Any]]
) -> dict[str, float]:
    """Return a measurement's ceilings on its kind of host, and its share of the lower one."""
    columns = {}
    for kind, keys in planned.ceilings.items():
        on_host = [ceilings[key] for key in keys if key in ceilings and ceilings[key]["host"] == row["host"]]
        if speeds := [ceiling["samples_per_s"] for ceiling in on_host if ceiling["status"] == "ok"]:
            columns[f"{kind}_ceiling"] = statistics.median(speeds)
    if len(columns) == 2 and "samples_per_s" in row:
        columns["share_of_ceiling"] = row["samples_per_s"] / min(columns.values())
    return columns


def table(plan: Plan) -> pd.DataFrame:
    """Return ceilings.csv, with a row for each ceiling, host and method."""
    measured = measured_ceilings(plan, plan.cells)
    name_machines(list(measured.values()))
    repetitions = defaultdict(list)
    for key, ceiling in measured.items():
        repetitions[key.rpartition("-r")[0], ceiling["host"], ceiling["method"]].append(key)
    rows = []
    for keys in repetitions.values():
        kind, [planned, *_] = plan.by_ceiling[keys[0]]
        cell, row = planned.cell, measured[keys[0]]
        row |= {"dataset": cell.dataset, "machine": row["host"]}
        row["provenance"] = plan.sources[cell.dataset].provenance
        if kind == "read":
            row.update(format=plan.adapters[cell.library].format, storage=cell.storage, start=cell.start)
            row["emulated"] = "link" if plan.config.storage[cell.storage].kind == "minio" else ""
        if speeds := [measured[key]["samples_per_s"] for key in keys if measured[key]["status"] == "ok"]:
            spread = Spread.of(speeds)
            row |= spread._asdict() | {"samples_per_s": spread.median, "status": "ok", "reason": ""}
        rows.append(row)
    return pd.DataFrame(rows).reindex(columns=COLUMNS).astype({"repetitions": "Int64"})
