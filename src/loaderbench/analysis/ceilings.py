"""What no loader can beat, beside what each one reached."""

import statistics
from collections import defaultdict
from typing import Any

import pandas as pd

from loaderbench.analysis.machines import name_machines
from loaderbench.analysis.spread import Spread
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.records import read_ceiling

SUBJECT = ["ceiling", "dataset", "format", "storage", "start"]
COLUMNS = [*SUBJECT, "samples_per_s", "low", "high", "repetitions", "status", "reason"]
COLUMNS += ["provenance", "emulated", "machine", "method"]


def measured_ceilings(plan: Plan, cells: list[PlannedCell]) -> dict[str, dict[str, Any]]:
    """Each repetition's row by its key, with the machine's parts as columns."""
    keys = {key for planned in cells for own in planned.ceilings.values() for key in own}
    paths = {key: plan.results.ceiling(key) for key in sorted(keys)}
    files: dict[str, Any] = {key: read_ceiling(path) for key, path in paths.items() if path.exists()}
    return {key: file.pop("machine") | {"method": 1} | file for key, file in files.items()}


def shares(
    row: dict[str, Any], planned: PlannedCell, ceilings: dict[str, dict[str, Any]]
) -> dict[str, float]:
    """A measurement's columns, from the ceilings that were measured on its kind of host."""
    columns = {}
    for kind, keys in planned.ceilings.items():
        own = [ceilings[key] for key in keys if ceilings.get(key, {}).get("host", "") == row.get("host")]
        if speeds := [one["samples_per_s"] for one in own if one["status"] == "ok"]:
            columns[f"{kind}_ceiling"] = statistics.median(speeds)
    if len(columns) == 2 and "samples_per_s" in row:
        columns["share_of_ceiling"] = row["samples_per_s"] / min(columns.values())
    return columns


def table(plan: Plan) -> pd.DataFrame:
    measured = measured_ceilings(plan, plan.cells)
    name_machines(list(measured.values()))
    repetitions = defaultdict(list)
    for key, own in measured.items():
        repetitions[key.rpartition("-r")[0], own["host"], own["method"]].append((key, own))
    rows = []
    for (_, host, _), group in repetitions.items():
        kind, [planned, *_] = plan.by_ceiling[group[0][0]]
        cell = planned.cell
        row = group[0][1] | {"dataset": cell.dataset, "machine": host}
        row["provenance"] = plan.sources[cell.dataset].provenance
        if kind == "read":
            row |= {
                "format": plan.adapters[cell.library].format,
                "storage": cell.storage,
                "start": cell.start,
            }
            row["emulated"] = "link" if plan.config.storage[cell.storage].kind == "minio" else ""
        if speeds := [own["samples_per_s"] for _, own in group if own["status"] == "ok"]:
            spread = Spread.of(speeds)
            row |= spread._asdict() | {"samples_per_s": spread.median, "status": "ok", "reason": ""}
        rows.append(row)
    return pd.DataFrame(rows).reindex(columns=COLUMNS).astype({"repetitions": "Int64"})
