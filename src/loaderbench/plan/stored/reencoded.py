"""Keep the results readable that were measured on an earlier release's re-encoded JPEGs."""

import logging
import shutil
from pathlib import Path

from loaderbench.errors import UserError
from loaderbench.files import atomic_path
from loaderbench.logs import PROGRESS
from loaderbench.plan.plan import Plan

logger = logging.getLogger(__name__)

FOLDER = "reencoded"


def keep_reencoded_results(plan: Plan) -> None:
    """Before this plan replaces one of re-encoded samples, copy that one's results to a subfolder."""
    results = plan.results
    try:
        earlier = Plan.from_folder(results.folder)
    except UserError:  # there is none, or it is damaged
        return
    keys = {source.key for source in plan.sources.values()}
    replaced = [
        name
        for name, source in earlier.sources.items()
        if source.store_format and not earlier.config.datasets[name].store_format and source.key not in keys
    ]
    kept = results.folder / FOLDER
    if not replaced or kept.exists():
        return
    files = [path for planned in earlier.cells for path in planned.files(results)]
    files += [results.record(planned.control) for planned in earlier.cells if planned.control]
    with atomic_path(kept) as unfinished:
        unfinished.mkdir()
        (unfinished / results.plan.name).write_text(earlier.model_dump_json(), encoding="utf-8")
        for path in filter(Path.exists, [*files, *results.tables, results.config]):
            copy = unfinished / path.relative_to(results.folder)
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(path, copy)
    logger.info(
        f"The results on an earlier release's samples of {', '.join(replaced)} stay in {kept}, "
        "for `loaderbench report` and `loaderbench compare`.",
        extra=PROGRESS,
    )
