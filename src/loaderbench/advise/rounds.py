"""A round is an ordinary run of the workflow, whose config is kept with the results."""

import contextlib
import logging
import signal
import subprocess
import time
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from loaderbench.advise.question import DATASET, Question
from loaderbench.advise.sizing import Sizing
from loaderbench.analysis import tables
from loaderbench.config.experiments import Experiments
from loaderbench.config.loading import load_config
from loaderbench.datasets.sources import locate
from loaderbench.errors import UserError
from loaderbench.files import atomic_path, digest, read_json, remove, write_json
from loaderbench.jobs.launch import workflow_command, workflow_variables
from loaderbench.plan.layout import Results
from loaderbench.plan.plan import Plan
from loaderbench.plan.planner import Planner
from loaderbench.system import proctree

logger = logging.getLogger(__name__)

JOB_OVERHEAD_S = 1.0  # around a record's own start and end


class Rounds:
    def __init__(self, question: Question) -> None:
        """Carries on with earlier rounds if they were for the same question and the same data."""
        self.question, self.results = question, Results.named(question.config.name)
        self._folder = self.results.folder / "rounds"
        self._experiments: dict[str, Any] = {}
        state = self._folder / "sizing.json"
        key = digest(question.shared, question.grid, question.budget_s, locate(question.found.settings).key)
        if not state.exists() or read_json(state)["key"] != key:
            if self.results.plan.exists() and not self._folder.exists():
                raise UserError(
                    f"{self.results.folder} holds the results of another run. Choose another --name."
                )
            sizing = Sizing.of(question)
            for stale in [*self._folder.glob("*.yaml"), *self.results.advice]:
                remove(stale)
            write_json(state, {"key": key, "sizing": asdict(sizing)})
        self.sizing = Sizing(**read_json(state)["sizing"])

    def build_environments(self) -> None:
        path = self._write("environments", [{}], repetitions=1)
        del self._experiments["environments"]
        if not all(adapter.environment.is_ready() for adapter in self._plan(path).adapters.values()):
            self._start("envs", path, deadline=None, must_succeed=False)  # the cells will say which failed
        path.unlink()

    def measure(
        self, name: str, grids: list[dict[str, Any]], deadline: float, repetitions: int = 1
    ) -> pd.DataFrame:
        """The round's rows. At the deadline it is cut down to what is measured, if anything is."""
        path = self._folder / f"{name}.yaml"
        if path.exists():
            earlier = yaml.safe_load(path.read_text("utf-8"))
            grids, repetitions = earlier["experiments"][name], earlier["repetitions"]
        elif not grids:
            return pd.DataFrame(columns=tables.COLUMNS)
        self._write(name, grids, repetitions)
        plan = self._plan(path)
        keys = (key for planned in plan.cells_in(name) for key in planned.records)
        missing = [key for key in keys if not self.results.record(key).exists()]
        if missing:
            logger.info(f"\nRound {len(self._experiments)}, {name}: {len(missing)} jobs ({path})")
            if not self._start("summarise", path, deadline):
                logger.info("The round's time is up.")
                plan = self._cut_down(name, path, plan)
        return tables.measurements(plan, plan.cells_in(name))

    def publish(self, name: str) -> None:
        """Draw a round's figure, and the tables of all."""
        path = self._folder / f"{name}.yaml"
        self._write(name, self._experiments[name], yaml.safe_load(path.read_text("utf-8"))["repetitions"])
        self._start(name, path, deadline=None)

    def _cut_down(self, name: str, path: Path, plan: Plan) -> Plan:
        done = {
            planned.cell: sum(self.results.record(key).exists() for key in planned.records)
            for planned in plan.cells_in(name)
        }
        if grids := [cell.model_dump(exclude_none=True) for cell, count in done.items() if count]:
            return self._plan(self._write(name, grids, min(filter(None, done.values()))))
        del self._experiments[name]
        path.unlink()
        return plan

    def _write(self, name: str, grids: list[dict[str, Any]], repetitions: int) -> Path:
        self._experiments[name] = [self.question.grid | grid for grid in grids]
        dataset = self.question.shared["datasets"][DATASET] | {"limit": self.sizing.samples}
        own = {"datasets": {DATASET: dataset}, "repetitions": repetitions, "experiments": self._experiments}
        # A hang must not take the whole budget.
        own |= {"timeout_s": round(max(60, self.question.budget_s / 10)), "run": [name]}
        text = yaml.safe_dump(self.question.shared | own, sort_keys=False, default_flow_style=None)
        with atomic_path(path := self._folder / f"{name}.yaml") as partial:
            partial.write_text(text, "utf-8")
        return path

    def _plan(self, path: Path) -> Plan:
        config, defined = load_config([path])
        experiments = Experiments(config, defined)
        return Planner(config, experiments).plan(experiments.run)

    def _start(self, target: str, config: Path, deadline: float | None, *, must_succeed: bool = True) -> bool:
        """Returns whether it finished. Only progress is shown, and the rest goes to a log."""
        log = self.results.log("rounds", config.stem)
        log.parent.mkdir(parents=True, exist_ok=True)
        command = workflow_command([target, "--configfile", str(config)])
        with log.open("w") as output, log.open(errors="replace") as printed:
            process = subprocess.Popen(
                command,
                env=workflow_variables(),
                stdout=output,
                stderr=output,
                preexec_fn=proctree.die_with_parent,
            )
            try:
                while process.poll() is None and (deadline is None or time.monotonic() < deadline):
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(0.5)
                    _show_progress(printed.readlines())
            finally:
                # Its jobs end with it, and keep what they have finished.
                process.kill()
                process.wait()
        if process.returncode > 0 and must_succeed:
            cause = log.read_text(errors="replace").partition("loaderbench: ")[2].partition("\n\n")[0]
            raise UserError(f"{cause.strip() or 'the workflow failed.'}\nThe round's log is {log}.")
        return process.returncode != -signal.SIGKILL


def _show_progress(lines: list[str]) -> None:
    for line in lines:
        if line.startswith(("Building the", "Ingested", "Skipped", "Uploading")) or " done, " in line:
            logger.info(line.rstrip().replace(f"] {DATASET}, ", "] "))


def job_seconds(rows: pd.DataFrame) -> Any:
    spans = zip(rows["started_at"], rows["ended_at"], strict=True)
    seconds = [
        (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds() for start, end in spans
    ]
    return pd.Series(seconds, rows.index, float) + JOB_OVERHEAD_S
