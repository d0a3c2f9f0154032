"""A round is an ordinary run of the workflow, whose config is kept with the results."""

import contextlib
import logging
import math
import signal
import subprocess
import time
from dataclasses import asdict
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
from loaderbench.logs import EventReader
from loaderbench.plan.layout import Results
from loaderbench.plan.plan import Plan
from loaderbench.plan.planner import Planner
from loaderbench.system.proctree import die_with_parent

logger = logging.getLogger(__name__)

PASSES = 2


class Rounds:
    def __init__(self, question: Question) -> None:
        """Carry on with the earlier rounds if they were for the same question and data, or start anew."""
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
            sizing = Sizing.for_question(question)
            for stale in [*self._folder.glob("*.yaml"), *self.results.advice]:
                remove(stale)
            write_json(state, {"key": key, "sizing": asdict(sizing)})
        self.sizing = Sizing(**read_json(state)["sizing"])

    def build_environments(self) -> None:
        path = self._write_config("environments", [{}], repetitions=1)
        del self._experiments["environments"]
        if not all(adapter.environment.is_ready() for adapter in self._plan(path).adapters.values()):
            self._run_workflow("envs", path, must_succeed=False)  # the cells will say which failed
        path.unlink()

    def measure(
        self, name: str, grids: list[dict[str, Any]], deadline: float, repetitions: int = 1
    ) -> pd.DataFrame:
        """Run a round and return its rows. At the deadline, the round shrinks to what it has measured."""
        path = self._folder / f"{name}.yaml"
        if path.exists():
            earlier = yaml.safe_load(path.read_text("utf-8"))
            grids, repetitions = earlier["experiments"][name], earlier["repetitions"]
        elif not grids:
            return pd.DataFrame(columns=tables.COLUMNS)
        plan = self._plan(self._write_config(name, grids, repetitions))
        keys = (key for planned in plan.cells_in(name) for key in planned.records)
        if missing := [key for key in keys if not self.results.record(key).exists()]:
            logger.info(f"\nRound {len(self._experiments)}, {name}: {len(missing)} jobs ({path})")
            if not self._run_workflow("summarise", path, deadline):
                logger.info("The round's time is up.")
                plan = self._keep_only_measured(name, path, plan)
        return tables.measurements(plan, plan.cells_in(name))

    def publish(self, name: str) -> None:
        """Draw one round's figure, and write the tables of all rounds."""
        path = self._folder / f"{name}.yaml"
        repetitions = yaml.safe_load(path.read_text("utf-8"))["repetitions"]
        self._run_workflow(name, self._write_config(name, self._experiments[name], repetitions))

    def _keep_only_measured(self, name: str, path: Path, plan: Plan) -> Plan:
        """Rewrite a round's config to hold only what has records, and return its plan."""
        done = {
            planned.cell: sum(self.results.record(key).exists() for key in planned.records)
            for planned in plan.cells_in(name)
        }
        if grids := [cell.model_dump(exclude_none=True) for cell, count in done.items() if count]:
            return self._plan(self._write_config(name, grids, min(filter(None, done.values()))))
        del self._experiments[name]
        path.unlink()
        return plan

    def _write_config(self, name: str, grids: list[dict[str, Any]], repetitions: int) -> Path:
        self._experiments[name] = [self.question.grid | grid for grid in grids]
        dataset = self.question.shared["datasets"][DATASET] | {"limit": self.sizing.samples}
        config = self.question.shared | {"datasets": {DATASET: dataset}, "repetitions": repetitions}
        config |= {"experiments": self._experiments, "run": [name], "passes": PASSES}
        config["timeout_s"] = round(max(60, self.question.budget_s / 10))  # a hang must not use up the budget
        config["wait_for_quiet_s"] = round(self.question.budget_s / 100)
        config["refresh"] = True  # not in `shared`, whose digest says whether earlier rounds are kept
        with atomic_path(path := self._folder / f"{name}.yaml") as partial:
            partial.write_text(yaml.safe_dump(config, sort_keys=False, default_flow_style=None), "utf-8")
        return path

    def _plan(self, path: Path) -> Plan:
        config, defined = load_config([path])
        experiments = Experiments(config, defined)
        return Planner(config, experiments).plan(experiments.run)

    def _run_workflow(
        self, target: str, config: Path, deadline: float = math.inf, *, must_succeed: bool = True
    ) -> bool:
        """Run the workflow, showing only its progress, and return whether it ended before the deadline."""
        log = self.results.log("rounds", config.stem)
        log.parent.mkdir(parents=True, exist_ok=True)
        command = workflow_command([target, "--configfile", str(config)])
        events, errors = EventReader(self.results.events), []
        with log.open("w") as output:
            process = subprocess.Popen(
                command, env=workflow_variables(), stdout=output, stderr=output, preexec_fn=die_with_parent
            )
        try:
            # Only `wait` sets the return code, so the events are read once more after the end.
            while process.returncode is None and time.monotonic() < deadline:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.5)
                for event in events.new_events():
                    if event["kind"] == "error":
                        errors.append(event["message"])
                    else:  # every cell has the same data set, whose name the user never chose
                        logger.info(event["message"].replace(f"] {DATASET}, ", "] "))
        finally:
            process.kill()  # its jobs end with it, and keep what they have finished
            process.wait()
        if process.returncode > 0 and must_succeed:
            raise UserError(f"{errors[0] if errors else 'the workflow failed.'}\nThe round's log is {log}.")
        return process.returncode != -signal.SIGKILL
