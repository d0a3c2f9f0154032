"""What the rules need to know: their inputs, their order, and which outputs are still missing."""

import re
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from loaderbench.config.cells import Cell
from loaderbench.config.datasets import OfficialSettings
from loaderbench.config.experiments import Experiments
from loaderbench.config.figures import SUFFIXES
from loaderbench.config.loading import load_config, read_overrides
from loaderbench.errors import UserError, did_you_mean, exit_on_user_error
from loaderbench.files import PACKAGE, code_digest, content_digest, digest
from loaderbench.jobs.run_lock import is_run_over
from loaderbench.logs import log_to_console
from loaderbench.plan import layout
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.plan.planner import Planner
from loaderbench.plan.repeating import repeating_config

TABLES_STAMP, REPORT_STAMP = "_tables", "_report"
ORDER_SLOTS = 1_000_000
WHOLE_MACHINE = 1000


def missing_keys(pattern: str | Path) -> str:
    """A wildcard constraint that leaves out what exists.

    Each output's name is a fingerprint, so one that exists is right. With no rule to make it,
    Snakemake cannot decide to redo it because an input was deleted or its metadata is gone.
    """
    before, _, after = str(pattern).partition("{key}")
    present = [str(path)[len(before) : -len(after)] for path in Path().glob(f"{before}*{after}")]
    return f"(?!(?:{'|'.join(map(re.escape, present))}){re.escape(after)})[^/]+" if present else "[^/]+"


def _refuse_repeated_options() -> None:
    """Snakemake would keep the last, and drop the others in silence."""
    given = [word.partition("=")[0] for word in sys.argv]
    for spellings in (("--config", "-C"), ("--configfile", "--configfiles")):
        if sum(word in spellings for word in given) > 1:
            raise UserError(f"{spellings[0]} is given twice. Give it once, followed by all its values.")


