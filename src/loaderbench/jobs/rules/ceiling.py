"""Measure how fast a cell's data can be read alone, or decoded alone, which bounds every loader."""

import logging
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from loaderbench.datasets.ingest import read_summary
from loaderbench.files import write_json
from loaderbench.harness.install.addons import addon_folders, linker_variables
from loaderbench.harness.launch.launcher import Launcher
from loaderbench.harness.timing.passes import Conductor, Policy, passes_that_count, watching
from loaderbench.harness.timing.read_ceiling import reading_speed
from loaderbench.harness.timing.yardstick import IDENTITY, Turn
from loaderbench.jobs.rules.measure import (
    absolute_decoder,
    absolute_steps,
    policy_of,
    serve,
)
from loaderbench.jobs.rules.prepare import imports_of_copy
from loaderbench.jobs.rules.stored_data import checked_outcome, checked_samples
from loaderbench.plan import layout
from loaderbench.plan.adapters import origins_of
from loaderbench.plan.history.versions import REVISION, version_of
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.plan.reuse.dependencies import dependencies_of
from loaderbench.records import FORMAT_VERSION, Ceiling, CellError
from loaderbench.system.limits import usable_cores
from loaderbench.system.machine import describe_machine
from loaderbench.worker.protocol import AdapterCode, Preload
from loaderbench.worker.task import DecodingTask

logger = logging.getLogger(__name__)


class Speed(NamedTuple):
    samples_per_s: float
    busy_cores: float
    turns: list[Turn]
    is_disturbed: bool


def ceiling(plan: Plan, log: Path, key: str) -> None:
    """Measure one repetition of a ceiling, and write its file."""
    kind, cells = plan.by_ceiling[key]
    planned = next(planned for planned in cells if not planned.outdated)
    cell = planned.cell
    imported: dict[str, str] = {}
    result = Ceiling(
        format_version=FORMAT_VERSION,
        revision=version_of(REVISION),
        ceiling=kind,
        method=planned.method,
        status="ok",
        reason="",
        machine=describe_machine(),
        gpu_expected=plan.expects_gpu,
        yardstick=IDENTITY,
    )
    try:
        speed = _reading(plan, planned, log) if kind == "read" else _decoding(plan, cells, log, imported)
        result["samples_per_s"] = speed.samples_per_s
        result["busy_cores"] = speed.busy_cores
        result["disturbed"] = speed.is_disturbed
        if speed.turns:
            result["yardstick_per_s"], result["yardstick_alone_per_s"] = Turn.mean(speed.turns)
        logger.debug(f"{speed.samples_per_s:,.0f} samples/s")
    except CellError as error:
        result["status"], result["reason"] = error.status, error.reason
        logger.debug(f"{error.status}: {error.reason}")
    origins = origins_of(kind, plan.adapters[cell.library], plan.config.datasets[cell.dataset], cell.decoder)
    if kind == "read":
        imported |= imports_of_copy(planned.copy_key)
    result["dependencies"] = dependencies_of(imported, origins, plan.thread_limits, plan.variables)
    write_json(plan.results.ceiling(key), result)


def _reading(plan: Plan, planned: PlannedCell, log: Path) -> Speed:
    """Return the speed of reading the cell's copy alone."""
    stored_bytes = checked_outcome(layout.COPY, planned.copy_key)["stored_bytes"]
    count = read_summary(checked_samples(plan, planned.cell.dataset)).count
    files, is_warm = layout.files_of(planned.copy_key), planned.cell.start == "warm"
    is_cached = is_warm and plan.config.storage[planned.cell.storage].kind == "local"
    policy = replace(policy_of(plan, planned), may_slice=plan.config.yardstick and is_cached)
    turns: list[Turn] = []

    def take_turn() -> None:
        if yardstick:
            turns.append(yardstick.take_turn())

    with serve(plan, planned, 0, log) as data, watching(policy, data.helpers) as (monitor, yardstick):
        while True:
            turns.clear()
            before = monitor.read()
            bytes_per_s, busy_cores = reading_speed(files, data, warm=is_warm, after_turn=take_turn)
            disturbance = monitor.judge(before, monitor.read())
            if not (disturbance and monitor.may_try_again(disturbance)):
                return Speed(bytes_per_s / stored_bytes * count, busy_cores, turns, bool(disturbance))


def _decoding(plan: Plan, cells: list[PlannedCell], log: Path, imported: dict[str, str]) -> Speed:
    """Return the speed of the transform alone. Any library's environment serves: all hold one decoder."""
    config, cell = plan.config, cells[0].cell
    dataset = config.datasets[cell.dataset]
    adapter = min(
        (plan.adapters[planned.cell.library] for planned in cells),
        key=lambda adapter: (not adapter.environment.is_ready(), bool(adapter.environment.own_python)),
    )
    samples = checked_samples(plan, cell.dataset).absolute()
    needed = [*dataset.workload.addons_of(cell.decoder), *plan.addons_to_decode(cell.dataset)]
    addons = addon_folders(needed, adapter.environment)
    count = read_summary(samples).count
    task = DecodingTask(
        samples, dataset.task, count, absolute_steps(dataset), absolute_decoder(cell.decoder), addons
    )
    # A server has imported its adapter, whose files must not count among this ceiling's.
    code, server = (AdapterCode(), None) if adapter.origins else (adapter.code, adapter.name)
    launcher = Launcher(adapter.interpreter(), log, config.timeout_s, code, imported, server, Preload.TORCH)
    launcher = replace(launcher, variables=adapter.environment.variables | linker_variables(needed))
    policy = Policy(1, config.min_timed_s, config.yardstick, config.wait_for_quiet_s)
    with watching(policy, {}) as (monitor, yardstick):
        conductor = Conductor(policy, monitor, yardstick)
        cores = launcher.run("decoding", task, watch=conductor)
    counted, pauses = passes_that_count(conductor.made), conductor.pauses
    speeds = [
        sum(count / pauses.own_seconds(span) for count, span in on_each_core)
        for made, *on_each_core in zip(conductor.made, *cores, strict=True)
        if made in counted
    ]
    turns = [pauses.mean_turn(made.span) for made in counted if made.is_sliced]
    return Speed(fmean(speeds), usable_cores(), turns, bool(counted[0].disturbance))
