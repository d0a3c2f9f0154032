"""measurements.csv, epochs.csv, summary.csv and formats.csv."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from loaderbench.analysis.ceilings import measured_ceilings, shares
from loaderbench.analysis.machines import name_machines
from loaderbench.analysis.speeds import by_epoch, opening_times, statistics_of, traffic_of
from loaderbench.analysis.spread import Spread
from loaderbench.analysis.versions import (
    OUTDATED_NOTE,
    VERSIONS,
    adapter_age,
    method_groups,
    outdated_mark,
    with_versions_last,
)
from loaderbench.config.cells import AXES, Cell, describe_setting
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.records import Record, read_record
from loaderbench.worker.task import resolve_consumer

CEILINGS = ["read_ceiling", "decode_ceiling"]
COLUMNS = [
    *AXES,
    *("version", "provenance", "device", "repetition", "status", "reason", "samples", "samples_per_s"),
    *("paper_samples_per_s", "setup_s", "first_batch_s", "total_s", "started_at", "ended_at", "checked"),
    *("shuffle_score", "wait_share", "cpu_s_per_1k", "peak_pss_bytes", "bytes_fetched", "requests"),
    *("peak_shm_bytes", "setup_bytes_fetched", "timed_s", "first_step_ratio", "dataset_samples"),
    *("epoch_samples", "repeated", "dropped", "evicted", "idle_workers", "other_cores", "emulated"),
    *("unchecked", "utilisation", "share_of_ceiling", *CEILINGS),
    *("share_of_stored_bytes", "measured_rtt_ms", "server_cpu_s", "link_cpu_s"),
    *("format", "workers_mean", "machine", "cpu", "cores", "gpu", "gpus", "backend", "system", "file_system"),
    *("packages", "filter", "opening_s", "experiments", "record", *VERSIONS),
]
COUNTS = [
    *("samples", "peak_pss_bytes", "bytes_fetched", "requests", "peak_shm_bytes", "setup_bytes_fetched"),
    *("dataset_samples", "epoch_samples", "repeated", "dropped", "idle_workers", "cores", "gpus"),
]
COSTS = ["cpu_s_per_1k", "peak_pss_bytes", "bytes_fetched"]
OWN_COLUMNS = ("repetition", "status", "reason", "started_at", "ended_at")
SPEED_COLUMNS = {"sustained": "samples_per_s", "paper": "paper_samples_per_s"}
SETTINGS = [axis for axis in AXES if axis != "library"]
WHERE = ("device", "machine")
# Only libraries that agree on all of these get a verdict against each other.
RIVALRY = [*SETTINGS, *WHERE, "method"]


def records_of(plan: Plan, planned: PlannedCell) -> Iterator[tuple[str, Record]]:
    for key in planned.records:
        if plan.results.record(key).exists():
            yield key, read_record(plan.results.record(key))


def measurements(plan: Plan, cells: list[PlannedCell]) -> pd.DataFrame:
    """A row for each repetition. An unsupported cell has no records, so its rows come from the plan."""
    rows: list[dict[str, Any]] = []
    for planned in cells:
        cell, adapter = planned.cell, plan.adapters[planned.cell.library]
        known = cell.model_dump() | {
            **planned.model_dump(include=set(VERSIONS)),
            "provenance": plan.sources[cell.dataset].provenance,
            "format": adapter.format,
            "filter": ", ".join(plan.config.datasets[cell.dataset].filter) if cell.filtered else None,
            "experiments": " ".join(planned.experiments),
        }
        if planned.unsupported:
            refusal = {"status": "unsupported", "reason": planned.unsupported}
            rows += [known | refusal | {"repetition": n + 1} for n in range(plan.config.repetitions)]
        rows += [known | _row(record) | {"record": key} for key, record in records_of(plan, planned)]

    # A cell that never ran could not resolve `auto`; it takes the device of those that did.
    device = next((row["device"] for row in rows if "device" in row), plan.config.device)
    for row in rows:
        row["consumer"] = resolve_consumer(row["consumer"], row.setdefault("device", device))
        parts = {
            "link": plan.config.storage[row["storage"]].kind == "minio",
            "accelerator": row["consumer"] not in ("auto", "none", "model"),
        }
        row["emulated"] = " and ".join(part for part, is_emulated in parts.items() if is_emulated)
    ceilings = measured_ceilings(plan, cells)
    name_machines([*rows, *ceilings.values()])
    for row in rows:
        if "record" in row:
            row |= shares(row, plan.by_record[row["record"]][0], ceilings)
    frame = with_every_column(pd.DataFrame(rows))
    # Where `auto` became a consumer that is also named, its rows are further repetitions of that cell.
    frame.loc[frame.duplicated([*AXES, *VERSIONS, "repetition"]), "repetition"] += plan.config.repetitions
    return frame


def with_every_column(rows: pd.DataFrame) -> pd.DataFrame:
    types = dict.fromkeys(COUNTS, "Int64") | {"max_seconds": float, "method": int, "adapter_version": int}
    return with_defaults(rows).reindex(columns=COLUMNS).astype(types)


def column_defaults() -> dict[str, Any]:
    """Return the columns that an earlier release's table may lack, each with the value that it implies."""
    axes = {axis: field.default for axis, field in Cell.model_fields.items() if not field.is_required()}
    return axes | VERSIONS


