"""Measure one repetition of one cell, and write its record."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import cast

from loaderbench.api import Function, Step
from loaderbench.config.cells import Cell, is_emulated_consumer
from loaderbench.config.datasets import Dataset
from loaderbench.config.figures import is_first_start
from loaderbench.datasets.ingest import SamplesSummary, kept_labels, read_summary
from loaderbench.datasets.workload import data_part
from loaderbench.files import user_path, write_json
from loaderbench.harness.install.addons import addon_folders, linker_variables
from loaderbench.harness.install.conda_forge import minio_program
from loaderbench.harness.launch.launcher import Launcher
from loaderbench.harness.repetition import run_repetition
from loaderbench.harness.timing import yardstick
from loaderbench.harness.timing.passes import Policy
from loaderbench.harness.timing.throttling import watching_for_refusals
from loaderbench.harness.trials import Judgement, Promises, try_guarantees
from loaderbench.jobs.output.progress import log_progress
from loaderbench.jobs.rules.prepare import imports_of_copy
from loaderbench.jobs.rules.stored_data import checked_outcome, checked_samples
from loaderbench.plan import layout
from loaderbench.plan.adapters import origins_of
from loaderbench.plan.history.versions import REVISION, version_of
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.plan.reuse.damage import damage_of
from loaderbench.plan.reuse.dependencies import dependencies_of
from loaderbench.records import (
    FORMAT_VERSION,
    CellAxes,
    CellError,
    Conversion,
    DataFacts,
    Record,
    StorageFacts,
)
from loaderbench.storage import local
from loaderbench.storage.location import DataLocation
from loaderbench.system.machine import describe_machine, file_system_of
from loaderbench.worker.task import MeasureTask

logger = logging.getLogger(__name__)


def measure(plan: Plan, log: Path, key: str) -> None:
    """Measure one repetition, and write its record whatever becomes of the loader."""
    planned, repetition = plan.by_record[key]
    record = _new_record(plan, planned, repetition)
    imported: dict[str, str] = {}  # the user's files that the loader imports, each with its SHA-256
    try:
        copy = checked_outcome(layout.COPY, planned.copy_key)
        record["data"] |= cast(DataFacts, {name: copy.get(name) for name in Conversion.__annotations__})
        with _blaming_damage(planned.copy_key):
            _run_loader(record, plan, planned, log, imported)
    except CellError as error:
        record["status"], record["reason"] = error.status, error.reason
    record["ended_at"] = _now()
    imported |= imports_of_copy(planned.copy_key)
    dataset = plan.config.datasets[planned.cell.dataset]
    origins = origins_of("record", plan.adapter_of(planned.cell), dataset, planned.cell.decoder)
    record["dependencies"] = dependencies_of(imported, origins, plan.thread_limits, plan.variables)
    write_json(plan.results.record(key), record)
    log_progress(plan, record)


def _new_record(plan: Plan, planned: PlannedCell, repetition: int) -> Record:
    """Return a record with all that is known before the loader runs."""
    cell, config = planned.cell, plan.config
    adapter = plan.adapter_of(cell)
    dataset, source = config.datasets[cell.dataset], plan.sources[cell.dataset]
    return Record(
        format_version=FORMAT_VERSION,
        revision=version_of(REVISION),
        cell=cast(CellAxes, cell.model_dump()),
        repetition=repetition,
        status="ok",
        reason="",
        started_at=_now(),
        ended_at="",
        identity={
            "method": planned.method,
            "adapter_version": planned.adapter_version,
            "adapter": adapter.key,
            "environment": adapter.environment.key,
            "samples": source.key,
            "edited": plan.edited,
        },
        machine=describe_machine(),
        gpu_expected=plan.expects_gpu,
        data={
            "provenance": source.provenance,
            "format": adapter.format,
            "copy": planned.copy_key,
            "store_format": dataset.store_format,
        },
        storage=cast(StorageFacts, config.storage[cell.storage].model_dump()),
        settings={
            "options": adapter.code.options,
            "workers_mean": adapter.declared.workers_mean,
            "steps": [{"step": type(step).__name__, **asdict(step)} for step in dataset.steps()],
            "filter": dataset.filter if cell.filtered else None,
            "device": config.device,
            "pins": config.pins,
        },
    )


@contextmanager
def _blaming_damage(copy_key: str) -> Iterator[None]:
    """Put a failure down to the copy, and not to the library, if the copy has lost something meanwhile."""
    try:
        yield
    except CellError:
        if damage := damage_of(layout.COPY, copy_key):
            reason = f"the data's copy was damaged during the measurement: {damage}"
            raise CellError("failed", reason) from None
        raise


def _run_loader(
    record: Record, plan: Plan, planned: PlannedCell, log: Path, imported: dict[str, str]
) -> None:
    """Serve the copy, run the loader on it, and add what is learnt to the record."""
    cell = planned.cell
    adapter = plan.adapter_of(cell)
    # Each rank runs a plugin's `load` for itself, since that may depend on the rank.
    # Trials start their ranks a dozen times, so there it may not.
    is_raced = plan.config.datasets[cell.dataset].workload.is_raced
    server = None if adapter.code.file and cell.ranks > 1 and is_raced else adapter.name
    launcher = Launcher(adapter.interpreter(), log, plan.config.timeout_s, adapter.code, imported, server)
    needed = plan.addons_of(cell)
    launcher = replace(launcher, variables=adapter.environment.variables | linker_variables(needed))
    addons = addon_folders(needed, adapter.environment)
    folder = checked_samples(plan, cell.dataset)
    summary = read_summary(folder)
    seed = 1000 * record["repetition"]  # samplers add the epoch's number to it
    record["data"]["count"] = summary.count
    record["started_at"] = _now()  # building an environment is not part of the measurement
    with serve(plan, planned, seed, log) as data:
        record["storage"]["file_system"] = file_system_of(data.on_disk) if data.on_disk else None
        task = _task_of(plan, planned, data, summary, seed, addons)
        logger.debug(
            f"Reading {task.count:,} samples from {data.location} with {launcher.python}, seed {seed}."
        )
        if task.workload.is_raced:
            judgement = None
            _race(record, launcher, task, data, plan, planned)
        else:
            judgement = _judge(launcher, task, data, plan, cell)
    record["storage"] |= cast(StorageFacts, data.notes)
    if judgement:  # only now that the storage is known not to have been at fault
        record["guarantees"], record["guarantee_costs"] = judgement.verdicts, judgement.costs
        record["versions"] = judgement.versions
        if judgement.crash:
            raise judgement.crash


def _race(
    record: Record,
    launcher: Launcher,
    task: MeasureTask,
    data: DataLocation,
    plan: Plan,
    planned: PlannedCell,
) -> None:
    open_samples = data_part(task.task).samples
    assert open_samples and task.samples
    with watching_for_refusals(data, layout.files_of(planned.copy_key)) as refusals:
        samples = open_samples(task.samples, task.task)
        measured = run_repetition(launcher, task, policy_of(plan, planned), data, samples, refusals)
        record["run"] = measured.run
        record["versions"] = measured.versions
        record["costs"] = measured.costs
        record["traffic"] = measured.traffic
        record["passes"] = measured.passes
        record["yardstick"] = yardstick.IDENTITY
        record["timings"] = measured.timings
        record["checks"] = measured.checks
        if measured.resumed:
            record["resumed"] = measured.resumed
        if measured.faults:  # while the storage can still be asked whether it was the cause
            raise CellError("invalid", "; ".join(measured.faults))


def _judge(launcher: Launcher, task: MeasureTask, data: DataLocation, plan: Plan, cell: Cell) -> Judgement:
    conditions = plan.config.datasets[cell.dataset].conditions
    promises = Promises.under(conditions, plan.adapter_of(cell).declared)
    task = replace(task, device="cpu", resumes=True)
    return try_guarantees(launcher, task, data, task.workload.guarantees_under(conditions), promises)


def _task_of(
    plan: Plan,
    planned: PlannedCell,
    data: DataLocation,
    summary: SamplesSummary,
    seed: int,
    addons: tuple[Path, ...],
) -> MeasureTask:
    """Return what the ranks need to know to open the loader and time it."""
    cell = planned.cell
    dataset = plan.config.datasets[cell.dataset]
    keep = kept_labels(dataset.filter, summary.classes) if cell.filtered else None
    kept_count = None
    if keep:  # an image with boxes may count in several classes
        kept_count = min(summary.count, sum(summary.images_by_class[label] for label in keep))
    return MeasureTask(
        code=plan.adapter_of(cell).code,
        location=data.location,
        s3=data.s3,
        task=dataset.task,
        count=summary.count,
        classes=len(summary.classes),
        steps=absolute_steps(dataset),
        white=summary.white,
        are_plain_jpegs=summary.are_plain_jpegs,
        keep=keep,
        kept_count=kept_count,
        batch_size=cell.batch_size,
        workers=cell.workers,
        ranks=cell.ranks,
        consumer=cell.consumer,
        device=plan.config.device,
        warm=cell.start == "warm",
        epochs=cell.epochs,
        max_seconds=cell.max_seconds,
        seed=seed,
        is_first_start=is_first_start(cell, planned.experiments),
        tuning=cell.tuning,
        decoder=absolute_decoder(cell.decoder),
        addons=addons,
        resumes=cell.resume,
        samples=plan.samples_folder(cell.dataset).absolute(),
    )


def policy_of(plan: Plan, planned: PlannedCell) -> Policy:
    """Say how many passes a cell gets, and whether its loader may be stopped for the yardstick."""
    cell, config = planned.cell, plan.config
    if cell.start == "cold":
        return Policy(wait_for_quiet_s=config.wait_for_quiet_s)
    # A network, a sleep or a GPU would go on working while the loader is stopped.
    waits = config.storage[cell.storage].kind != "local" or is_emulated_consumer(cell.consumer)
    may_slice = config.yardstick and not waits and config.device != "cuda"
    return Policy(config.passes, config.min_timed_s, may_slice, config.wait_for_quiet_s)


@contextmanager
def serve(plan: Plan, planned: PlannedCell, seed: int, log: Path) -> Iterator[DataLocation]:
    """Make the cell's copy readable from its storage."""
    storage, files = plan.config.storage[planned.cell.storage], layout.files_of(planned.copy_key)
    if storage.kind == "local":
        with local.serve(storage, files) as data:
            yield data
        return
    from loaderbench.storage import remote  # boto3 is slow to import

    assert planned.upload_key
    checked_outcome(layout.UPLOAD, planned.upload_key)
    state = layout.marker(layout.UPLOAD, planned.upload_key).parent
    with (
        remote.connect(storage, files, state, log, minio_program) as connection,
        remote.serve(storage, connection, seed=seed) as data,
    ):
        yield data


def absolute_steps(dataset: Dataset) -> tuple[Step, ...]:
    """Return the transform's steps with absolute paths, since a worker has another folder and home."""
    return (_absolute(dataset.function),) if dataset.function else dataset.steps()


def absolute_decoder(decoder: str) -> str:
    function = Function.named_in(decoder)
    return f"{_absolute(function).file}:{function.name}" if function else decoder


def _absolute(function: Function) -> Function:
    return replace(function, file=str(user_path(function.file).absolute()))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")
