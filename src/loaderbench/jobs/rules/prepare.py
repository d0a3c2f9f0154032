"""The stages before measuring: environments, downloads, ingest and conversion."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from loaderbench.config.cells import Grid
from loaderbench.config.datasets import OfficialSettings
from loaderbench.config.schema import Config
from loaderbench.datasets import download
from loaderbench.datasets import ingest as ingestion
from loaderbench.datasets.boxes import describe_changes
from loaderbench.datasets.inspection import first_lines
from loaderbench.datasets.scale import describe_scale
from loaderbench.errors import UserError, error_context
from loaderbench.files import atomic_path, files_in, remove, write_json
from loaderbench.harness.install.addons import addon_folders, linker_variables
from loaderbench.harness.install.conda_forge import minio_program
from loaderbench.harness.launch.launcher import Launcher
from loaderbench.jobs.preflight.inputs import check_filter
from loaderbench.jobs.rules.stored_data import checked_samples
from loaderbench.libraries import built_in_names
from loaderbench.logs import JOB_ENDED, PROGRESS, ROUTINE, printable
from loaderbench.plan import layout
from loaderbench.plan.adapters import Adapter, origins_of, resolve_adapter
from loaderbench.plan.data.twins import note_content
from loaderbench.plan.plan import Plan
from loaderbench.plan.reuse.dependencies import dependencies_of
from loaderbench.plan.stored.markers import read_marker
from loaderbench.plan.stored.upgrade import StoredDependencies
from loaderbench.records import CellError
from loaderbench.signatures import SIGNATURE, sign
from loaderbench.worker.task import WritingTask
from loaderbench.workload import TEXT, WORKLOADS

logger = logging.getLogger(__name__)


def build_environments(plan: Plan, log: Path, *libraries: str) -> None:
    """Build every environment, and report all failures together."""
    grids = [grid for grids in plan.config.experiments.values() for grid in grids]
    used = [
        plan.config.datasets[name] for grid in grids for name in grid.dataset if name in plan.config.datasets
    ]
    has_trials = any(settings.kind == "auto" or not settings.workload.is_raced for settings in used)
    adapters = [resolve_adapter(library, plan.config) for library in libraries]
    if has_trials:
        own = [library for library in libraries if library in built_in_names(TEXT.adapters_in)]
        adapters += [resolve_adapter(library, plan.config, TEXT.adapters_in) for library in own]
    decoders = sorted({name for grid in grids for name in _decoder_addons(plan.config, grid)})
    builders: list[Callable[[], object]] = [partial(linker_variables, decoders)]
    for adapter in adapters:
        addons = ["avif", *decoders, *adapter.declared.s3_modules]  # only ingest tells whether AVIF is needed
        if has_trials or any(True in grid.resume for grid in grids):
            addons += adapter.declared.resume_packages
        builders += [adapter.environment.ensure, partial(addon_folders, addons, adapter.environment)]
    if any(storage.kind == "minio" for storage in plan.config.storage.values()):
        builders.append(minio_program)
    problems = []
    for build in builders:
        try:
            build()
        except CellError as error:
            problems.append(error.reason)
    if problems:
        raise UserError("\n".join(problems))
    logger.info(f"The environments of {', '.join(libraries)} are ready.")


def _decoder_addons(config: Config, grid: Grid) -> Iterator[str]:
    """Name what a grid's decoders import. Until its files are read, a data set may be of any workload."""
    for settings in (config.datasets[name] for name in grid.dataset if name in config.datasets):
        for workload in WORKLOADS.values() if settings.kind == "auto" else [settings.workload]:
            for decoder in grid.decoder:
                yield from workload.addons_of(decoder)


def fetch(plan: Plan, log: Path, dataset: str) -> None:
    settings = plan.config.datasets[dataset]
    assert isinstance(settings, OfficialSettings)
    with error_context(f"datasets.{dataset}"):
        download.download(settings)
    logger.info(f"The real {dataset} is in {settings.path}.")


