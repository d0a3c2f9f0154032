"""One repetition of one ceiling, from its plan to its file."""

from pathlib import Path

from loaderbench.datasets.ingest import read_summary
from loaderbench.files import write_json
from loaderbench.harness.processes import run_in_library
from loaderbench.harness.reading import read_bytes_per_s
from loaderbench.jobs.measure import absolute_steps, serve
from loaderbench.jobs.prepare import read_outcome
from loaderbench.plan import layout
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.records import FORMAT_VERSION, CellError
from loaderbench.system.machine import describe_machine
from loaderbench.worker.child import AdapterCode


def ceiling(plan: Plan, log: Path, key: str) -> None:
    kind, cells = plan.by_ceiling[key]
    outcome = {"format_version": FORMAT_VERSION, "ceiling": kind, "machine": describe_machine()}
    try:
        speed = _decoding(plan, cells, log) if kind == "decode" else _reading(plan, cells[0], log)
        outcome |= {"status": "ok", "reason": "", "samples_per_s": speed}
    except CellError as error:
        outcome |= {"status": error.status, "reason": error.reason}
    write_json(plan.results.ceiling(key), outcome)


def _reading(plan: Plan, planned: PlannedCell, log: Path) -> float:
    stored_bytes: int = read_outcome(layout.COPY, planned.copy_key)["stored_bytes"]
    with serve(plan, planned, 0, log) as data:
        speed = read_bytes_per_s(layout.files_of(planned.copy_key), data, warm=planned.cell.start == "warm")
    return speed / stored_bytes * read_summary(_samples(plan, planned)).count


def _decoding(plan: Plan, cells: list[PlannedCell], log: Path) -> float:
    """In any library's environment, since all hold the same decoder."""
    dataset = plan.config.datasets[cells[0].cell.dataset]
    adapters = (plan.adapters[planned.cell.library] for planned in cells)
    adapter = min(
        adapters, key=lambda own: (not own.environment.is_ready(), bool(own.environment.own_python))
    )
    task = (_samples(plan, cells[0]).absolute(), dataset.task, absolute_steps(dataset))
    module, timeout_s = "loaderbench.worker.decoding", plan.config.timeout_s
    return float(
        sum(run_in_library(adapter.interpreter(), AdapterCode(), module, task, log=log, timeout_s=timeout_s))
    )


def _samples(plan: Plan, planned: PlannedCell) -> Path:
    return layout.marker(layout.SAMPLES, plan.sources[planned.cell.dataset].key).parent
