"""Judge one cell from its pairs of jobs, with an interval that allows for looking more than once."""

import math
from typing import Literal, NamedTuple

import pandas as pd

from loaderbench.analysis.statistics.drift import CORRECTED_SPEED
from loaderbench.analysis.statistics.estimates import CONFIDENCE, Estimate
from loaderbench.analysis.tables.summary import status_of

FEWEST_PAIRS, GROWTH = 3, 1.5


class Verdict(NamedTuple):
    # A cell is `open` while more pairs could decide it, and `unknown` if none can.
    outcome: Literal["passed", "slower", "broken", "mended", "skipped", "open", "unknown"]
    reason: str = ""
    pairs: int = 0
    ratio: float | None = None  # of the speed after to that before
    ratio_low: float | None = None
    ratio_high: float | None = None


def pairs_at(look: int) -> int:
    """Return how many pairs an open cell has at the first look, the second and so on."""
    return FEWEST_PAIRS if look == 1 else math.ceil(GROWTH * pairs_at(look - 1))


def confidence_at(look: int) -> float:
    """Each look takes half of the risk that is left, so all intervals together hold 95% of the time."""
    return 1 - (1 - CONFIDENCE) / 2.0**look


def judge(before: pd.DataFrame, after: pd.DataFrame, limit: float, look: int) -> Verdict:
    """Judge a cell from the measurements of its two versions. A repetition of each makes a pair."""
    if before.empty or after.empty:
        return Verdict("open")
    if verdict := _by_status(before, after):
        return verdict
    pairs = before[before["status"] == "ok"].merge(after, on="repetition", suffixes=("_a", "_b"))
    if len(pairs) < FEWEST_PAIRS:
        return Verdict("open", pairs=len(pairs))
    ratios = pairs[f"{CORRECTED_SPEED}_b"] / pairs[f"{CORRECTED_SPEED}_a"]
    estimate = Estimate.of(ratios, map(math.hypot, pairs["deviation_a"], pairs["deviation_b"]))
    low, high = estimate.interval_at(confidence_at(look))
    outcome: Literal["passed", "slower", "open"] = "open"
    if low >= limit:
        outcome = "passed"
    elif high < limit:
        outcome = "slower"
    return Verdict(outcome, "", len(pairs), estimate.median, low, high)


def _by_status(before: pd.DataFrame, after: pd.DataFrame) -> Verdict | None:
    """Return the verdict on a cell whose speeds cannot be compared."""
    earlier = status_of(before["status"].tolist())
    faults = after[after["status"] != "ok"]
    if earlier == "ok":
        return Verdict("broken", _first_fault(faults)) if len(faults) else None
    if earlier == "unavailable":
        return Verdict("unknown", f"the earlier version is {_first_fault(before)}")
    if faults.empty:
        return Verdict("mended", f"the earlier version is {earlier}")
    if earlier == "unsupported":
        is_new = (after["status"] != "unsupported").any()
        return Verdict("broken" if is_new else "skipped", _first_fault(faults))
    return Verdict("unknown", f"it works in neither version, and is {_first_fault(faults)}")


def _first_fault(rows: pd.DataFrame) -> str:
    return "{status}: {reason}".format(**rows.iloc[0])
