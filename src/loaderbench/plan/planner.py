"""Turn experiments into a plan. The planner alone decides what is measured again."""

import importlib.metadata
import itertools
import logging
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial

from pydantic import TypeAdapter

from loaderbench.api import Function
from loaderbench.config.cells import Cell
from loaderbench.config.experiments import Experiments
from loaderbench.config.figures import Figure, is_first_start
from loaderbench.config.schema import Config
from loaderbench.datasets.sources import Source
from loaderbench.errors import UserError, error_context
from loaderbench.files import digest
from loaderbench.harness.launch.isolation import thread_limits, tuning_variables
from loaderbench.logs import PROGRESS
from loaderbench.plan import layout
from loaderbench.plan.adapters import Adapter, adapter_key, origins_of, resolve_adapter
from loaderbench.plan.controls import choose_controls
from loaderbench.plan.data.inputs import (
    check_storage_outside_data,
    function_identity,
)
from loaderbench.plan.data.locating import Locator
from loaderbench.plan.fingerprints import edited_parts
from loaderbench.plan.history.locks import LockHistory
from loaderbench.plan.history.versions import METHOD, shared_code, version_of
from loaderbench.plan.keys import EDITED_COPY, CellKeys, Version
from loaderbench.plan.plan import Plan, PlannedCell
from loaderbench.plan.reuse.attempts import Attempts, second_repetition
from loaderbench.plan.reuse.cluster import Cluster
from loaderbench.plan.reuse.dependencies import Changes, file_digests
from loaderbench.plan.reuse.devices import Devices
from loaderbench.plan.stored.markers import read_marker
from loaderbench.plan.stored.results import DamagedResult, read_record
from loaderbench.plan.support import why_unsupported
from loaderbench.workload import Workload

logger = logging.getLogger(__name__)

# In this variable, `advise` tells its rounds the sources that it has located, as JSON.
SOURCES_VARIABLE = "LOADERBENCH_SOURCES"
SOURCES = TypeAdapter(dict[str, Source])


