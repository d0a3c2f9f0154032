"""Notes the present dependencies of results that name none, so that the next change to one counts."""

import contextlib
from functools import cache
from pathlib import Path

from loaderbench.api import Step
from loaderbench.files import write_json
from loaderbench.harness.launch.processes import run_in_library
from loaderbench.jobs.rules.measure import absolute_steps
from loaderbench.notes import read_note
from loaderbench.plan import layout
from loaderbench.plan.adapters import origins_of
from loaderbench.plan.plan import Plan
from loaderbench.plan.reuse.dependencies import ADOPTED, dependencies_of, read_adopted
from loaderbench.records import CellError
from loaderbench.worker.child import AdapterCode


def adopt_results(plan: Plan) -> None:
    """Write the dependencies of the plan's older results to one file. The results stay as they are."""

    @cache
    def imports_of(library: str, steps: tuple[Step, ...] = ()) -> dict[str, str]:
        """Return the user's files that importing the steps loads, or without steps the adapter."""
        adapter, imported = plan.adapters[library], dict[str, str]()
        code = AdapterCode() if steps else adapter.code
        with contextlib.suppress(CellError):  # what it imported until then still counts
            run_in_library(
                adapter.environment.python,
                code,
                "loaderbench.worker.load_only",
                (None if steps else code, steps),
                log=plan.results.log("imports", library),
                timeout_s=plan.config.timeout_s,
                imported=imported,
            )
        return imported

    @cache  # cells share copies and ceilings
    def lacks_dependencies(path: Path) -> bool:
        stored = read_note(path, dict[str, object])  # one that is damaged is made again, or reported
        return stored is not None and "status" in stored and "dependencies" not in stored

    adopted = read_adopted()
    count_before = len(adopted)
    for planned in plan.cells:
        adapter, dataset = plan.adapters[planned.cell.library], plan.config.datasets[planned.cell.dataset]
        paths = {
            "record": map(plan.results.record, planned.records),
            "copy": [layout.marker(layout.COPY, planned.copy_key)],
            **{kind: map(plan.results.ceiling, keys) for kind, keys in planned.ceilings.items()},
        }
        for kind, path in ((name, file) for name, files in paths.items() for file in files):
            if str(path) in adopted or not lacks_dependencies(path):
                continue
            origins = origins_of(kind, adapter, dataset)
            if origins and not adapter.environment.is_ready():
                continue  # nothing is built for this; a later run will adopt it
            imported = imports_of(adapter.name) if set(origins) & set(adapter.origins) else {}
            if dataset.function and kind in ("record", "decode"):
                imported = imported | imports_of(adapter.name, absolute_steps(dataset))
            adopted[str(path)] = dependencies_of(imported, origins, plan.thread_limits, plan.variables)
    if len(adopted) > count_before:
        write_json(ADOPTED, adopted)
