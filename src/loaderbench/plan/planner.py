"""Turns experiments into a plan. It alone decides what is measured again."""

import importlib.metadata
import re
from collections import defaultdict
from functools import cached_property
from itertools import chain
from pathlib import Path

from loaderbench.config.cells import Cell
from loaderbench.config.experiments import Experiments
from loaderbench.config.figures import Figure
from loaderbench.config.schema import Config
from loaderbench.datasets.sources import Source, locate
from loaderbench.errors import UserError, error_context
from loaderbench.files import digest
from loaderbench.plan import versions
from loaderbench.plan.adapters import Adapter, resolve_adapter
from loaderbench.plan.inputs import check_not_inside_data, transform_identity
from loaderbench.plan.layout import Results
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.records import UNFINISHED, read_record

RECORD_KEY = re.compile(r"(?P<repetition>(?P<pair>.+)-[0-9a-f]{12}-r\d+)(?:-try(?P<attempt>\d+))?")


class Attempts:
    """The files in a folder of records, by repetition."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._latest: dict[str, int] = defaultdict(int)
        self.pairs = set()  # of a data set and a library
        for path in folder.glob("*.json"):
            if key := RECORD_KEY.fullmatch(path.stem):
                self._latest[key["repetition"]] = max(
                    self._latest[key["repetition"]], int(key["attempt"] or 1)
                )
                self.pairs.add(key["pair"])

    def key(self, repetition: str, *, retry: bool) -> str:
        """The latest attempt's, or with `retry` the next one's if that did not finish."""
        attempt = self._latest[repetition]
        key = repetition if attempt <= 1 else f"{repetition}-try{attempt}"
        if retry and attempt and read_record(self._folder / f"{key}.json")["status"] in UNFINISHED:
            return f"{repetition}-try{attempt + 1}"
        return key


class Planner:
    def __init__(self, config: Config, experiments: Experiments) -> None:
        self._config = config
        self._experiments = experiments
        self._results = Results.named(config.name)
        self._sources: dict[str, Source] = {}
        self._transforms: dict[str, object] = {}
        self._adapters: dict[str, Adapter] = {}
        self._records = Attempts(self._results.records)
        self._ceilings = Attempts(self._results.ceiling("").parent)

    def plan(self, requested: list[str]) -> Plan:
        for name in requested:
            self._experiments.check(name)
        memberships: dict[Cell, list[str]] = defaultdict(list)
        for name, cells in self._experiments.cells.items():
            for cell in cells:
                memberships[cell].append(name)

        planned = []
        for cell, names in memberships.items():
            if not set(names).isdisjoint(requested):
                planned.append(self._plan_cell(cell, names, self._config.retry))
            elif earlier := self._measured_earlier(cell, names):
                planned.append(earlier)
        return Plan(
            release=importlib.metadata.version("loaderbench"),
            measuring_code=self._measuring_code,
            config=self._config,
            requested=requested,
            sources=self._sources,
            adapters=self._adapters,
            figures=self._figures(requested, planned),
            cells=planned,
        )

    def _figures(self, requested: list[str], cells: list[PlannedCell]) -> dict[str, Figure]:
        """The report keeps the figures of earlier targets, as long as they need nothing measured."""
        results = self._results

        def is_at_hand(planned: PlannedCell) -> bool:
            ceilings = (results.ceiling(key) for keys in planned.ceilings.values() for key in keys)
            files = chain(map(results.record, planned.records), ceilings)
            return not set(planned.experiments).isdisjoint(requested) or all(map(Path.exists, files))

        at_hand = {planned.cell for planned in cells if is_at_hand(planned)}
        return {
            name: figure
            for name, figure in self._experiments.figures.items()
            if figure.experiment in requested
            or (
                results.figure(name, "png").exists()
                and (own := self._experiments.cells[figure.experiment])
                and at_hand.issuperset(own)
            )
        }

    def _measured_earlier(self, cell: Cell, experiments: list[str]) -> PlannedCell | None:
        """The tables keep the cells of other targets, but their data need not be there for this one."""
        if f"{cell.dataset}-{cell.library}" not in self._records.pairs:
            return None
        try:
            planned = self._plan_cell(cell, experiments, retry=False)
        except UserError:
            return None
        if planned.unsupported:
            drawn = [f.name for f in self._experiments.figures.values() if f.experiment in experiments]
            return planned if any(self._results.figure(name, "csv").exists() for name in drawn) else None
        return planned if any(self._results.record(key).exists() for key in planned.records) else None

    def _plan_cell(self, cell: Cell, experiments: list[str], retry: bool) -> PlannedCell:
        config, source, adapter = self._config, self._source(cell.dataset), self._adapter(cell.library)
        dataset, storage = config.datasets[cell.dataset], config.storage[cell.storage]
        conditions = cell.conditions(
            dataset.task, is_remote=storage.kind != "local", has_function=bool(dataset.function)
        )
        reasons = [reason for name, reason in adapter.declared.unsupported.items() if name in conditions]
        work = source.key, self._transforms[cell.dataset]
        place = storage.model_dump(exclude_defaults=True, exclude={"profile", "region"})
        kept = sorted(set(dataset.filter)) if cell.filtered else None
        identity = digest(
            cell.model_dump(), work, kept, place, config.device, adapter.key, self._measuring_code
        )
        copy_key = f"{source.key}-{digest(adapter.format_key, self._writing_code)}"

        def keys(attempts: Attempts, subject: str, identity: str) -> list[str]:
            stems = (f"{cell.dataset}-{subject}-{identity}-r{n + 1}" for n in range(config.repetitions))
            return [] if reasons else [attempts.key(stem, retry=retry) for stem in stems]

        ceilings = {
            "read": digest(copy_key, cell.storage, place, cell.start, self._measuring_code),
            "decode": digest(work, config.pins, self._measuring_code),
        }
        return PlannedCell(
            cell=cell,
            experiments=experiments,
            copy_key=copy_key,
            upload_key=None if storage.kind == "local" else f"{copy_key}-{storage.destination}",
            unsupported="; ".join(reasons),
            records=keys(self._records, cell.library, identity),
            ceilings={
                kind: keys(self._ceilings, kind, own) for kind, own in ceilings.items() if config.ceilings
            },
        )

    def _source(self, dataset: str) -> Source:
        if dataset not in self._sources:
            with error_context(f"datasets.{dataset}"):
                settings = self._config.datasets[dataset]
                check_not_inside_data(settings)
                self._transforms[dataset] = transform_identity(settings)
                self._sources[dataset] = locate(settings)
        return self._sources[dataset]

    def _adapter(self, library: str) -> Adapter:
        if library not in self._adapters:
            self._adapters[library] = resolve_adapter(library, self._config)
        return self._adapters[library]

    @cached_property
    def _measuring_code(self) -> str:
        return versions.shared_code(versions.METHOD, versions.version_of(versions.METHOD))

    @cached_property
    def _writing_code(self) -> str:
        return versions.shared_code(versions.WRITING, versions.version_of(versions.WRITING))