class Planner:
    def __init__(
        self,
        config: Config,
        experiments: Experiments,
        forced: Collection[str] = (),
        *,
        may_build: bool = True,
        cluster: Cluster | None = None,
        located: Mapping[str, Source] | None = None,
    ) -> None:
        """`forced` names the rules, of `measure` and `ceiling`, whose jobs are all to run again.

        The data sets in `located` are taken as they are given, and their files are not listed.
        """
        self._config, self._experiments, self._forced = config, experiments, forced
        self._may_build = may_build
        self._results = layout.Results.named(config.name)
        self._data = Locator(config.datasets, located or {}, may_write=may_build)
        self._adapters: dict[str, Adapter] = {}
        self._cells: dict[str, list[Cell]] = {}  # of each experiment, with their defaults resolved
        self._locks = LockHistory()
        self._changes = Changes(thread_limits(), tuning_variables())
        self._devices = Devices(config.device, self._results.records, cluster)
        self._records = Attempts(self._results.records, self._changes, self._devices)
        self._ceilings = Attempts(self._results.ceilings, self._changes, self._devices)

    def plan(self, requested: list[str]) -> Plan:
        """Plan the requested experiments, and keep what others of the config have measured."""
        for name in requested:
            self._experiments.check(name)
        for name in {cell.storage for target in requested for cell in self._experiments.cells[target]}:
            with error_context(f"storage.{name}"):
                check_storage_outside_data(self._config.storage[name], self._config.datasets.values())
        memberships: dict[Cell, list[str]] = defaultdict(list)
        for name, cells in self._experiments.cells.items():
            self._cells[name] = list(dict.fromkeys(self._resolved(cell, name in requested) for cell in cells))
            for cell in self._cells[name]:
                memberships[cell].append(name)
        self._config = self._config.model_copy(update={"datasets": self._data.datasets})
        planned = []
        for cell, names in memberships.items():
            if not set(names).isdisjoint(requested):
                planned.append(self._plan_cell(cell, names, is_requested=True))
            elif earlier := self._measured_earlier(cell, names):
                planned.append(earlier)
        self._add_controls(planned, requested)
        records = [key for cell in planned for key in cell.records]
        if notice := self._devices.notice(self._records.places(records)):
            logger.info(notice, extra=PROGRESS)
        return Plan(
            release=importlib.metadata.version("loaderbench"),
            measuring_code=shared_code(METHOD, version_of(METHOD)),
            config=self._config,
            requested=requested,
            sources=self._data.sources,
            adapters=self._adapters,
            figures=self._figures(requested, planned),
            cells=planned,
            thread_limits=thread_limits(),
            variables=tuning_variables(),
            changed=list(self._records.changed),
            edited=edited_parts(),
            expects_gpu=bool(self._devices.expects_gpu),
        )

    def _resolved(self, cell: Cell, is_requested: bool) -> Cell:
        """Give a cell its workload's defaults, which only the files of a data set may tell."""
        if is_requested or f"{cell.dataset}-{cell.library}" in self._records.subjects:
            with suppress(UserError):  # planning the cell raises it again, if it matters
                self._data.source(cell.dataset)
        return cell.under(self._data.datasets[cell.dataset].workload)

    def _add_controls(self, cells: list[PlannedCell], requested: list[str]) -> None:
        """Give a second record to the cells that are chosen as controls, and to those that have one."""
        if self._config.repetitions > 1:
            return
        raced = [one for one in cells if self._config.datasets[one.cell.dataset].workload.is_raced]
        current = [planned for planned in raced if planned.records and not planned.outdated]
        wanted = {planned.cell for planned in current if planned.is_in(requested)}
        chosen = choose_controls(wanted, self._config)
        for planned in current:
            cell, adapter = planned.cell, self._adapters[planned.cell.library]
            origins = origins_of("record", adapter, self._config.datasets[cell.dataset], cell.decoder)
            second = second_repetition(planned.records[0])
            key = self._records.key(second, origins, may_measure=cell in wanted, revise=True)
            if cell in chosen or self._results.record(key).exists():
                planned.control = key

    def _figures(self, requested: list[str], cells: list[PlannedCell]) -> dict[str, Figure]:
        """Return the requested figures, and those of earlier targets that need nothing measured."""
        at_hand = {
            planned.cell
            for planned in cells
            if planned.is_in(requested) or all(path.exists() for path in planned.files(self._results))
        }
        figures = {}
        for name, figure in self._experiments.figures.items():
            shown = self._cells[figure.experiment]
            was_drawn = self._results.figure(name, "png").exists()
            if figure.experiment in requested or (was_drawn and shown and at_hand.issuperset(shown)):
                figures[name] = figure
        return figures

    def _measured_earlier(self, cell: Cell, experiments: list[str]) -> PlannedCell | None:
        """Plan another target's cell if it has records. Its data need not be there for this target."""
        if f"{cell.dataset}-{cell.library}" not in self._records.subjects:
            return None
        try:
            planned = self._plan_cell(cell, experiments, is_requested=False)
        except DamagedResult:
            raise  # or its cell would leave the tables in silence
        except UserError:
            return None
        if planned.unsupported:
            drawn = [f.name for f in self._experiments.figures.values() if f.experiment in experiments]
            return planned if any(self._results.figure(name, "csv").exists() for name in drawn) else None
        return planned if any(self._results.record(key).exists() for key in planned.records) else None

    def _plan_cell(self, cell: Cell, experiments: list[str], *, is_requested: bool) -> PlannedCell:
        source, config = self._data.source(cell.dataset), self._config
        dataset, storage = config.datasets[cell.dataset], config.storage[cell.storage]
        adapter = self._adapter(cell.library, dataset.workload).on(storage)
        reasons = why_unsupported(cell, adapter, dataset, storage)
        transform = self._data.transforms[cell.dataset]
        if own_decoder := Function.named_in(cell.decoder):
            transform = transform, function_identity(own_decoder, "decoder")
        keys = CellKeys(config, cell, adapter, source.key, transform, is_first_start(cell, experiments))
        versions = self._versions(keys)
        earlier = None if reasons else self._outdated_version(keys, versions, is_requested)
        version = earlier or versions[0]
        outdated = earlier is not None

        def attempt_keys(attempts: Attempts, rule: str, kind: str, repetitions: list[str]) -> list[str]:
            """Return the attempt that counts at each repetition. An unsupported cell has none."""
            choose = partial(
                attempts.key,
                origins=origins_of(kind, adapter, dataset, cell.decoder),
                may_measure=is_requested and not outdated,
                retry=config.retry,
                force=rule in self._forced,
                revise=rule == "measure" or config.refresh,
            )
            return [] if reasons else list(map(choose, repetitions))

        records = attempt_keys(self._records, "measure", "record", keys.records(version))
        copy_key = self._copy_read_by(records) if outdated else self._copy_key(keys)
        # A ceiling has locks of its own, which may have changed while those of an outdated cell did not.
        alike = [other for other in versions if other.numbers == version.numbers] if outdated else [version]
        ceilings: dict[str, list[str]] = {}
        for other in alike if config.ceilings and dataset.workload.is_raced else ():
            for kind, repetitions in keys.ceilings(other, copy_key).items():
                attempts = attempt_keys(self._ceilings, "ceiling", kind, repetitions)
                shown = [key for key in attempts if not outdated or self._results.ceiling(key).exists()]
                ceilings[kind] = ceilings.get(kind) or shown
        method, adapter_version = version.numbers
        return PlannedCell(
            cell=cell,
            experiments=experiments,
            copy_key=copy_key,
            upload_key=None if storage.kind == "local" else f"{copy_key}-{storage.destination}",
            unsupported="; ".join(reasons),
            records=records,
            ceilings=ceilings,
            method=method,
            adapter_version=adapter_version,
            outdated=outdated,
        )

    def _versions(self, keys: CellKeys) -> list[Version]:
        """Return every version that may have measured a cell, the current one first."""
        cell, adapter, storage = keys.cell, keys.adapter, self._config.storage[keys.cell.storage]
        dataset = self._config.datasets[cell.dataset]
        imported = adapter.imports_of(cell, dataset, storage)
        for_decoder = dataset.workload.addons_of(cell.decoder)
        packages = self._locks.packages(
            adapter.environment, tuple(imported), for_decoder, storage.kind == "minio"
        )
        methods, adapters = range(version_of(METHOD), 0, -1), range(adapter.version, 0, -1)
        return [Version(*parts) for parts in itertools.product(methods, adapters, packages)]

    def _outdated_version(
        self, keys: CellKeys, versions: list[Version], is_requested: bool
    ) -> Version | None:
        """Return the newest version that has records, if those are outdated and are to be shown.

        Versions are never pooled, so a requested cell that needs anything measured starts anew as a whole.
        """
        config = self._config
        measured = (one for one in versions if any(key in self._records for key in keys.records(one)))
        version = next(measured, None)
        if version is None or (is_requested and (config.refresh or "measure" in self._forced)):
            return None
        origins = origins_of("record", keys.adapter, config.datasets[keys.cell.dataset], keys.cell.decoder)
        records = [
            self._records.key(key, origins, may_measure=is_requested, retry=config.retry)
            for key in keys.records(version)
        ]
        if version == versions[0] and not any(map(self._records.is_revised, records)):
            return None
        exist = [self._results.record(key).exists() for key in records]
        is_enough = all(exist) if is_requested else any(exist)
        return version if is_enough else None

    def _copy_read_by(self, records: list[str]) -> str:
        """Return the key of the copy that these records were measured on."""
        path = next(path for path in map(self._results.record, records) if path.exists())
        return read_record(path)["data"]["copy"]

    def _copy_key(self, keys: CellKeys) -> str:
        """Return the copy's key, with a suffix if a file that the user's writer imports has been edited."""
        key = keys.copy()
        origins = origins_of("copy", keys.adapter, self._config.datasets[keys.cell.dataset])
        while origins and (written := read_marker(layout.COPY, key)):
            then = self._changes.stored.of(layout.marker(layout.COPY, key), written.get("dependencies"))
            if not then or not self._changes.in_code(then, origins):
                break
            key = keys.copy() + EDITED_COPY + digest(key, origins, file_digests(then["files"]))
        return key

    def _adapter(self, library: str, workload: Workload) -> Adapter:
        if (key := adapter_key(library, workload)) not in self._adapters:
            package = workload.adapters_in
            self._adapters[key] = resolve_adapter(library, self._config, package, may_build=self._may_build)
        return self._adapters[key]
