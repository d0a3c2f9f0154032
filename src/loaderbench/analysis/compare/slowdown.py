"""Decide `compare --fail-slower`. It passes only if the intervals rule a slowdown out."""

from typing import NamedTuple

import pandas as pd

from loaderbench.analysis.compare.comparison import Comparison, ratio_of
from loaderbench.analysis.statistics.estimates import MOST_REPETITIONS, Ratio
from loaderbench.analysis.tables.folder import ResultsFolder
from loaderbench.analysis.tables.summary import group_rows
from loaderbench.config.cells import AXES, describe_cell

PASSED, FAILED, UNDECIDED = 0, 1, 2
NOTABLE_DRIFT = 0.1


class Ruling(NamedTuple):
    status: int
    text: str


def rule_on(comparison: Comparison, percent: float) -> Ruling:
    """Say whether B may be slower than A by more than `percent` in any cell."""
    limit = 1 - percent / 100
    failures, doubts = _crashes(comparison), _missing(comparison.folders[1])
    for cell in comparison.cells.to_dict("records"):
        ratio = ratio_of(cell)
        if cell["dataset"] in comparison.unlike_data or not ratio or _passes(ratio, limit):
            continue
        if _fails(ratio, limit):
            failures.append(f"{comparison.describe(cell)} is {1 - ratio.value:.0%} slower")
        else:
            remedy = _remedy(ratio, limit, cell["drift"])
            doubts.append(f"{comparison.describe(cell)} may be {1 - ratio.low:.0%} slower. {remedy}")
    doubts += [
        f"only one run re-encoded {name} as JPEG. Give both the same `store_format`."
        for name in comparison.unlike_data
    ]
    if comparison.incomparable:
        doubts.append(f"no slowdown can show in {comparison.explain_methods()}")
    if failures:
        return Ruling(FAILED, "\n  ".join(["Failed:", *failures]))
    if doubts:
        heading = f"Undecided: a slowdown of {percent:g}% is not ruled out."
        return Ruling(UNDECIDED, "\n  ".join([heading, *doubts]))
    return Ruling(PASSED, f"Passed: the intervals rule out that any cell is over {percent:g}% slower.")


def _passes(ratio: Ratio, limit: float) -> bool:
    return ratio.low >= limit


def _fails(ratio: Ratio, limit: float) -> bool:
    return ratio.value < limit and ratio.high < 1


def _crashes(comparison: Comparison) -> list[str]:
    """Describe each cell with a repetition in B that crashed or was wrong, unless it never worked in A."""
    a, b = (folder.measurements for folder in comparison.folders)
    both = pd.concat([a.assign(side="a"), b.assign(side="b")], ignore_index=True)
    texts = []
    for rows in group_rows(both[[*AXES, "status", "side"]], list(AXES)):
        before, after = ([row["status"] for row in rows if row["side"] == side] for side in "ab")
        worked = "ok" in before and "invalid" not in before
        works_at_times = "ok" in after and "invalid" not in after
        # To be unsupported is a fault only for a cell that worked.
        faults = [status for status in after if status != "ok" and (worked or status != "unsupported")]
        if faults and (worked or not before or works_at_times):
            change = "was ok, and is" if worked else "is"
            count = f" in {len(faults)} of {len(after)} repetitions" if len(faults) < len(after) else ""
            texts.append(f"{comparison.describe(rows[0])} {change} {faults[0]}{count}")
    return texts


def _missing(folder: ResultsFolder) -> list[str]:
    """Describe each cell of which the folder's plan wants more repetitions than the folder holds."""
    plan, present = folder.plan, set(folder.measurements["record"])
    texts = []
    for planned in plan.cells_in(*plan.requested):
        if count := len(set(planned.records) - present):
            cell = describe_cell(dict(planned.cell))
            texts.append(f"{cell} lacks {count} of its repetitions in B. Finish that run.")
    return texts


def _remedy(ratio: Ratio, limit: float, drift: float) -> str:
    def is_decided(more: Ratio) -> bool:
        return _passes(more, limit) or _fails(more, limit)

    needed = next((n for n in range(2, MOST_REPETITIONS) if is_decided(ratio.repeated(n))), None)
    remedy = f"Run both with about --config repetitions={needed}." if needed else "It lies near the limit."
    if abs(drift - 1) < NOTABLE_DRIFT:
        return remedy
    cause = f"The machine ran at {drift:.2f} times A's speed in B, which widens the interval."
    return f"{cause} {remedy if needed else 'Run both again, under new names.'}"
