"""One repetition of one ceiling, from its plan to its file."""

import logging
from pathlib import Path

from loaderbench.datasets.ingest import read_summary
from loaderbench.files import write_json
from loaderbench.harness.processes import run_in_library
from loaderbench.harness.reading import read_bytes_per_s
from loaderbench.jobs.measure import absolute_steps, serve
from loaderbench.jobs.prepare import imports_of_copy, read_outcome
from loaderbench.plan import layout
from loaderbench.plan.adapters import origins_of
from loaderbench.plan.dependencies import dependencies_of
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.records import FORMAT_VERSION, Ceiling, CellError
from loaderbench.system.machine import describe_machine
from loaderbench.worker.child import AdapterCode

logger = logging.getLogger(__name__)


def ceiling(plan: Plan, log: Path, key: str) -> None:
    """Measure one repetition of a ceiling, and write its file."""
    kind, cells = plan.by_ceiling[key]
    planned = next(planned for planned in cells if not planned.outdated)
    cell = planned.cell
    imported = imports_of_copy(planned.copy_key) if kind == "read" else {}
    result = Ceiling(
        format_version=FORMAT_VERSION,
        ceiling=kind,
        method=planned.method,
        status="ok",
        reason="",
        machine=describe_machine(),
    )
    try:
        speed = _reading(plan, planned, log) if kind == "read" else _decoding(plan, cells, log, imported)
        result["samples_per_s"] = speed
        logger.debug(f"{speed:,.0f} samples/s")
    except CellError as error:
        result["status"], result["reason"] = error.status, error.reason
        logger.debug(f"{error.status}: {error.reason}")
    origins = origins_of(kind, plan.adapters[cell.library], plan.config.datasets[cell.dataset])
    result["dependencies"] = dependencies_of(imported, origins, plan.thread_limits)
    write_json(plan.results.ceiling(key), result)


def _reading(plan: Plan, planned: PlannedCell, log: Path) -> float:
    """Return the speed of reading the cell's copy alone, in samples a second."""
    stored_bytes: int = read_outcome(layout.COPY, planned.copy_key)["stored_bytes"]
    with serve(plan, planned, 0, log) as data:
        speed = read_bytes_per_s(layout.files_of(planned.copy_key), data, warm=planned.cell.start == "warm")
    return speed / stored_bytes * read_summary(plan.samples_folder(planned.cell.dataset)).count


def _decoding(plan: Plan, cells: list[PlannedCell], log: Path, imported: dict[str, str]) -> float:
    """Return the speed of the transform alone. Any library's environment serves: all hold one decoder."""
    dataset = plan.config.datasets[cells[0].cell.dataset]
    adapter = min(
        (plan.adapters[planned.cell.library] for planned in cells),
        key=lambda adapter: (not adapter.environment.is_ready(), bool(adapter.environment.own_python)),
    )
    task = (plan.samples_folder(cells[0].cell.dataset).absolute(), dataset.task, absolute_steps(dataset))
    python, module, timeout_s = adapter.interpreter(), "loaderbench.worker.decoding", plan.config.timeout_s
    speeds = run_in_library(
        python, AdapterCode(), module, task, log=log, timeout_s=timeout_s, imported=imported
    )
    return float(sum(speeds))
