"""The plan: made once by the main process, saved with the results, and read by every job."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from loaderbench.config.cells import Cell
from loaderbench.config.figures import Figure
from loaderbench.config.schema import Config
from loaderbench.config.storage import S3Settings
from loaderbench.datasets.ingest import find_summary
from loaderbench.datasets.sources import Source
from loaderbench.errors import UserError
from loaderbench.files import read_json, write_text
from loaderbench.plan.adapters import Adapter, adapter_key
from loaderbench.plan.layout import COPY, SAMPLES, UPLOAD, Results, marker
from loaderbench.plan.stored.upgrade import upgrade_plan

FORMAT_VERSION = 2


class PlannedCell(BaseModel):
    """A cell, with the keys of the data that it reads and of the results that count for it."""

    cell: Cell
    experiments: list[str]
    copy_key: str
    upload_key: str | None  # None on local storage
    unsupported: str  # the reason, if there is one
    records: list[str]  # a key for each repetition
    ceilings: dict[str, list[str]] = {}  # the same for `read` and `decode`
    control: str | None = None  # a second record in a run of one repetition, which only shows the noise
    # The versions that its records were, or will be, measured by.
    method: int
    adapter_version: int  # which also counts the changes to the locks that the cell uses
    outdated: bool  # whether either was below the current one, or a revision concerns its records

    def copies(self) -> list[tuple[str, str]]:
        """Return its converted copy and any upload of that, each as a pattern of `layout` and a key."""
        uploads = [(UPLOAD, self.upload_key)] if self.upload_key else []
        return [(COPY, self.copy_key), *uploads]

    def is_in(self, experiments: Iterable[str]) -> bool:
        return not set(self.experiments).isdisjoint(experiments)

    def files(self, results: Results) -> list[Path]:
        """Return the paths of its records and ceilings, but not of its control."""
        ceilings = (key for keys in self.ceilings.values() for key in keys)
        return [*map(results.record, self.records), *map(results.ceiling, ceilings)]


class Plan(BaseModel):
    """Everything that a job needs to know. `stored/upgrade.py` supplies what an earlier plan lacks."""

    format_version: int = FORMAT_VERSION
    release: str  # of loaderbench
    measuring_code: str  # what stands for the method in keys
    config: Config
    requested: list[str]  # experiments
    sources: dict[str, Source]
    adapters: dict[str, Adapter]
    figures: dict[str, Figure]  # those requested, and any others of the config that are drawn and whole
    cells: list[PlannedCell]  # those requested, and any others of the config that have records
    pending: list[str] = []  # the records that this run makes
    thread_limits: dict[str, str]  # the user's variables, which the loaders inherit
    variables: dict[str, str]  # the same, of those that tune a library
    changed: list[str]  # the user's files and variables that made records stale
    edited: list[str]  # the parts of loaderbench whose source has changed without a new version
    expects_gpu: bool  # whether the timed jobs are known to get one
    _moved_to: Results | None = None

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a plan, and refuse one that is damaged or of a later format."""
        try:
            stored = read_json(path)
            version = stored["format_version"]
            if version > FORMAT_VERSION:
                raise UserError(f"{path} has format {version}. Upgrade loaderbench to read it.")
            plan = cls.model_validate(upgrade_plan(stored, path.parent))
            plan._check_names()
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise UserError(f"{path} is damaged. Copy it again, or repeat the run's command.") from None
        return plan

    def _check_names(self) -> None:
        """Raise a KeyError if a cell names something that the plan does not hold."""
        for cell in (planned.cell for planned in self.cells):
            self.adapter_of(cell)
            if cell.dataset not in self.sources.keys() & self.config.datasets:
                raise KeyError(cell.dataset)

    @classmethod
    def from_folder(cls, folder: Path) -> Self:
        """Read the plan of a results folder, wherever that now lies."""
        path = Results(folder).plan
        if not path.exists():
            near = [str(inner.parent) for inner in folder.glob(f"*/{path.name}")]
            advice = f"Did you mean {' or '.join(near)}?" if near else "Name a folder such as results/quick."
            raise UserError(f"{folder} is no results folder, since it has no {path.name}. {advice}")
        plan = cls.load(path)
        plan._moved_to = Results(folder)
        return plan

    def save(self) -> None:
        text = self.model_dump_json()
        write_text(self.results.running_plan, text)
        if self.requested:
            write_text(self.results.plan, text)

    @property
    def results(self) -> Results:
        return self._moved_to or Results.named(self.config.name)

    @cached_property
    def by_record(self) -> dict[str, tuple[PlannedCell, int]]:
        """Map each record's key to its cell and its repetition, which counts from 1."""
        return {
            key: (cell, number)
            for cell in self.cells
            for number, key in enumerate(filter(None, [*cell.records, cell.control]), 1)
        }

    @cached_property
    def by_ceiling(self) -> dict[str, tuple[str, list[PlannedCell]]]:
        """Map each ceiling's key to its kind and the cells that it bounds."""
        ceilings: dict[str, tuple[str, list[PlannedCell]]] = {}
        for cell in self.cells:
            for kind, keys in cell.ceilings.items():
                for key in keys:
                    ceilings.setdefault(key, (kind, []))[1].append(cell)
        return ceilings

    @cached_property
    def by_upload(self) -> dict[str, PlannedCell]:
        """Map each upload's key to a cell that reads it."""
        return {cell.upload_key: cell for cell in self.cells_in(*self.requested) if cell.upload_key}

    @property
    def unit(self) -> str:
        """Return what its speeds count. Any word but "samples" must hold for all its cells."""
        workloads = (self.config.datasets[planned.cell.dataset].workload for planned in self.cells)
        units = {workload.unit for workload in workloads if workload.is_raced}
        return units.pop() if len(units) == 1 else "samples"

    def addons_of(self, cell: Cell) -> list[str]:
        dataset, storage = self.config.datasets[cell.dataset], self.config.storage[cell.storage]
        imported = self.adapter_of(cell).imports_of(cell, dataset, storage)
        return [*imported, *self.addons_to_decode(cell.dataset)]

    def addons_to_decode(self, dataset: str) -> list[str]:
        """Name what the locked Pillow needs for a data set's images, once they have been ingested."""
        summary = find_summary(self.samples_folder(dataset))
        return ["avif"] if summary and summary.has_avif else []

    def adapter_of(self, cell: Cell) -> Adapter:
        key = adapter_key(cell.library, self.config.datasets[cell.dataset].workload)
        return self.adapters[key].on(self.config.storage[cell.storage])

    @cached_property
    def by_library(self) -> dict[str, Adapter]:
        """Map each library to an adapter, for its label and colour. That for images comes first."""
        return {self.adapters[key].name: self.adapters[key] for key in sorted(self.adapters, reverse=True)}

    def cells_in(self, *experiments: str) -> list[PlannedCell]:
        return [cell for cell in self.cells if cell.is_in(experiments)]

    def cells_shown(self, figure: str) -> list[PlannedCell]:
        drawn = self.figures[figure]
        return [planned for planned in self.cells_in(drawn.experiment) if drawn.shows(planned.cell)]

    def readers_of(self, copy_key: str) -> list[PlannedCell]:
        return [cell for cell in self.cells_in(*self.requested) if cell.copy_key == copy_key and cell.records]

    def pending_cells(self) -> list[PlannedCell]:
        cells = (self.by_record[key][0] for key in self.pending)
        return list({planned.cell: planned for planned in cells}.values())

    def pending_buckets(self) -> dict[str, S3Settings]:
        used = {planned.cell.storage for planned in self.pending_cells()}
        buckets = {name: place for name, place in self.config.storage.items() if place.kind == "s3"}
        return {name: bucket for name, bucket in buckets.items() if name in used}

    def samples_folder(self, dataset: str) -> Path:
        return marker(SAMPLES, self.sources[dataset].key).parent

    def dataset_of(self, samples_key: str) -> str:
        return next(name for name, source in self.sources.items() if source.key == samples_key)
