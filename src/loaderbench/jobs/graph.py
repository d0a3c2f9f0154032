"""What the rules need to know: their inputs, their order, and which outputs are still missing."""

import os
import re
from functools import cached_property
from pathlib import Path

from loaderbench.config.cells import Cell
from loaderbench.config.datasets import OfficialSettings
from loaderbench.config.experiments import Experiments
from loaderbench.config.figures import APPENDIX, SUFFIXES
from loaderbench.config.schema import Config
from loaderbench.errors import UserError, exit_on_user_error
from loaderbench.files import PACKAGE, code_digest, content_digest, digest
from loaderbench.jobs.output.descriptions import describe_experiment, describe_job
from loaderbench.jobs.republishing import outputs_to_redo
from loaderbench.jobs.snakemake_internals import Snakemake
from loaderbench.plan import layout
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.plan.planner import SOURCES, SOURCES_VARIABLE, Planner
from loaderbench.plan.repeating import repeating_config
from loaderbench.plan.reuse.cluster import Cluster

TABLES_STAMP, REPORT_STAMP = "_tables", "_report"
ORDER_SLOTS = 1_000_000
WHOLE_MACHINE = 1000
ANY_KEY = "[^/]+"


class Graph:
    """The rules call this for their inputs, constraints, priorities and messages."""

    def __init__(
        self,
        snakemake: Snakemake,
        config: Config,
        defined: list[str],
        files: list[Path],
        assignments: list[str],
    ) -> None:
        self.snakemake, self.config = snakemake, config
        self.config_files, self.assignments = files, assignments
        self.experiments = Experiments(config, defined)
        self.results = layout.Results.named(config.name)

    @cached_property
    def plan(self) -> Plan:
        """The plan is made when a rule first asks, so that only the data that the targets use is touched."""
        with exit_on_user_error():
            if not self.snakemake.is_main_process:
                return Plan.load(self.results.running_plan)
            forced = [rule for rule in ("measure", "ceiling") if self.snakemake.is_forced(rule)]
            planner = Planner(
                self.config,
                self.experiments,
                forced,
                may_build=not self.snakemake.is_dry_run,
                cluster=self._cluster(),
                located=SOURCES.validate_json(os.environ.get(SOURCES_VARIABLE, "{}")),
            )
            return planner.plan(self._requested())

    def _cluster(self) -> Cluster | None:
        """Describe the cluster that the timed jobs go to, unless they run here."""
        snakemake, resources = self.snakemake, self.snakemake.resources_of("measure")
        if not snakemake.is_dry_run:
            return None if snakemake.is_local else Cluster(resources, snakemake.uses_slurm)
        # A dry run takes the place of the profile's executor, but keeps its resources.
        uses_slurm = any(name.startswith("slurm_") for name in resources)
        return Cluster(resources, uses_slurm) if uses_slurm or "placement" in resources else None

    def _requested(self) -> list[str]:
        """Return the experiments that the run's targets need."""
        experiments, folder = self.experiments, self.results.folder.absolute()
        by_file = {
            self.results.figure(name, suffix).absolute(): figure.experiment
            for name, figure in experiments.figures.items()
            for suffix in SUFFIXES
        }
        wanted = set()
        for target in self.snakemake.targets():
            path = Path(target).absolute()
            if target in experiments.cells or path in by_file:
                wanted.add(by_file.get(path, target))
            elif target in ("all", "summarise", "report") or path.is_relative_to(folder):
                if not experiments.run:
                    raise UserError("\n".join(["there is nothing to run.", *experiments.notices]))
                wanted.update(experiments.run)
        if not wanted and self.snakemake.has_foreign_target():  # an input function hides what it asks for
            wanted.update(experiments.run)
        return [name for name in experiments.cells if name in wanted]

    def missing_data(self, pattern: str) -> str:
        """Return a wildcard constraint that leaves out the keys whose files exist.

        Each output's name is a hash of what it depends on, so one that exists is right. With no rule to make
        it, Snakemake cannot decide to redo it because an input was deleted or its metadata is gone.
        """
        before, _, after = pattern.partition("{key}")
        present = [
            re.escape(str(path)[len(before) : -len(after)]) for path in Path().glob(f"{before}*{after}")
        ]
        return f"(?!(?:{'|'.join(present)}){re.escape(after)}){ANY_KEY}" if present else ANY_KEY

    def missing_results(self, pattern: Path) -> str:
        """Return the same for records, except where no job will run. A summary lists only what has a rule."""
        return ANY_KEY if self.snakemake.only_lists_files else self.missing_data(str(pattern))

    def describe_target(self, experiment: str) -> None:
        """Give an experiment's rule the description that `--list-target-rules` shows."""
        self.snakemake.describe_rule(
            experiment, describe_experiment(experiment, self.experiments.cells[experiment])
        )

    def describe_job(self, rule: str, key: str) -> str:
        return describe_job(self.plan, rule, key)

    @cached_property
    def target_files(self) -> list[Path]:
        """These include records and stamps, since Snakemake ignores a finished file's missing inputs."""
        made = [self.results.report, self.results.config, *self.report_inputs]
        return list(dict.fromkeys([*made, *self.table_inputs, *self._early_figures()]))

    def _early_figures(self) -> list[Path]:
        """Return a stamp for each figure whose cells will be in while others are still to be measured."""
        places = {
            planned.cell: self._place_of(planned)
            for planned in self.plan.cells_in(*self.plan.requested)
            if not all(self.results.record(key).exists() for key in planned.records)
        }
        stamps = []
        for name, figure in self.plan.figures.items():
            own = [places[planned.cell] for planned in self.plan.cells_shown(name) if planned.cell in places]
            if own and max(own) < max(places.values()) and figure.experiment != APPENDIX:
                stamps.append(self.results.early_stamp(name))
        return stamps

    @cached_property
    def report_inputs(self) -> list[Path]:
        drawn = [self.results.figure(name, suffix) for name in self.plan.figures for suffix in SUFFIXES]
        template = content_digest(sorted((PACKAGE / "report" / "page").glob("page.*")))
        key = digest(list(self.plan.figures), repeating_config(self.plan), template)
        return [*drawn, *self.results.tables, self.results.stamp(REPORT_STAMP, key)]

    def figure_inputs(self, name: str) -> list[Path]:
        """A figure waits for all cells, since the steady speeds and the intervals depend on all."""
        return [self.results.folder / "measurements.csv", self.table_inputs[-1]]

    def early_figure_inputs(self, name: str) -> list[Path]:
        return self._files_of(self.plan.cells_shown(name))

    @cached_property
    def table_inputs(self) -> list[Path]:
        requested = self._files_of(self.plan.cells_in(*self.plan.requested))
        earlier = [path for path in self._files_of(self.plan.cells) if path.exists()]
        controls = [self.results.record(planned.control) for planned in self.plan.cells if planned.control]
        paths = list(dict.fromkeys([*requested, *earlier, *controls]))
        inputs = [*paths, self._tables_stamp(sorted(map(str, paths)))]
        if self.snakemake.is_main_process and not self.snakemake.only_lists_files:
            self.snakemake.force_files(outputs_to_redo(self.plan, inputs))
        return inputs

    def _files_of(self, cells: list[PlannedCell]) -> list[Path]:
        """Return the cells' record and ceiling paths."""
        return list(dict.fromkeys(path for planned in cells for path in planned.files(self.results)))

    def _tables_stamp(self, paths: list[str]) -> Path:
        """Return an empty file whose name changes with all that the tables and figures are made from."""
        fields = {"cell", "experiments", "records", "ceilings", "unsupported", "outdated"}
        cells = [planned.model_dump(include=fields) for planned in self.plan.cells]
        code = code_digest(PACKAGE / "analysis", PACKAGE / "report")
        return self.results.stamp(
            TABLES_STAMP, digest(cells, self.config.speed, self.config.repetitions, code, paths)
        )

    def ingest_inputs(self, key: str) -> list[Path]:
        dataset = self.plan.dataset_of(key)
        return [layout.marker(layout.FETCHED, dataset)] if self.plan.sources[dataset].needs_download else []

    @cached_property
    def samples_needed(self) -> list[Path]:
        """Every later job waits for all of these, so that damaged data stops the whole run."""
        unmeasured = (
            planned.cell
            for planned in self.plan.cells_in(*self.plan.requested)
            if not all(path.exists() for path in planned.files(self.results))
        )
        keys = dict.fromkeys(self.plan.sources[cell.dataset].key for cell in unmeasured)
        return [layout.marker(layout.SAMPLES, key) for key in keys]

    def measure_inputs(self, key: str) -> list[Path]:
        return [] if self.results.record(key).exists() else self._data_of(self.plan.by_record[key][0])

    def ceiling_inputs(self, key: str) -> list[Path]:
        if self.results.ceiling(key).exists():
            return []
        kind, [planned, *_] = self.plan.by_ceiling[key]
        return self._data_of(planned) if kind == "read" else self.samples_needed

    def _data_of(self, planned: PlannedCell) -> list[Path]:
        uploaded = [layout.marker(layout.UPLOAD, planned.upload_key)] if planned.upload_key else []
        return [*self.samples_needed, layout.marker(layout.COPY, planned.copy_key), *uploaded]

    def gpus_needed(self, key: str) -> int:
        """Return how many GPUs to ask a cluster for. `auto` takes what the node has, and asks for none."""
        return self.plan.by_record[key][0].cell.ranks if self.config.device == "cuda" else 0

    def upload_inputs(self, key: str) -> list[Path]:
        return [layout.marker(layout.COPY, self.plan.by_upload[key].copy_key)]

    def measure_priority(self, key: str) -> int:
        """Order jobs by figure, then by repetition, then at random, so that drift favours no library."""
        planned, repetition = self.plan.by_record[key]
        if key == planned.control:
            return 0
        return self._priority([planned], repetition, planned.cell.model_dump(exclude_defaults=True))

    def ceiling_priority(self, key: str) -> int:
        kind, cells = self.plan.by_ceiling[key]
        return self._priority(cells, cells[0].ceilings[kind].index(key) + 1, key)

    def convert_priority(self, key: str) -> int:
        return self._priority(self.plan.readers_of(key), 0, key)

    def upload_priority(self, key: str) -> int:
        return self._priority([planned for planned in self.plan.cells if planned.upload_key == key], 0, key)

    def _priority(self, cells: list[PlannedCell], repetition: int, subject: object) -> int:
        rounds = self.config.repetitions + 1
        turn = min(map(self._place_of, cells), default=0) * rounds + repetition
        return (
            self.top_priority - (turn + 1) * ORDER_SLOTS + int(digest(subject, repetition), 16) % ORDER_SLOTS
        )

    def _place_of(self, planned: PlannedCell) -> int:
        """Return the place of the first requested experiment that needs a cell."""
        places = (place for place, name in enumerate(self.plan.requested) if name in planned.experiments)
        return next(places, len(self.plan.requested))

    @property
    def top_priority(self) -> int:
        return ((len(self.experiments.cells) + 1) * (self.config.repetitions + 1) + 1) * ORDER_SLOTS

    def downloads(self) -> list[Path]:
        names = dict.fromkeys(cell.dataset for cell in self._cells_of_run())
        from_files = [name for name in names if isinstance(self.config.datasets[name], OfficialSettings)]
        return [layout.marker(layout.FETCHED, name) for name in from_files]

    def libraries_of_run(self) -> list[str]:
        return list(dict.fromkeys(cell.library for cell in self._cells_of_run()))

    def _cells_of_run(self) -> list[Cell]:
        return [cell for name in self.experiments.run for cell in self.experiments.cells[name]]
