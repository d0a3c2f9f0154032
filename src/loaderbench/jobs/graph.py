"""The rules' input functions, which say what each job waits for."""

import re
from functools import cached_property
from pathlib import Path

from loaderbench.config.datasets import OfficialSettings
from loaderbench.config.experiments import TARGETS
from loaderbench.config.figures import APPENDIX, SUFFIXES
from loaderbench.errors import UserError, did_you_mean, exit_on_user_error
from loaderbench.files import PACKAGE, code_digest, content_digest, digest
from loaderbench.jobs.order import experiment_number
from loaderbench.jobs.planning import only_lists_files
from loaderbench.jobs.republishing import outputs_to_redo
from loaderbench.jobs.run import Run
from loaderbench.plan import layout
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.plan.repeating import repeating_config

ANY_KEY = "[^/]+"


class Graph:
    """Names each job's inputs. Of the data it names only what is missing or damaged.

    Each output's name is a hash of what it depends on, so one that is whole is right. Snakemake must not redo
    it because an input was deleted or its metadata is gone.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._results = run, run.results

    @property
    def _plan(self) -> Plan:
        return self._run.plan

    def missing_keys(self, pattern: Path) -> str:
        """Return a wildcard constraint that leaves out the results that exist, so no rule redoes them."""
        present = [re.escape(path.name) for path in pattern.parent.glob(f"*{pattern.suffix}")]
        if not present or only_lists_files():  # a summary lists only the files that have a rule
            return ANY_KEY
        return f"(?!{'|'.join(present)}){ANY_KEY}"

    @exit_on_user_error()
    def refuse_target(self, name: str) -> list[Path]:
        raise UserError(did_you_mean("target", name, [*TARGETS, *self._run.experiments.cells]))

    def figures_of(self, experiment: str) -> list[Path]:
        """Return an experiment's figures. They need no plan, so an importer's inputs can name them."""
        figures = self._run.experiments.figures.values()
        names = [figure.name for figure in figures if figure.experiment == experiment]
        return [self._results.figure(name, suffix) for name in names for suffix in SUFFIXES]

    @cached_property
    def target_files(self) -> list[Path]:
        """These include records and stamps, since Snakemake ignores a finished file's missing inputs."""
        files = [self._results.report, self._results.config, *self.report_inputs, *self.table_inputs]
        return list(dict.fromkeys([*files, *self._early_figures()]))

    def _early_figures(self) -> list[Path]:
        """Return a stamp for each figure whose cells will be in while others are still to be measured."""
        plan = self._plan
        unmeasured = {
            planned.cell: experiment_number(plan, planned)
            for planned in plan.cells_in(*plan.requested)
            if not all(self._results.record(key).exists() for key in planned.records)
        }
        stamps = []
        for name, figure in plan.figures.items():
            shown = (planned.cell for planned in plan.cells_shown(name))
            own = [unmeasured[cell] for cell in shown if cell in unmeasured]
            if own and max(own) < max(unmeasured.values()) and figure.experiment != APPENDIX:
                stamps.append(self._results.early_stamp(name))
        return stamps

    @cached_property
    def report_inputs(self) -> list[Path]:
        plan = self._plan
        drawn = [self._results.figure(name, suffix) for name in plan.figures for suffix in SUFFIXES]
        template = content_digest(sorted((PACKAGE / "report" / "page").glob("page.*")))
        stamp = self._results.stamp("_report", digest(list(plan.figures), repeating_config(plan), template))
        if not stamp.exists():
            self._run.make_again([self._results.report])
        return [*drawn, *self._results.tables, stamp]

    @property
    def figure_inputs(self) -> list[Path]:
        """A figure waits for all cells, since the correction for drift and the intervals depend on all."""
        return [self._results.folder / "measurements.csv", self._tables_stamp]

    def early_figure_inputs(self, name: str) -> list[Path]:
        return self._files_of(self._plan.cells_shown(name))

    @cached_property
    def table_inputs(self) -> list[Path]:
        inputs = [*self._tabulated_files, self._tables_stamp]
        self._run.make_again(outputs_to_redo(self._plan, inputs))
        return inputs

    @cached_property
    def _tabulated_files(self) -> list[Path]:
        """These are the requested records and ceilings, those that other targets left, and the controls."""
        plan = self._plan
        requested = self._files_of(plan.cells_in(*plan.requested))
        earlier = [path for path in self._files_of(plan.cells) if path.exists()]
        controls = [self._results.record(planned.control) for planned in plan.cells if planned.control]
        return list(dict.fromkeys([*requested, *earlier, *controls]))

    @cached_property
    def _tables_stamp(self) -> Path:
        """This empty file's name changes with all that the tables and figures are made from."""
        fields = {"cell", "experiments", "records", "ceilings", "unsupported", "outdated"}
        cells = [planned.model_dump(include=fields) for planned in self._plan.cells]
        code = code_digest(PACKAGE / "analysis", PACKAGE / "report")
        config, files = self._run.config, sorted(map(str, self._tabulated_files))
        return self._results.stamp("_tables", digest(cells, config.speed, config.repetitions, code, files))

    def _files_of(self, cells: list[PlannedCell]) -> list[Path]:
        return list(dict.fromkeys(path for planned in cells for path in planned.files(self._results)))

    def measure_inputs(self, key: str) -> list[Path]:
        planned, _ = self._plan.by_record[key]
        return [] if self._results.record(key).exists() else self._data_to_make(planned)

    def gpus_needed(self, key: str) -> int:
        """Return how many GPUs to ask a cluster for. `auto` takes what the node has, and asks for none."""
        planned, _ = self._plan.by_record[key]
        return planned.cell.ranks if self._run.config.device == "cuda" else 0

    def ceiling_inputs(self, key: str) -> list[Path]:
        if self._results.ceiling(key).exists():
            return []
        kind, cells = self._plan.by_ceiling[key]
        return self._data_to_make(cells[0]) if kind == "read" else self.samples_to_make

    def upload_inputs(self, key: str) -> list[Path]:
        copy = layout.marker(layout.COPY, self._plan.by_upload[key].copy_key)
        return [copy] if copy in self._run.pending.data else []

    def _data_to_make(self, planned: PlannedCell) -> list[Path]:
        markers = (layout.marker(pattern, key) for pattern, key in planned.copies())
        return [*self.samples_to_make, *(marker for marker in markers if marker in self._run.pending.data)]

    @cached_property
    def samples_to_make(self) -> list[Path]:
        """Every later job waits for all of these, so that data that cannot be read stops the whole run."""
        return [marker for marker, pattern in self._run.pending.data.items() if pattern == layout.SAMPLES]

    def ingest_inputs(self, key: str) -> list[Path]:
        dataset = self._plan.dataset_of(key)
        return [layout.marker(layout.FETCHED, dataset)] if self._plan.sources[dataset].needs_download else []

    def downloads(self) -> list[Path]:
        datasets = self._run.config.datasets
        names = dict.fromkeys(cell.dataset for cell in self._run.cells_to_run())
        official = [name for name in names if isinstance(datasets[name], OfficialSettings)]
        return [layout.marker(layout.FETCHED, name) for name in official]
