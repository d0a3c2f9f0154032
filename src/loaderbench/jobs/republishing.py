"""Find the tables, figures and reports that are damaged or stale, so that a run writes them again."""

import re
from pathlib import Path

from loaderbench.config.figures import SUFFIXES
from loaderbench.errors import UserError
from loaderbench.plan.plan import Plan

ENDINGS = {".csv": rb"\n\Z", ".png": rb"IEND", ".pdf": rb"%%EOF", ".html": rb"</html>"}


def outputs_to_redo(plan: Plan, table_inputs: list[Path]) -> list[Path]:
    """Return the outputs that Snakemake would wrongly take for finished, since they exist.

    It also overlooks that a record or the stamp is missing among the inputs of tables that exist.
    """
    results = plan.results
    drawn = [results.figure(name, suffix) for name in plan.figures for suffix in SUFFIXES]
    damaged = list(filter(_is_cut_off, [results.report, *drawn, *results.tables]))
    is_current = all(path.exists() for path in table_inputs)
    # Only a run that has a job saves its plan, so a damaged plan has the tables written again too.
    return damaged if is_current and _can_be_loaded(results.plan) else [*damaged, *results.tables]


def _is_cut_off(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 16))
        return not re.search(ENDINGS[path.suffix], file.read())


def _can_be_loaded(path: Path) -> bool:
    try:
        Plan.load(path)
    except (OSError, UserError):
        return False
    return True
