"""Tell which results were measured on an earlier release's re-encoded JPEGs, and keep them readable."""

import logging
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loaderbench.datasets.ingest import find_summary
from loaderbench.errors import UserError
from loaderbench.files import atomic_path
from loaderbench.logs import PROGRESS
from loaderbench.plan.plan import Plan

logger = logging.getLogger(__name__)

FOLDER = "reencoded"


def read_results_plan(folder: Path) -> Plan:
    """Read the plan of a results folder, and fill in each `store_format` that its release did not note."""
    plan = Plan.from_folder(folder)
    for name, source in plan.sources.items():
        if source.store_format is None:
            plan.sources[name] = replace(source, store_format=_earlier_format(plan, name))
    return plan


def _earlier_format(plan: Plan, name: str) -> str:
    """Look in the samples, or else in the log of their ingest, which goes along with a copied folder."""
    source, working_folder = plan.sources[name], plan.results.folder.resolve().parent.parent
    if source.provenance != "real" or plan.config.datasets[name].kind == "cifar10":
        return ""
    summary = find_summary(working_folder / plan.samples_folder(name))
    if summary and (summary.was_reencoded or not summary.converted):
        return "jpeg" if summary.converted else ""
    with suppress(OSError):
        if "Ingested" in (log := plan.results.log("ingest", source.key).read_text(errors="replace")):
            return "jpeg" if "converted to RGB JPEG" in log else ""
    return "unknown"


def keep_reencoded_results(plan: Plan) -> None:
    """Before this plan replaces one of re-encoded samples, copy that one's results to a subfolder."""
    results = plan.results
    try:
        earlier = read_results_plan(results.folder)
    except UserError:  # there is none, or it is damaged
        return
    keys = {source.key for source in plan.sources.values()}
    replaced = [
        name
        for name, source in earlier.sources.items()
        if source.store_format and not earlier.config.datasets[name].store_format and source.key not in keys
    ]
    if not replaced or (kept := results.folder / FOLDER).exists():
        return
    files = [path for planned in earlier.cells for path in planned.files(results)]
    files += [results.record(planned.control) for planned in earlier.cells if planned.control]
    with atomic_path(kept) as unfinished:
        unfinished.mkdir()
        (unfinished / results.plan.name).write_text(earlier.model_dump_json(), encoding="utf-8")
        for path in filter(Path.exists, [*files, *results.tables, results.config]):
            (copy := unfinished / path.relative_to(results.folder)).parent.mkdir(exist_ok=True)
            shutil.copyfile(path, copy)
    logger.info(
        f"The results on an earlier release's samples of {', '.join(replaced)} stay in {kept}, "
        "for `loaderbench report` and `loaderbench compare`.",
        extra=PROGRESS,
    )