def ingest(plan: Plan, log: Path, key: str) -> None:
    """Make the samples, which data sets of equal settings share."""
    names = [name for name, source in plan.sources.items() if source.key == key]
    settings, source = plan.config.datasets[names[0]], plan.sources[names[0]]
    with error_context(f"datasets.{names[0]}"):
        summary = ingestion.ingest(settings, source, plan.samples_folder(names[0]))
    if source.witness:
        note_content(key, source.witness, summary.content)
    for name in names:
        with error_context(f"datasets.{name}"):
            check_filter(plan, name, summary)
    facts = [f"{summary.files or summary.count:,} {settings.workload.items} ({source.provenance})"]
    if summary.converted and settings.store_format:
        facts.append(f"{summary.converted:,} converted to RGB JPEG")
    if settings.store_size:
        facts.append(f"stored with a shorter side of at most {settings.store_size} pixels")
    logger.info(f"Ingested {', '.join(names)}: {', '.join(facts)}", extra=ROUTINE)
    log_findings(", ".join(names), summary)


def log_findings(name: str, summary: ingestion.SamplesSummary) -> None:
    """Say what an ingest found to be unusual, and what it skipped."""
    if summary.white:
        logger.info(f"The scale of {name}: {describe_scale(summary.white)}.", extra=PROGRESS)
    notes = [f"Note: {note}" for note in summary.notes]
    for line in [*describe_changes(summary.box_changes), *notes]:
        logger.info(printable(line), extra=PROGRESS)
    if skipped := [f"  {path}: {reason}" for path, reason in summary.skipped]:
        logger.info("\n".join([f"Skipped {len(skipped):,}:", *first_lines(skipped)]), extra=PROGRESS)
        logger.debug("\n".join(["All that was skipped:", *skipped]))


def convert(plan: Plan, log: Path, key: str) -> None:
    """Write one copy. If that fails, its marker says why, and each cell that needs it records that."""
    readers = [planned.cell for planned in plan.readers_of(key)]
    dataset = readers[0].dataset
    imported: dict[str, str] = {}
    marker = layout.marker(layout.COPY, key)
    sign(marker.parent)
    for path in marker.parent.iterdir():
        if path.name not in (marker.name, SIGNATURE):  # an earlier copy's manifest must not outlive it
            remove(path)
    # Where libraries share a format, one that cannot be installed must not fail the others.
    adapters = {cell.library: plan.adapter_of(cell) for cell in readers}
    for adapter in adapters.values():
        try:
            samples = checked_samples(plan, dataset)
            outcome = write_copy(plan, adapter, dataset, samples, layout.files_of(key), log, imported)
            size = f"{outcome['stored_bytes'] / 1e6:,.1f} MB"
            logger.info(f"Converted {dataset} to {adapter.format}: {size}", extra=ROUTINE | JOB_ENDED)
            break
        except CellError as error:
            prefix = "" if error.status == "unavailable" else "the conversion stopped: "
            outcome = {"status": error.status, "reason": prefix + error.reason}
            logger.debug(f"{adapter.name} could not write it: {error.reason}")
    origins = origins_of("copy", adapter, plan.config.datasets[dataset])
    outcome["dependencies"] = dependencies_of(imported if origins else {}, origins, {}, {})
    write_json(marker, outcome)


def write_copy(
    plan: Plan,
    adapter: Adapter,
    dataset: str,
    samples: Path,
    folder: Path,
    log: Path,
    imported: dict[str, str],
) -> dict[str, Any]:
    launcher = Launcher(
        adapter.interpreter(), log, plan.config.timeout_s, adapter.code, imported, adapter.name
    )
    launcher = replace(launcher, variables=adapter.environment.variables)
    with atomic_path(folder) as unfinished:
        unfinished.mkdir()
        kind = plan.config.datasets[dataset].task
        addons = addon_folders(plan.addons_to_decode(dataset), adapter.environment)
        folders = samples.absolute(), unfinished.absolute()
        task = WritingTask(adapter.code, *folders, kind, adapter.uses_remote_writer, addons)
        [seconds] = launcher.run("write_format", task)
    sizes = [path.stat().st_size for path in files_in(folder)]
    return {"status": "ok", "convert_s": seconds, "stored_bytes": sum(sizes), "files": len(sizes)}


def imports_of_copy(key: str) -> dict[str, str]:
    """Return the user's files that were imported to write a copy, each with its SHA-256."""
    written = read_marker(layout.COPY, key)
    noted = written.get("dependencies") if written else None
    dependencies = StoredDependencies().of(layout.marker(layout.COPY, key), noted)
    return dict(dependencies["files"]) if dependencies else {}
