"""Build measurements.csv, passes.csv, epochs.csv and formats.csv."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from loaderbench.analysis.remarks import remarks_on
from loaderbench.analysis.statistics.drift import (
    CORRECTED_SPEED,
    SAME_YARDSTICK,
    YARDSTICK_INPUTS,
    corrected_speeds,
)
from loaderbench.analysis.statistics.noise import modelled_deviations
from loaderbench.analysis.statistics.speeds import by_epoch, by_pass, opening_times, statistics_of
from loaderbench.analysis.tables.ceilings import ceiling_columns, correct_for_drift, measured_ceilings
from loaderbench.analysis.tables.machines import name_machines
from loaderbench.analysis.tables.rivals import is_raced
from loaderbench.analysis.tables.versions import VERSIONS
from loaderbench.config.cells import AXES, is_emulated_consumer
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.plan.reuse.attempts import earlier_attempts
from loaderbench.plan.stored.results import deriving_from, read_record, read_stored
from loaderbench.records import UNFINISHED, Record
from loaderbench.worker.task import resolve_consumer

T = TypeVar("T")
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
    *(CORRECTED_SPEED, "yardstick_per_s", "deviation", "passes", "pass_deviation", "sliced", "disturbed"),
    *("disturbed_passes", "reused_code", "yardstick", "first_wait_share", "failed_attempts", "remarks"),
    *("store_size", "resume_s", "yardstick_alone_per_s", "busy_cores", "store_format", "task", "fault"),
]
COUNTS = [
    *("samples", "peak_pss_bytes", "bytes_fetched", "requests", "peak_shm_bytes", "setup_bytes_fetched"),
    *("dataset_samples", "epoch_samples", "repeated", "dropped", "idle_workers", "cores", "gpus"),
    *("passes", "disturbed_passes", "failed_attempts", "store_size"),
]
TIMES = ["max_seconds", "resume_s"]
SPEEDS = ["samples_per_s", CORRECTED_SPEED, *YARDSTICK_INPUTS, "pass_deviation", "deviation"]
PASS_COLUMNS = [
    *(*AXES, "repetition", "pass", "started_at", "ended_at", "samples", "timed_s", "samples_per_s"),
    *("yardstick_per_s", CORRECTED_SPEED, "sliced", "disturbed", "disturbance", "counted", "other_cores"),
    *("emulated", "machine", "record", "yardstick_alone_per_s", "busy_cores"),
]
EPOCH_COLUMNS = [
    *(*AXES, "repetition", "epoch", "samples", "seconds", "samples_per_s", "bytes_fetched", "requests"),
    *("emulated", "machine", "record"),
]


def measurements(plan: Plan, cells: list[PlannedCell] | None = None) -> pd.DataFrame:
    """Return a row for each repetition of these cells, or of all. Drift and noise are judged from all."""
    rows = [row for planned in plan.cells for row in _rows_of(plan, planned)]
    # A cell that never ran could not resolve `auto`; it takes the device of those that did.
    device = next((row["device"] for row in rows if "device" in row), plan.config.device)
    for row in rows:
        row.setdefault("device", device)
        row["consumer"] = resolve_consumer(row["consumer"], row["device"])
        row["emulated"] = " and ".join(emulated_parts(plan, row["storage"], row["consumer"]))
    ceilings = measured_ceilings(plan)
    name_machines([*rows, *ceilings.values()])

    frame = with_every_column(pd.DataFrame(rows))
    # A control only shows how much jobs vary. It has no part in any speed, and gets no row.
    counts = [not row["is_control"] for row in rows]
    frame[CORRECTED_SPEED] = corrected_speeds(frame, frame.loc[counts])
    frame["deviation"] = modelled_deviations(frame)
    frame = frame.loc[counts]
    correct_for_drift(ceilings, frame)
    bounds = [ceiling_columns(rows[i].get("host"), rows[i]["planned"], ceilings) for i in frame.index]
    frame[CEILINGS] = pd.DataFrame(bounds, frame.index, CEILINGS, float)
    frame["share_of_ceiling"] = frame[CORRECTED_SPEED] / frame[CEILINGS].min(axis=1, skipna=False)
    # Where `auto` became a consumer that is also named, its rows are further repetitions of that cell.
    frame.loc[frame.duplicated([*AXES, *VERSIONS, "repetition"]), "repetition"] += plan.config.repetitions
    wanted = {planned.cell for planned in (plan.cells if cells is None else cells)}
    return frame.loc[[rows[index]["planned"].cell in wanted for index in frame.index]].reset_index(drop=True)


def _rows_of(plan: Plan, planned: PlannedCell) -> list[dict[str, Any]]:
    """Return a cell's rows, from its records and its control or, if it is unsupported, from the plan."""
    cell = planned.cell
    from_plan = cell.model_dump() | {
        **planned.model_dump(include=set(VERSIONS)),
        "provenance": plan.sources[cell.dataset].provenance,
        "format": plan.adapter_of(cell).format,
        "filter": ", ".join(plan.config.datasets[cell.dataset].filter) if cell.filtered else None,
        "store_size": plan.config.datasets[cell.dataset].store_size,
        "store_format": plan.sources[cell.dataset].store_format or None,
        "task": plan.config.datasets[cell.dataset].task,
        "experiments": " ".join(planned.experiments),
        "planned": planned,
        "is_control": False,
    }
    if planned.unsupported:
        refusal = {"status": "unsupported", "reason": planned.unsupported}
        return [from_plan | refusal | {"repetition": n + 1} for n in range(plan.config.repetitions)]
    rows = []
    for key in filter(None, [*planned.records, planned.control]):
        if plan.results.record(key).exists():
            row = from_plan | _derive(_row, plan, key)
            row.update(record=key, is_control=key == planned.control)
            row.update(failed_attempts=_failed_attempts(plan, key))
            rows.append(row)
    return rows


