"""Build measurements.csv, epochs.csv, summary.csv and formats.csv."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from loaderbench.analysis import versions
from loaderbench.analysis.ceilings import ceiling_columns, measured_ceilings
from loaderbench.analysis.machines import name_machines
from loaderbench.analysis.speeds import by_epoch, opening_times, statistics_of, traffic_of
from loaderbench.analysis.spread import Spread
from loaderbench.analysis.versions import VERSIONS
from loaderbench.config.cells import AXES, Cell, describe_setting
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.records import Record, read_record
from loaderbench.terminal import text_table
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
SPEED_COLUMNS = {"sustained": "samples_per_s", "paper": "paper_samples_per_s"}
SETTINGS = [axis for axis in AXES if axis != "library"]
HARDWARE = ("device", "machine")
# Only libraries that agree on all of these get a verdict against each other.
EQUAL_CONDITIONS = [*SETTINGS, *HARDWARE, "method"]


def records_of(plan: Plan, planned: PlannedCell) -> Iterator[tuple[str, Record]]:
    for key in planned.records:
        if plan.results.record(key).exists():
            yield key, read_record(plan.results.record(key))


def measurements(plan: Plan, cells: list[PlannedCell]) -> pd.DataFrame:
    """Return a row for each repetition, from its record or, for an unsupported cell, from the plan."""
    rows: list[dict[str, Any]] = []
    for planned in cells:
        cell, adapter = planned.cell, plan.adapters[planned.cell.library]
        from_plan = cell.model_dump() | {
            **planned.model_dump(include=set(VERSIONS)),
            "provenance": plan.sources[cell.dataset].provenance,
            "format": adapter.format,
            "filter": ", ".join(plan.config.datasets[cell.dataset].filter) if cell.filtered else None,
            "experiments": " ".join(planned.experiments),
        }
        if planned.unsupported:
            refusal = {"status": "unsupported", "reason": planned.unsupported}
            rows += [from_plan | refusal | {"repetition": n + 1} for n in range(plan.config.repetitions)]
        rows += [from_plan | _row(key, record) for key, record in records_of(plan, planned)]

    # A cell that never ran could not resolve `auto`; it takes the device of those that did.
    device = next((row["device"] for row in rows if "device" in row), plan.config.device)
    for row in rows:
        row["consumer"] = resolve_consumer(row["consumer"], row.setdefault("device", device))
        row["emulated"] = " and ".join(emulated_parts(plan, row["storage"], row["consumer"]))
    ceilings = measured_ceilings(plan, cells)
    name_machines([*rows, *ceilings.values()])
    for row in rows:
        if "record" in row:
            row |= ceiling_columns(row, plan.by_record[row["record"]][0], ceilings)
    frame = with_every_column(pd.DataFrame(rows))
    # Where `auto` became a consumer that is also named, its rows are further repetitions of that cell.
    frame.loc[frame.duplicated([*AXES, *VERSIONS, "repetition"]), "repetition"] += plan.config.repetitions
    return frame


def is_emulated_consumer(consumer: str) -> bool:
    return consumer not in ("auto", "none", "model")


def emulated_parts(plan: Plan, storage: str, consumer: str) -> list[str]:
    is_link = plan.config.storage[storage].kind == "minio"
    return ["link"] * is_link + ["accelerator"] * is_emulated_consumer(consumer)


def with_every_column(rows: pd.DataFrame) -> pd.DataFrame:
    types = dict.fromkeys(COUNTS, "Int64") | {"max_seconds": float, "method": int, "adapter_version": int}
    return with_defaults(rows).reindex(columns=COLUMNS).astype(types)


def column_defaults() -> dict[str, Any]:
    """Return the columns that an earlier release's table may lack, each with the value that it implies."""
    axes = {axis: field.default for axis, field in Cell.model_fields.items() if not field.is_required()}
    return axes | VERSIONS


def with_defaults(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: value for name, value in column_defaults().items() if name not in table})


