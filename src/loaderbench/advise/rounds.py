"""Measure the advice's rounds. Each is an ordinary run of the workflow, whose config is kept."""

import logging
import math
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any, Generic, TypedDict, TypeVar

import pandas as pd
import yaml

from loaderbench.advise import editable
from loaderbench.advise.choice import Setup
from loaderbench.advise.progress import NUMBERED, SUBJECTS, RoundProgress
from loaderbench.advise.question import Question
from loaderbench.advise.sample import DataSample
from loaderbench.advise.script_run import seal_tried_script
from loaderbench.advise.workload import searching_for
from loaderbench.analysis.tables import raw_tables
from loaderbench.datasets.sources import Source
from loaderbench.errors import UserError
from loaderbench.files import digest, remove, write_json
from loaderbench.jobs.rounds import Progress, build_environments, plan_of, run_workflow
from loaderbench.notes import read_note
from loaderbench.plan.layout import Results
from loaderbench.plan.plan import Plan

logger = logging.getLogger(__name__)

S = TypeVar("S")

PASSES = 2
ROUND_OVERHEAD_S = 7  # for starting the workflow and writing its tables
SEARCH_VERSION = 3  # the rounds of another are not carried on


class SizingNote(TypedDict, Generic[S]):
    key: str
    sizing: S


class Rounds:
    def __init__(self, question: Question) -> None:
        """Carry on with the earlier rounds if they were for the same question and data, or start anew."""
        self.question, self.results = question, Results.named(question.config.name)
        self._folder = self.results.folder / "rounds"
        self._experiments: dict[str, Any] = {}
        self._repetitions: dict[str, int] = {}  # of each round
        self.building_s = 0.0  # which the budget leaves out
        state = self._folder / "sizing.json"
        if not state.exists():
            refuse_other_results(self.results)
        seal_tried_script(self.results)
        kind = searching_for(question.found).sizing
        kept = read_note(state, SizingNote[kind])  # type: ignore[valid-type]
        self.sizing: Any = kept["sizing"] if kept else kind.for_question(question)
        self._sample = DataSample(question, self.sizing)
        if not kept or kept["key"] != self._key():
            if kept:
                self.sizing = kind.for_question(question)
                self._sample = DataSample(question, self.sizing)
            editable.remove_unedited([*self._folder.glob("*.yaml"), *self.results.folder.glob("*.py")])
            remove(self.results.advice[0])
            write_json(state, {"key": self._key(), "sizing": asdict(self.sizing)})
        self._was_finished = self.results.advice[0].exists()

    def _key(self) -> str:
        asked = self.question.shared, self.question.grid, self.question.budget_s
        return digest(*asked, self._sample.identity, SEARCH_VERSION)

    def measure(self, name: str, grids: list[dict[str, Any]], deadline: float, repetitions: int = 1) -> bool:
        """Run a round, and tell whether it had jobs. At the deadline, it shrinks to what it has measured."""
        path = self.config_of(name)
        if path.exists():
            earlier = yaml.safe_load(path.read_text("utf-8"))
            grids, repetitions = earlier["experiments"][name], earlier["repetitions"]
        elif not grids or time.monotonic() > deadline or self._was_finished:
            return False
        self._write_config(name, grids, repetitions)
        plan = self._plan(self._config([name], repetitions))
        cells = {key: planned.cell for planned in plan.cells_in(name) for key in planned.records}
        missing = {key: cell for key, cell in cells.items() if not self.results.record(key).exists()}
        if not missing:
            return False
        for dataset in dict.fromkeys(cell.dataset for cell in missing.values()):
            self._sample.ingest(dataset)
        building_s = build_environments(plan, missing.values())
        self.building_s += building_s
        logger.info(f"\nMeasuring {SUBJECTS[name.partition(NUMBERED)[0]]}")
        progress = RoundProgress(self.results, missing, self.sizing)
        if not self._run_workflow("summarise", path, progress, deadline + building_s):
            logger.info("The time for that is up.")
            self._keep_only_measured(name, plan)
        return True

    def config_of(self, name: str) -> Path:
        return editable.place_for(self._folder / f"{name}.yaml")

    def setups_of(self, name: str) -> list[Setup]:
        """Return what a round measured, which is nothing if it did not take place."""
        return [Setup.from_row(grid) for grid in self._experiments.get(name, ())]

    def plan(self) -> Plan:
        """Return a plan that holds every repetition of every round so far."""
        return self._plan(self._config(list(self._experiments), max(self._repetitions.values())))

    def rows(self) -> pd.DataFrame:
        if not self._experiments:
            return pd.DataFrame(columns=raw_tables.COLUMNS)
        return raw_tables.measurements(self.plan())

    def publish(self) -> None:
        """Write the tables of all rounds, the figure of the one with the most repetitions, and the report."""
        name = max(self._repetitions, key=self._repetitions.__getitem__)
        # The report shows the advice, and the workflow does not know that it depends on that.
        remove(self.results.report)
        config = self._write_config(name, self._experiments[name], self._repetitions[name])
        self._run_workflow(name, config, RoundProgress(self.results, {}, self.sizing))

    def _keep_only_measured(self, name: str, plan: Plan) -> None:
        """Rewrite a round's config to hold only what has records."""
        done = {
            planned.cell: sum(self.results.record(key).exists() for key in planned.records)
            for planned in plan.cells_in(name)
        }
        if grids := [cell.model_dump(exclude_none=True) for cell, count in done.items() if count]:
            self._write_config(name, grids, min(filter(None, done.values())))
        else:
            del self._experiments[name], self._repetitions[name]
            editable.remove_unedited([self.config_of(name)])

    def _write_config(self, name: str, grids: list[dict[str, Any]], repetitions: int) -> Path:
        self._experiments[name] = [self.question.grid | grid for grid in grids]
        self._repetitions[name] = repetitions
        text = yaml.safe_dump(self._config([name], repetitions), sort_keys=False, default_flow_style=None)
        path = self.config_of(name)
        editable.write_sealed(path, text)
        return path

    def _config(self, run: list[str], repetitions: int) -> dict[str, Any]:
        datasets = {name: self._sample.datasets[name] for name in self._sources()}
        config = self.question.shared | {"datasets": datasets, "repetitions": repetitions}
        config |= {"experiments": self._experiments, "run": run, "passes": PASSES}
        config["timeout_s"] = round(max(60, self.question.budget_s / 10))  # a hang must not use up the budget
        config["wait_for_quiet_s"] = round(self.question.budget_s / 100)
        config["refresh"] = True  # not in `shared`, whose digest says whether earlier rounds are kept
        return config

    def _sources(self) -> dict[str, Source]:
        """Return the sources of the data sets that the rounds so far read."""
        grids = (grid for grids in self._experiments.values() for grid in grids)
        return {grid["dataset"]: self._sample.source(grid["dataset"]) for grid in grids}

    def _plan(self, settings: dict[str, Any]) -> Plan:
        return plan_of(settings, self._sources())

    def _run_workflow(
        self, target: str, config: Path, progress: Progress, deadline: float = math.inf
    ) -> bool:
        return run_workflow(self.results, target, config, progress, deadline, self._sources())


def refuse_other_results(results: Results) -> None:
    """Refuse a folder that no advice has used, if the rounds would replace anything in it."""
    outputs = results.plan, results.report, results.config, results.advice[0], results.figures
    for path in filter(Path.exists, [*outputs, *results.tables]):
        raise UserError(
            f"{results.folder} holds the results of another run, such as {path.name}. Choose another --name."
        )
