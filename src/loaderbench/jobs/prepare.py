"""The stages before measuring: environments, downloads, ingest and conversion."""

import logging
from pathlib import Path
from typing import Any

from loaderbench.config.datasets import OfficialSettings
from loaderbench.datasets import download
from loaderbench.datasets import ingest as ingestion
from loaderbench.datasets.inspection import listed
from loaderbench.errors import UserError, error_context
from loaderbench.files import atomic_path, files_in, read_json, remove, write_json
from loaderbench.harness.conda_forge import minio_program
from loaderbench.harness.processes import run_in_library
from loaderbench.jobs.preflight.inputs import check_filter
from loaderbench.plan import layout
from loaderbench.plan.adapters import Adapter, resolve_adapter
from loaderbench.plan.plan import Plan
from loaderbench.records import CellError

logger = logging.getLogger(__name__)


def build_environments(plan: Plan, log: Path, *libraries: str) -> None:
    problems = []
    builders = [resolve_adapter(library, plan.config).environment.ensure for library in libraries]
    if any(storage.kind == "minio" for storage in plan.config.storage.values()):
        builders.append(minio_program)
    for build in builders:
        try:
            build()
        except CellError as error:
            problems.append(error.reason)
    if problems:
        raise UserError("\n".join(problems))
    logger.info(f"The environments of {', '.join(libraries)} are ready.")


def fetch(plan: Plan, log: Path, dataset: str) -> None:
    settings = plan.config.datasets[dataset]
    assert isinstance(settings, OfficialSettings)
    with error_context(f"datasets.{dataset}"):
        download.download(settings)
    logger.info(f"The real {dataset} is in {settings.path}.")


def ingest(plan: Plan, log: Path, key: str) -> None:
    names = [name for name, source in plan.sources.items() if source.key == key]
    source = plan.sources[names[0]]
    with error_context(f"datasets.{names[0]}"):
        summary = ingestion.ingest(
            plan.config.datasets[names[0]], source, layout.marker(layout.SAMPLES, key).parent
        )
    for name in names:
        with error_context(f"datasets.{name}"):
            check_filter(plan, name, summary)
    converted = f", {summary.converted:,} converted to RGB JPEG" if summary.converted else ""
    logger.info(f"Ingested {', '.join(names)}: {summary.count:,} images ({source.provenance}){converted}")
    if summary.skipped:
        lines = listed([f"  {path}: {reason}" for path, reason in summary.skipped])
        logger.info("\n".join([f"Skipped {len(summary.skipped):,}:", *lines]))
        log.write_text("".join(f"{path}: {reason}\n" for path, reason in summary.skipped), "utf-8")


def convert(plan: Plan, log: Path, key: str) -> None:
    readers = [planned.cell for planned in plan.readers_of(key)]
    dataset = readers[0].dataset
    remove(layout.marker(layout.COPY, key).parent)  # what describes an earlier copy must not outlive it
    # Where libraries share a format, one that cannot be installed must not fail the others.
    for adapter in [plan.adapters[library] for library in dict.fromkeys(cell.library for cell in readers)]:
        try:
            outcome = _write_copy(plan, adapter, dataset, layout.files_of(key), log)
            logger.info(f"Converted {dataset} to {adapter.format}: {outcome['stored_bytes'] / 1e6:,.1f} MB")
            break
        except CellError as error:
            prefix = "" if error.status == "unavailable" else "the conversion stopped: "
            outcome = {"status": error.status, "reason": prefix + error.reason}
    write_json(layout.marker(layout.COPY, key), outcome)


def _write_copy(plan: Plan, adapter: Adapter, dataset: str, folder: Path, log: Path) -> dict[str, Any]:
    python = adapter.interpreter()
    samples = layout.marker(layout.SAMPLES, plan.sources[dataset].key).parent
    with atomic_path(folder) as partial:
        partial.mkdir()
        task = (adapter.code, samples.absolute(), plan.config.datasets[dataset].task, partial.absolute())
        module = "loaderbench.worker.write_format"
        [seconds] = run_in_library(
            python, adapter.code, module, task, log=log, timeout_s=plan.config.timeout_s
        )
    sizes = [path.stat().st_size for path in files_in(folder)]
    return {"status": "ok", "convert_s": seconds, "stored_bytes": sum(sizes), "files": len(sizes)}


def read_outcome(pattern: str, key: str) -> dict[str, Any]:
    """What a conversion or an upload reported. Its failure is the failure of each cell that needs it."""
    outcome: dict[str, Any] = read_json(layout.marker(pattern, key))
    if outcome["status"] != "ok":
        raise CellError(outcome["status"], outcome["reason"])
    return outcome


def forget_failures(plan: Plan) -> None:
    """So that the next run that needs such a copy tries again."""
    markers = {layout.marker(layout.COPY, planned.copy_key) for planned in plan.cells}
    for marker in markers | {layout.marker(layout.UPLOAD, key) for key in plan.by_upload}:
        if marker.exists() and read_json(marker)["status"] != "ok":
            marker.unlink()