def _row(key: str, record: Record) -> dict[str, Any]:
    """Return a record's columns, leaving out those that its job did not get far enough to find."""
    machine, storage, packages = record["machine"], record["storage"], dict(record.get("versions", {}))
    row: dict[str, Any] = {"record": key, "repetition": record["repetition"]}
    row.update(status=record["status"], reason=record["reason"])
    row.update(started_at=record["started_at"], ended_at=record["ended_at"])
    row.update(cpu=machine["cpu"], cores=machine["cores"], memory_bytes=machine["memory_bytes"])
    row.update(system=machine["system"], file_system=storage.get("file_system"))
    row.update(measured_rtt_ms=storage.get("measured_rtt_ms"), dataset_samples=record["data"].get("count"))
    row.update(workers_mean=record["settings"]["workers_mean"], version=packages.pop("library", None))
    row.update(packages=", ".join(map(" ".join, packages.items())) or None)
    if run := record.get("run"):
        row.update(device=run["device"], consumer=run["consumer"], gpu=run["gpu"], gpus=run["gpus"])
        row.update(backend=run["backend"], evicted=run["evicted"], idle_workers=run["idle_workers"])
    if checks := record.get("checks"):
        row.update(checked=checks["checked"], unchecked=checks["unchecked"])
        row.update(epoch_samples=checks["epoch_samples"], shuffle_score=checks["shuffle_score"])
        row.update(repeated=checks["repeated"], dropped=checks["dropped"])
    # The speed of a loader that delivered the wrong samples is no speed.
    if record["status"] != "ok":
        return row
    costs = record["costs"]
    row.update(peak_pss_bytes=costs["peak_pss_bytes"], peak_shm_bytes=costs["peak_shm_bytes"])
    row.update(server_cpu_s=costs.get("server_cpu_s"), link_cpu_s=costs.get("link_cpu_s"))
    row.update(opening_s=" ".join(f"{when:.6f}" for when in opening_times(record["timings"][0])))
    return row | statistics_of(record) | traffic_of(record)