def _failed_attempts(plan: Plan, key: str) -> int:
    paths = map(plan.results.record, earlier_attempts(key))
    return sum(read_stored(path)["status"] in UNFINISHED for path in paths if path.exists())


def _derive(statistics: Callable[[Record], T], plan: Plan, key: str) -> T:
    path = plan.results.record(key)
    with deriving_from(path):
        return statistics(read_record(path))


def emulated_parts(plan: Plan, storage: str, consumer: str) -> list[str]:
    is_link = plan.config.storage[storage].kind == "minio"
    parts = {"link": is_link, "accelerator": is_emulated_consumer(consumer)}
    return [part for part, is_emulated in parts.items() if is_emulated]


def with_every_column(rows: pd.DataFrame) -> pd.DataFrame:
    """Give measurements all their columns, in order and with their types."""
    types: dict[str, Any] = dict.fromkeys(COUNTS, "Int64") | dict.fromkeys(TIMES + SPEEDS, float)
    types |= {"method": int, "adapter_version": int, "disturbed": object, "sliced": object}
    return rows.reindex(columns=COLUMNS).astype(types)


def _row(record: Record) -> dict[str, Any]:
    """Return a record's columns, leaving out those that its job did not get far enough to find."""
    machine, storage, packages = record["machine"], record["storage"], dict(record.get("versions", {}))
    row: dict[str, Any] = {"status": record["status"], "reason": record["reason"]}
    row.update(repetition=record["repetition"], started_at=record["started_at"], ended_at=record["ended_at"])
    row.update(cpu=machine["cpu"], cores=machine["cores"], memory_bytes=machine["memory_bytes"])
    row.update(system=machine["system"], file_system=storage.get("file_system"))
    row.update(measured_rtt_ms=storage.get("measured_rtt_ms"), dataset_samples=record["data"].get("count"))
    row.update(workers_mean=record["settings"]["workers_mean"], version=packages.pop("library", None))
    row.update(packages=", ".join(map(" ".join, packages.items())) or None)
    if run := record.get("run"):
        row.update(device=run["device"], consumer=run["consumer"], gpu=run["gpu"], gpus=run["gpus"])
        row.update(backend=run["backend"], evicted=run["evicted"], idle_workers=run["idle_workers"])
    if checks := record.get("checks"):
        row.update(checked=checks["checked"], unchecked=checks["unchecked"], fault=checks.get("fault"))
        row.update(epoch_samples=checks["epoch_samples"], shuffle_score=checks["shuffle_score"])
        row.update(repeated=checks["repeated"], dropped=checks["dropped"])
    if resumed := record.get("resumed"):
        row.update(repeated=resumed["repeated"], dropped=resumed["missing"])
    # The speed of a loader that delivered the wrong samples is no speed.
    if record["status"] != "ok" or "guarantees" in record:
        return row
    costs = record["costs"]
    row.update(resume_s=resumed["first_batch_s"] if resumed else None)
    row.update(peak_pss_bytes=costs["peak_pss_bytes"], peak_shm_bytes=costs["peak_shm_bytes"])
    row.update(opening_s=" ".join(f"{when:.6f}" for when in opening_times(record["timings"][0])))
    row.update(statistics_of(record), yardstick=record["yardstick"])
    row.update(reused_code=record["run"]["reused_code"], remarks=remarks_on(record, row))
    if row["reused_code"]:  # without the compiler's time, its start is not the one that a user would see
        row.update(first_step_ratio=None, opening_s=None)
    return row