class Graph:
    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        log_to_console()
        if not workflow.is_main_process and is_run_over():
            sys.exit("loaderbench: this job waited in the queue while another run took its place.")
        self.config_files: list[Path] = list(workflow.config_settings.configfiles)
        with exit_on_user_error():
            _refuse_repeated_options()
            overrides = read_overrides(workflow.config_settings.config_args or ())
            self.config, defined = load_config(self.config_files, overrides)
            self.experiments = Experiments(self.config, defined)
        self.results = layout.Results.named(self.config.name)

    @cached_property
    def plan(self) -> Plan:
        """Made when a rule first asks, so that only the data that the targets use is touched."""
        if not self.workflow.is_main_process:
            return Plan.load(self.results.running_plan)
        with exit_on_user_error():
            return Planner(self.config, self.experiments).plan(self._requested())

    def _requested(self) -> list[str]:
        settings, experiments = self.workflow.dag_settings, self.experiments
        by_file = {
            self.results.figure(name, suffix).absolute(): figure.experiment
            for name, figure in experiments.figures.items()
            for suffix in SUFFIXES
        }
        wanted = set()
        for target in map(str, [*(settings.targets or ["all"]), *settings.forcerun]):
            if target in experiments.cells or Path(target).absolute() in by_file:
                wanted.add(by_file.get(Path(target).absolute(), target))
            elif target in ("all", "summarise", "report") or Path(target).absolute().is_relative_to(
                Path("results").absolute()
            ):
                if not experiments.run:
                    raise UserError("\n".join(["there is nothing to run.", *experiments.notices]))
                wanted.update(experiments.run)
        return [name for name in experiments.cells if name in wanted]

    def refuse_target(self, name: str) -> None:
        with exit_on_user_error():
            raise UserError(
                did_you_mean(
                    "target", name, ["all", "download", "envs", "clean_remote", *self.experiments.cells]
                )
            )

    @cached_property
    def target_files(self) -> list[Path]:
        """With records and stamps, since Snakemake ignores the missing inputs of a file that exists."""
        inputs = [path for name in self.plan.figures for path in self.figure_inputs(name)]
        made = [self.results.report, self.results.config, *self.report_inputs]
        return list(dict.fromkeys([*made, *inputs, self.table_inputs[-1]]))

    @cached_property
    def report_inputs(self) -> list[Path]:
        drawn = [self.results.figure(name, suffix) for name in self.plan.figures for suffix in SUFFIXES]
        template = content_digest(sorted((PACKAGE / "report" / "page").glob("page.*")))
        key = digest(list(self.plan.figures), repeating_config(self.plan), template)
        return [*drawn, *self.results.tables, self.results.stamp(REPORT_STAMP, key)]

    def figure_inputs(self, name: str) -> list[Path]:
        cells = self.plan.cells_shown(name)
        return [*self._records(cells), self._stamp(name, cells)]

    @cached_property
    def table_inputs(self) -> list[Path]:
        requested = self._records(self.plan.cells_in(*self.plan.requested))
        earlier = [path for path in self._records(self.plan.cells) if path.exists()]
        paths = list(dict.fromkeys([*requested, *earlier]))
        return [*paths, self._stamp(TABLES_STAMP, self.plan.cells, sorted(map(str, paths)))]

    def _records(self, cells: list[PlannedCell]) -> list[Path]:
        """With the ceilings' own."""
        ceilings = dict.fromkeys(
            key for planned in cells for keys in planned.ceilings.values() for key in keys
        )
        records = [self.results.record(key) for planned in cells for key in planned.records]
        return [*records, *map(self.results.ceiling, ceilings)]

    def _stamp(self, subject: str, cells: list[PlannedCell], *more: object) -> Path:
        """An empty file whose name changes with all that a table or figure is made from."""
        shown = [
            (planned.cell.model_dump(), planned.records, planned.ceilings, planned.unsupported)
            for planned in cells
        ]
        key = digest(shown, self.config.speed, self.config.repetitions, self._analysis_code, more)
        return self.results.stamp(subject, key)

    @cached_property
    def _analysis_code(self) -> str:
        return code_digest(PACKAGE / "analysis", PACKAGE / "report")

    def ingest_inputs(self, key: str) -> list[Path]:
        dataset = self.plan.dataset_of(key)
        return [layout.marker(layout.FETCHED, dataset)] if self.plan.sources[dataset].needs_download else []

    @cached_property
    def samples_needed(self) -> list[Path]:
        """Every later job waits for all of these, so that damaged data stops the whole run."""
        unmeasured = (
            planned.cell
            for planned in self.plan.cells_in(*self.plan.requested)
            if not all(path.exists() for path in self._records([planned]))
        )
        keys = dict.fromkeys(self.plan.sources[cell.dataset].key for cell in unmeasured)
        return [layout.marker(layout.SAMPLES, key) for key in keys]

    def measure_inputs(self, key: str) -> list[Path]:
        return self._data_of(self.plan.by_record[key][0])

    def ceiling_inputs(self, key: str) -> list[Path]:
        kind, [planned, *_] = self.plan.by_ceiling[key]
        return self._data_of(planned) if kind == "read" else self.samples_needed

    def _data_of(self, planned: PlannedCell) -> list[Path]:
        uploaded = [layout.marker(layout.UPLOAD, planned.upload_key)] if planned.upload_key else []
        return [*self.samples_needed, layout.marker(layout.COPY, planned.copy_key), *uploaded]

    def gpus_needed(self, key: str) -> int:
        """What to ask a cluster for. `auto` takes what the node has, and asks for none."""
        return self.plan.by_record[key][0].cell.ranks if self.config.device == "cuda" else 0

    def upload_inputs(self, key: str) -> list[Path]:
        return [layout.marker(layout.COPY, self.plan.by_upload[key].copy_key)]

    def measure_priority(self, key: str) -> int:
        """Repetition by repetition, each in its own seeded random order, so that drift favours no library."""
        planned, repetition = self.plan.by_record[key]
        return self._priority(planned.cell.model_dump(), repetition)

    def ceiling_priority(self, key: str) -> int:
        kind, [planned, *_] = self.plan.by_ceiling[key]
        return self._priority(key, planned.ceilings[kind].index(key) + 1)

    def _priority(self, subject: object, repetition: int) -> int:
        place = int(digest(subject, repetition), 16) % ORDER_SLOTS
        return (self.config.repetitions - repetition) * ORDER_SLOTS + place + 1

    @property
    def top_priority(self) -> int:
        return (self.config.repetitions + 1) * ORDER_SLOTS

    def downloads(self) -> list[Path]:
        names = dict.fromkeys(cell.dataset for cell in self._cells_of_run())
        from_files = [name for name in names if isinstance(self.config.datasets[name], OfficialSettings)]
        return [layout.marker(layout.FETCHED, name) for name in from_files]

    def libraries_of_run(self) -> list[str]:
        return list(dict.fromkeys(cell.library for cell in self._cells_of_run()))

    def _cells_of_run(self) -> list[Cell]:
        return [cell for name in self.experiments.run for cell in self.experiments.cells[name]]