def epochs(plan: Plan, rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each epoch of each `ok` row of the measurements."""
    measured = rows.loc[rows["status"] == "ok", [*AXES, "repetition", "emulated", "machine", "record"]]
    parts = [
        row | epoch
        for row in measured.to_dict("records")
        for epoch in by_epoch(read_record(plan.results.record(row["record"])))
    ]
    columns = [*AXES, "repetition", "epoch", "samples", "seconds", "samples_per_s", "bytes_fetched"]
    frame = pd.DataFrame(parts).reindex(columns=[*columns, "requests", "emulated", "machine", "record"])
    return frame.astype({"bytes_fetched": "Int64", "requests": "Int64"})


def expand_epochs(rows: pd.DataFrame, epochs: pd.DataFrame) -> pd.DataFrame:
    """Repeat each row for each of its epochs, with that epoch's speed. One that is not `ok` gets epoch 1."""
    speeds = epochs[["record", "epoch", "samples_per_s"]]
    expanded = rows.drop(columns="samples_per_s").merge(speeds, "left", "record")
    return expanded.fillna({"epoch": 1}).astype({"epoch": int})


def status_of(repetitions: list[str]) -> str:
    """Return a cell's status: `invalid` if any repetition is, else `ok` if any is, else the first one's."""
    return next((status for status in ("invalid", "ok") if status in repetitions), repetitions[0])


def cell_spreads(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return a row for each cell, machine and version, with the spread of `column` over its repetitions."""
    keys = [*HARDWARE, *["epoch"] * ("epoch" in rows), *VERSIONS]
    columns = [*AXES, *Spread._fields, "status", "not_ok", "provenance", "emulated", *CEILINGS, *keys]
    cells = []
    for group in group_rows(rows[rows.columns.intersection([*columns, column])], [*AXES, *keys]):
        statuses = [row["status"] for row in group]
        status = status_of(statuses)
        measured = [row[column] for row in group if status == "ok" and pd.notna(row[column])]
        spread = Spread.of(measured)._asdict() if measured else {"repetitions": 0}
        cells.append(group[0] | spread | {"status": status, "not_ok": len(group) - statuses.count("ok")})
    return pd.DataFrame(cells).reindex(columns=columns)


def group_rows(rows: pd.DataFrame, keys: list[str]) -> list[list[dict[str, Any]]]:
    """Group the rows as dictionaries, which is far faster than a frame for each of many small groups."""
    groups = defaultdict(list)
    numbers = rows.groupby(keys, dropna=False, sort=False).ngroup()
    for number, row in zip(numbers, rows.to_dict("records"), strict=True):
        groups[number].append(row)
    return list(groups.values())


def summary(rows: pd.DataFrame, speed: str) -> pd.DataFrame:
    """Return summary.csv: each cell's speed and costs, and whether it is the best at its settings."""
    cells, best = cell_spreads(rows, SPEED_COLUMNS[speed]), []
    for group in group_rows(cells.dropna(subset="median").reset_index(), EQUAL_CONDITIONS):
        fastest = Spread.from_row(max(group, key=lambda cell: cell["median"]))
        best += [cell["index"] for cell in group if not Spread.from_row(cell).is_slower_than(fastest)]
    cells.insert(cells.columns.get_loc("status"), "best", cells.index.isin(best))
    keys = [*AXES, *HARDWARE, *VERSIONS]
    costs = rows.astype(dict.fromkeys(COSTS, float)).groupby(keys, dropna=False, sort=False)[COSTS].median()
    costs = costs.reset_index(drop=True).where(cells["status"] == "ok", axis=0)
    # The versions come last, since users' scripts may count on the places of the other columns.
    return cells.drop(columns=list(VERSIONS)).assign(speed=speed).join([costs, cells[list(VERSIONS)]])


def formats(plan: Plan) -> pd.DataFrame:
    """Return formats.csv from the records, so that it outlives the converted data."""
    copies: dict[tuple[str, str], dict[str, Any]] = {}
    for planned in plan.cells:
        dataset = planned.cell.dataset
        for _, record in records_of(plan, planned):
            row = copies.setdefault((dataset, planned.copy_key), {"dataset": dataset, "libraries": {}})
            row["libraries"][planned.cell.library] = None
            row |= record["data"] | row
    rows = [row | {"libraries": " ".join(row["libraries"])} for row in copies.values()]
    columns = ["dataset", "format", "convert_s", "stored_bytes", "files", "provenance", "libraries"]
    return pd.DataFrame(rows).reindex(columns=columns).astype({"stored_bytes": "Int64", "files": "Int64"})


def speed_table(cells: pd.DataFrame) -> str:
    """Return a summary as text, with a column for each library and a row for each setting that varies."""
    varying = [axis for axis in (*SETTINGS, "machine") if cells[axis].nunique(dropna=False) > 1]
    varying = varying or ["dataset"]
    cells = cells.assign(method=versions.effective_methods(cells), superseded=versions.is_superseded(cells))
    has_several_methods, libraries = cells["method"].nunique() > 1, cells["library"].unique().tolist()
    if all(pd.api.types.is_numeric_dtype(cells[axis]) for axis in varying):
        cells = cells.sort_values(varying, kind="stable")
    table: dict[str, dict[str, str]] = defaultdict(lambda: dict.fromkeys(libraries, ""))
    for cell in cells.sort_values("method", kind="stable").to_dict("records"):
        setting = ", ".join(describe_setting(axis, cell[axis]) for axis in varying)
        setting += f", method {cell['method']}" * has_several_methods
        setting += f", adapter version {cell['adapter_version']}" * cell["superseded"]
        table[setting][cell["library"]] = speed_or_status(cell)
    lines = [[setting, *speeds.values()] for setting, speeds in table.items()]
    text = text_table(["", *libraries], lines, numeric=range(1, len(libraries) + 1))
    return f"{text}\n{versions.OUTDATED_NOTE}" if cells["outdated"].any() else text


def speed_or_status(cell: dict[str, Any], suffix: str = "") -> str:
    median, status = cell[f"median{suffix}"], cell[f"status{suffix}"]
    speed = "-" if pd.isna(median) else format_speed(median)
    return f"{speed if status == 'ok' else status}{versions.outdated_mark(cell[f'outdated{suffix}'])}"


def format_speed(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
