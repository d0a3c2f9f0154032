"""Build measurements.csv, passes.csv, epochs.csv and formats.csv."""

from collections.abc import Callable, Iterator
from functools import partial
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
    *("store_size", "resume_s", "yardstick_alone_per_s", "busy_cores", "store_format"),
]
COUNTS = [
    *("samples", "peak_pss_bytes", "bytes_fetched", "requests", "peak_shm_bytes", "setup_bytes_fetched"),
    *("dataset_samples", "epoch_samples", "repeated", "dropped", "idle_workers", "cores", "gpus"),
    *("passes", "disturbed_passes", "failed_attempts", "store_size"),
]
NUMBERS = [
    "max_seconds",
    "samples_per_s",
    CORRECTED_SPEED,
    *YARDSTICK_INPUTS,
    "pass_deviation",
    "deviation",
    "resume_s",
]
PASS_COLUMNS = [
    *(*AXES, "repetition", "pass", "started_at", "ended_at", "samples", "timed_s", "samples_per_s"),
    *("yardstick_per_s", CORRECTED_SPEED, "sliced", "disturbed", "disturbance", "counted", "other_cores"),
    *("emulated", "machine", "record", "yardstick_alone_per_s", "busy_cores"),
]


def records_of(plan: Plan, planned: PlannedCell) -> Iterator[tuple[str, Record]]:
    for key in planned.records:
        if plan.results.record(key).exists():
            yield key, read_record(plan.results.record(key))


def measurements(plan: Plan, cells: list[PlannedCell] | None = None) -> pd.DataFrame:
    """Return a row for each repetition of these cells, or of all. Each row depends on the whole plan's."""
    rows = [row for planned in plan.cells for row in _rows_of(plan, planned)]
    # A cell that never ran could not resolve `auto`; it takes the device of those that did.
    device = next((row["device"] for row in rows if "device" in row), plan.config.device)
    for row in rows:
        row["consumer"] = resolve_consumer(row["consumer"], row.setdefault("device", device))
        row["emulated"] = " and ".join(emulated_parts(plan, row["storage"], row["consumer"]))
    ceilings = measured_ceilings(plan)
    name_machines([*rows, *ceilings.values()])

    frame = with_every_column(pd.DataFrame(rows))
    frame[CORRECTED_SPEED] = corrected_speeds(frame, frame.loc[[not row["is_control"] for row in rows]])
    frame["deviation"] = modelled_deviations(frame)
    frame = frame.loc[[not row["is_control"] for row in rows]]
    correct_for_drift(ceilings, frame)
    levels = [
        ceiling_columns(rows[i]["host"], rows[i]["planned"], ceilings) if "record" in rows[i] else {}
        for i in frame.index
    ]
    frame[CEILINGS] = pd.DataFrame(levels, frame.index, CEILINGS, float)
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
        "experiments": " ".join(planned.experiments),
        "planned": planned,
        "is_control": False,
    }
    if planned.unsupported:
        refusal = {"status": "unsupported", "reason": planned.unsupported}
        return [from_plan | refusal | {"repetition": n + 1} for n in range(plan.config.repetitions)]
    return [
        from_plan
        | _derive(partial(_row, key), plan, key)
        | {"is_control": key == planned.control, "failed_attempts": _failed_attempts(plan, key)}
        for key in (*planned.records, planned.control)
        if key and plan.results.record(key).exists()
    ]


def _failed_attempts(plan: Plan, key: str) -> int:
    paths = map(plan.results.record, earlier_attempts(key))
    return sum(read_stored(path)["status"] in UNFINISHED for path in paths if path.exists())


def _derive(statistics: Callable[[Record], T], plan: Plan, key: str) -> T:
    with deriving_from(path := plan.results.record(key)):
        return statistics(read_record(path))


def emulated_parts(plan: Plan, storage: str, consumer: str) -> list[str]:
    is_link = plan.config.storage[storage].kind == "minio"
    return ["link"] * is_link + ["accelerator"] * is_emulated_consumer(consumer)


def with_every_column(rows: pd.DataFrame) -> pd.DataFrame:
    """Give measurements all their columns, in order and with their types."""
    types: dict[str, Any] = dict.fromkeys(COUNTS, "Int64") | dict.fromkeys(NUMBERS, float)
    types |= {"method": int, "adapter_version": int, "disturbed": object, "sliced": object}
    return rows.reindex(columns=COLUMNS).astype(types)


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
    if resumed := record.get("resumed"):
        row.update(repeated=resumed["repeated"], dropped=resumed["missing"])
    # The speed of a loader that delivered the wrong samples is no speed.
    if record["status"] != "ok":
        return row
    costs, row["resume_s"] = record["costs"], resumed and resumed["first_batch_s"]
    row.update(peak_pss_bytes=costs["peak_pss_bytes"], peak_shm_bytes=costs["peak_shm_bytes"])
    row.update(opening_s=" ".join(f"{when:.6f}" for when in opening_times(record["timings"][0])))
    row.update(statistics_of(record), yardstick=record["yardstick"])
    row.update(reused_code=record["run"]["reused_code"], remarks=remarks_on(record, row))
    # Without the compiler's time, its start is not the one that a user would see.
    return row | dict.fromkeys(("first_step_ratio", "opening_s") if row["reused_code"] else ())


def passes(plan: Plan, rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each timed pass of each `ok` row of the measurements."""
    measured = rows.loc[
        rows["status"] == "ok", [*AXES, "repetition", "emulated", "machine", "record", *SAME_YARDSTICK]
    ]
    parts = [
        row | timed for row in measured.to_dict("records") for timed in _derive(by_pass, plan, row["record"])
    ]
    frame = pd.DataFrame(parts).reindex(columns=[*PASS_COLUMNS, *SAME_YARDSTICK])
    return frame.assign(**{CORRECTED_SPEED: corrected_speeds(frame, rows)})[PASS_COLUMNS]


def epochs(plan: Plan, rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each epoch of each `ok` row of the measurements."""
    measured = rows.loc[rows["status"] == "ok", [*AXES, "repetition", "emulated", "machine", "record"]]
    parts = [
        row | epoch for row in measured.to_dict("records") for epoch in _derive(by_epoch, plan, row["record"])
    ]
    columns = [*AXES, "repetition", "epoch", "samples", "seconds", "samples_per_s", "bytes_fetched"]
    frame = pd.DataFrame(parts).reindex(columns=[*columns, "requests", "emulated", "machine", "record"])
    return frame.astype({"bytes_fetched": "Int64", "requests": "Int64"})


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
        for _, record in records_of(plan, planned):
            row = copies.setdefault((dataset, planned.copy_key), {"dataset": dataset, "libraries": {}})
            row["libraries"][planned.cell.library] = None
            row |= record["data"] | row
    rows = [row | {"libraries": " ".join(row["libraries"])} for row in copies.values()]
    columns = ["dataset", "format", "convert_s", "stored_bytes", "files", "provenance", "libraries"]
    return pd.DataFrame(rows).reindex(columns=columns).astype({"stored_bytes": "Int64", "files": "Int64"})