def passes(plan: Plan, rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each timed pass of each `ok` row of the measurements."""
    frame = _split_rows(by_pass, plan, rows).reindex(columns=[*PASS_COLUMNS, *SAME_YARDSTICK])
    frame[CORRECTED_SPEED] = corrected_speeds(frame, rows)
    return frame[PASS_COLUMNS]


def epochs(plan: Plan, rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each epoch of each `ok` row of the measurements."""
    frame = _split_rows(by_epoch, plan, rows).reindex(columns=EPOCH_COLUMNS)
    return frame.astype({"bytes_fetched": "Int64", "requests": "Int64"})


def _split_rows(split: Callable[[Record], list[Any]], plan: Plan, rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each part of each `ok` record, with the columns that say whose part it is."""
    shared = [*AXES, "repetition", "emulated", "machine", "record", *SAME_YARDSTICK]
    measured = rows.loc[(rows["status"] == "ok") & is_raced(rows), shared].to_dict("records")
    return pd.DataFrame([row | part for row in measured for part in _derive(split, plan, row["record"])])


def expand_epochs(rows: pd.DataFrame, epochs: pd.DataFrame) -> pd.DataFrame:
    """Repeat each row for each of its epochs, with that epoch's speed. One that is not `ok` gets epoch 1."""
    speeds = epochs[["record", "epoch", "samples_per_s"]]
    expanded = rows.drop(columns="samples_per_s").merge(speeds, "left", "record")
    return expanded.fillna({"epoch": 1}).astype({"epoch": int})


def formats(plan: Plan) -> pd.DataFrame:
    """Return formats.csv from the records, so that it outlives the converted data."""
    copies: dict[tuple[str, str], dict[str, Any]] = {}
    for planned in plan.cells:
        dataset = planned.cell.dataset
        for path in filter(Path.exists, map(plan.results.record, planned.records)):
            row = copies.setdefault((dataset, planned.copy_key), {"dataset": dataset, "libraries": {}})
            row["libraries"][planned.cell.library] = None
            row |= read_record(path)["data"] | row  # the first record's values stay
    rows = [row | {"libraries": " ".join(row["libraries"])} for row in copies.values()]
    columns = ["dataset", "format", "convert_s", "stored_bytes", "files", "provenance", "libraries"]
    return pd.DataFrame(rows).reindex(columns=columns).astype({"stored_bytes": "Int64", "files": "Int64"})
