"""Run the workflow as one round of a longer command, as `advise` and `gate` do."""

import contextlib
import logging
import math
import signal
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from loaderbench.config.cells import Cell
from loaderbench.config.experiments import Experiments
from loaderbench.config.loading import load_config
from loaderbench.datasets.sources import Source
from loaderbench.errors import UserError
from loaderbench.harness.install.addons import addon_folders, linker_variables
from loaderbench.jobs.launch import workflow_command, workflow_variables
from loaderbench.logs import EventReader
from loaderbench.plan.layout import Results
from loaderbench.plan.plan import Plan
from loaderbench.plan.planner import SOURCES, SOURCES_VARIABLE, Planner
from loaderbench.records import CellError
from loaderbench.system.proctree import die_with_parent

logger = logging.getLogger(__name__)


class Progress:
    """Shows the workflow's own lines, and keeps its first error."""

    shows_job_ends = True

    def __init__(self, results: Results) -> None:
        self._events, self.error = EventReader(results.events), ""

    def show_news(self) -> None:
        for event in self._events.new_events():
            if event["kind"] == "error":
                self.error = self.error or event["message"]
            elif self.shows_job_ends or not event["ends_job"]:
                logger.info(event["message"])


def plan_of(settings: dict[str, Any], sources: dict[str, Source] | None = None) -> Plan:
    """Plan what a round with this config would run. The files of the given `sources` are not listed again."""
    config, defined = load_config(overrides=[settings])
    experiments = Experiments(config, defined)
    return Planner(config, experiments, located=sources).plan(experiments.run)


def run_workflow(
    results: Results,
    target: str,
    config: Path,
    progress: Progress,
    deadline: float = math.inf,
    sources: dict[str, Source] | None = None,
) -> bool:
    """Run the workflow, showing only its progress, and return whether it ended before the deadline."""
    log = results.log("rounds", config.stem)
    log.parent.mkdir(parents=True, exist_ok=True)
    command = workflow_command([target, "--configfile", str(config)])
    variables = workflow_variables() | {SOURCES_VARIABLE: SOURCES.dump_json(sources or {}).decode()}
    with log.open("w") as output:
        process = subprocess.Popen(
            command, env=variables, stdout=output, stderr=output, preexec_fn=die_with_parent
        )
    try:
        # Only `wait` sets the return code, so the events are read once more after the end.
        while process.returncode is None and time.monotonic() < deadline:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            progress.show_news()
    finally:
        process.kill()  # its jobs end with it, and keep what they have finished
        process.wait()
    if process.returncode > 0:
        raise UserError(f"{progress.error or 'the workflow failed.'}\nThe round's log is {log}.")
    return process.returncode != -signal.SIGKILL


def build_environments(plan: Plan, cells: Iterable[Cell]) -> float:
    """Build what these cells need, and return the seconds of that. They will say what could not be built."""
    started = time.monotonic()
    for cell in dict.fromkeys(cells):
        with contextlib.suppress(CellError):
            environment = plan.adapters[cell.library].environment
            environment.ensure()
            addon_folders(plan.addons_of(cell), environment)
            linker_variables(plan.addons_of(cell))
    return time.monotonic() - started
