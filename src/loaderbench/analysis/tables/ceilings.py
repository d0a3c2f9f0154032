"""Tabulate the ceilings, which are the speeds of reading alone and of decoding alone."""

import statistics
from collections import defaultdict
from typing import Any

import pandas as pd

from loaderbench.analysis.statistics.drift import SAME_YARDSTICK, YARDSTICK_INPUTS, corrected_speeds
from loaderbench.analysis.statistics.estimates import Estimate
from loaderbench.analysis.tables.machines import name_machines
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.plan.stored.results import read_ceiling

CeilingRows = dict[str, dict[str, Any]]  # a row for each repetition, by its key
COLUMNS = [
    *("ceiling", "dataset", "format", "storage", "start", "samples_per_s", "low", "high", "repetitions"),
    *("status", "reason", "provenance", "emulated", "machine", "method", "disturbed", "decoder"),
    "outdated",
]


def measured_ceilings(plan: Plan) -> CeilingRows:
    """Return a row for each measured repetition of the plan's ceilings, by its key."""
    paths = {key: plan.results.ceiling(key) for key in sorted(plan.by_ceiling)}
    stored = {key: read_ceiling(path) for key, path in paths.items() if path.exists()}
    return {key: {**ceiling, **ceiling["machine"]} for key, ceiling in stored.items()}


def correct_for_drift(ceilings: CeilingRows, measurements: pd.DataFrame) -> None:
    """Correct the ceilings' speeds for drift, to the same speed of the machine as the measurements."""
    columns = ["samples_per_s", *YARDSTICK_INPUTS, *SAME_YARDSTICK]
    speeds = corrected_speeds(pd.DataFrame(list(ceilings.values())).reindex(columns=columns), measurements)
    for ceiling, speed in zip(ceilings.values(), speeds, strict=True):
        ceiling["samples_per_s"] = speed


def ceiling_columns(host: str | None, planned: PlannedCell, ceilings: CeilingRows) -> dict[str, float]:
    """Return a cell's ceilings on one kind of host. A cell that never ran has no host, and so none."""
    columns = {}
    for kind, keys in planned.ceilings.items():
        on_host = [ceilings[key] for key in keys if key in ceilings and ceilings[key]["host"] == host]
        if speeds := [ceiling["samples_per_s"] for ceiling in on_host if ceiling["status"] == "ok"]:
            columns[f"{kind}_ceiling"] = statistics.median(speeds)
    return columns


def table(plan: Plan, measurements: pd.DataFrame) -> pd.DataFrame:
    """Return ceilings.csv, with a row for each ceiling, host and method."""
    measured = measured_ceilings(plan)
    correct_for_drift(measured, measurements)
    name_machines(list(measured.values()))
    repetitions = defaultdict(list)
    for key, ceiling in measured.items():
        repetitions[key.rpartition("-r")[0], ceiling["host"], ceiling["method"]].append(key)
    rows = []
    for keys in repetitions.values():
        kind, bounded = plan.by_ceiling[keys[0]]
        cell, row = bounded[0].cell, measured[keys[0]]
        row["outdated"] = all(planned.outdated for planned in bounded)
        row |= {"dataset": cell.dataset, "machine": row["host"]}
        row["provenance"] = plan.sources[cell.dataset].provenance
        if kind == "read":
            row.update(format=plan.adapter_of(cell).format, storage=cell.storage, start=cell.start)
            row["emulated"] = "link" if plan.config.storage[cell.storage].kind == "minio" else ""
        else:
            row["decoder"] = cell.decoder
        if speeds := [measured[key]["samples_per_s"] for key in keys if measured[key]["status"] == "ok"]:
            spread = Estimate.of(speeds)
            row |= spread._asdict() | {"samples_per_s": spread.median, "status": "ok", "reason": ""}
        rows.append(row | {"disturbed": any(measured[key].get("disturbed") for key in keys)})
    return pd.DataFrame(rows).reindex(columns=COLUMNS).astype({"repetitions": "Int64"})