def with_defaults(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: value for name, value in column_defaults().items() if name not in table})


def _row(record: Record) -> dict[str, Any]:
    row = {name: value for name, value in record.items() if name in OWN_COLUMNS} | record["machine"]
    row |= {**record.get("run", {}), **record.get("checks", {})}
    versions = dict(record.get("versions", {}))
    row |= {
        "version": versions.pop("library", None),
        "packages": ", ".join(map(" ".join, versions.items())) or None,
        "file_system": record["storage"].get("file_system"),
        "workers_mean": record["settings"]["workers_mean"],
        "dataset_samples": record["data"].get("count"),
        "measured_rtt_ms": record["storage"].get("measured_rtt_ms"),
    }
    # The speed of a loader that delivered the wrong samples is no speed.
    if record["status"] != "ok":
        return row
    row["opening_s"] = " ".join(f"{when:.6f}" for when in opening_times(record["timings"][0]))
    return row | record["costs"] | statistics_of(record) | traffic_of(record)


def epochs(plan: Plan, rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each epoch of each `ok` row of the measurements."""
    measured = rows.loc[rows["status"] == "ok", [*AXES, "repetition", "emulated", "machine", "record"]]
    parts = [
        row | epoch
        for row in measured.to_dict("records")
        for epoch in by_epoch(read_record(plan.results.record(row["record"])))
    ]
    own = ["epoch", "samples", "seconds", "samples_per_s", "bytes_fetched", "requests"]
    frame = pd.DataFrame(parts).reindex(columns=[*AXES, "repetition", *own, "emulated", "machine", "record"])
    return frame.astype({"bytes_fetched": "Int64", "requests": "Int64"})


def by_epochs(rows: pd.DataFrame, epochs: pd.DataFrame) -> pd.DataFrame:
    """The rows with an `epoch`, and that epoch's own speed. One that is not `ok` has only the first."""
    speeds = epochs[["record", "epoch", "samples_per_s"]]
    return (
        rows.drop(columns="samples_per_s")
        .merge(speeds, "left", "record")
        .fillna({"epoch": 1})
        .astype({"epoch": int})
    )


def status_of(repetitions: list[str]) -> str:
    """One invalid repetition condemns a cell; one that crashed leaves the others standing."""
    return next((status for status in ("invalid", "ok") if status in repetitions), repetitions[0])


def cell_spreads(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """A row for each cell, machine and version, with the spread of `column` over its repetitions."""
    cells, keys = [], [*AXES, *WHERE, *["epoch"] * ("epoch" in rows), *VERSIONS]
    for values, group in rows.groupby(keys, dropna=False, sort=False):
        statuses = group["status"].tolist()
        status = status_of(statuses)
        measured = group[column].dropna().tolist() if status == "ok" else []
        cells.append(
            dict(zip(keys, values, strict=True))
            | (Spread.of(measured)._asdict() if measured else {"repetitions": 0})
            | {"status": status, "not_ok": len(statuses) - statuses.count("ok")}
            | group[["provenance", "emulated", *CEILINGS]].iloc[0].to_dict()
        )
    columns = [
        *AXES,
        *Spread._fields,
        "status",
        "not_ok",
        "provenance",
        "emulated",
        *CEILINGS,
        *keys[len(AXES) :],
    ]
    return pd.DataFrame(cells).reindex(columns=columns)


def summary(rows: pd.DataFrame, speed: str) -> pd.DataFrame:
    cells = cell_spreads(rows, SPEED_COLUMNS[speed])
    best = pd.Series(False, cells.index)
    for _, rivals in cells.dropna(subset="median").groupby(RIVALRY, dropna=False):
        spreads = [Spread(*values) for values in rivals[list(Spread._fields)].itertuples(index=False)]
        fastest = max(spreads, key=lambda spread: spread.median)
        best.loc[rivals.index] = [not spread.is_slower_than(fastest) for spread in spreads]
    cells.insert(cells.columns.get_loc("status"), "best", best)
    by_cell = [*AXES, *WHERE, *VERSIONS]
    costs = (
        rows.astype(dict.fromkeys(COSTS, float)).groupby(by_cell, dropna=False, sort=False)[COSTS].median()
    )
    costs = costs.reset_index(drop=True).where(cells["status"] == "ok", axis=0)
    return with_versions_last(pd.concat([cells.assign(speed=speed), costs], axis=1))


def formats(plan: Plan) -> pd.DataFrame:
    """From the records, so that it outlives the converted data."""
    copies: dict[tuple[str, str], dict[str, Any]] = {}
    for planned in plan.cells:
        cell = planned.cell
        for _, record in records_of(plan, planned):
            row = copies.setdefault(
                (cell.dataset, planned.copy_key), {"dataset": cell.dataset, "libraries": {}}
            )
            row["libraries"][cell.library] = None
            row |= record["data"] | row
    rows = [row | {"libraries": " ".join(row["libraries"])} for row in copies.values()]
    columns = ["dataset", "format", "convert_s", "stored_bytes", "files", "provenance", "libraries"]
    return pd.DataFrame(rows).reindex(columns=columns).astype({"stored_bytes": "Int64", "files": "Int64"})


def speed_table(cells: pd.DataFrame) -> str:
    """A summary as text: a column for each library, and a row for each setting that varies."""
    varying = [axis for axis in (*SETTINGS, "machine") if cells[axis].nunique(dropna=False) > 1]
    varying = varying or ["dataset"]
    cells = cells.assign(method=method_groups(cells), adapter_age=adapter_age(cells))
    names_method = cells["method"].nunique() > 1
    table: dict[str, dict[str, str]] = {}
    numeric = [axis for axis in varying if pd.api.types.is_numeric_dtype(cells[axis])]
    ordered = cells.sort_values(numeric, kind="stable") if numeric == varying else cells
    for row in ordered.to_dict("records"):
        setting = ", ".join(describe_setting(axis, row[axis]) for axis in varying)
        setting += f", method {row['method']}" * names_method
        setting += f", adapter version {row['adapter_version']}" * bool(row["adapter_age"])
        measured = "-" if pd.isna(row["median"]) else format_speed(row["median"])
        shown = measured if row["status"] == "ok" else row["status"]
        table.setdefault(setting, {})[row["library"]] = shown + outdated_mark(row["outdated"])
    text = str(pd.DataFrame.from_dict(table, orient="index").fillna("").to_string())
    return f"{text}\n{OUTDATED_NOTE}" if cells["outdated"].any() else text


def format_speed(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
