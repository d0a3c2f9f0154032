"""Model how much one job's result varies, so that even one repetition has an interval.

A job's variance is b² + w²/passes on the logarithm of its speed, with b between jobs and w within one.
Both start from what is usual for that kind of job, and move towards what the run's own repeats show.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from loaderbench.analysis.statistics.drift import CORRECTED_SPEED
from loaderbench.config.cells import AXES


class Noise(NamedTuple):
    """The standard deviations of the log speed of one kind of job: between jobs, and between passes."""

    usual_between: float
    least_between: float
    usual_within: float


KINDS = {
    "sliced": Noise(0.03, 0.03, 0.035),
    "whole": Noise(0.08, 0.03, 0.08),
    "method 1": Noise(0.11, 0.03, 0),
    "cold or remote": Noise(0.12, 0.06, 0),
    "disturbed": Noise(0.15, 0.06, 0),
}
# What is usual weighs as much as this many repeated jobs, and repeated passes.
USUAL_JOBS, USUAL_PASSES = 2, 4
# One erratic cell has its own wide interval, and may widen the others' only so far.
MOST_TIMES_USUAL = 4
# These come from the few batches of a start, which is never sliced.
LEAST_BY_COLUMN = {"paper_samples_per_s": 0.2, "first_step_ratio": 0.25, "setup_s": 0.25, "resume_s": 0.25}
COUNTS = ("epoch_samples", "dataset_samples", "bytes_fetched", "setup_bytes_fetched")


def modelled_deviations(rows: pd.DataFrame) -> pd.Series:
    """Return the deviation of the corrected speed for each row that has one."""
    columns = [*AXES, "machine", "method", "adapter_version", CORRECTED_SPEED, "passes", "pass_deviation"]
    columns += ["sliced", "disturbed", "emulated", "file_system"]
    cells: dict[Any, dict[Any, dict[str, Any]]] = defaultdict(dict)
    for index, row in rows.loc[rows[CORRECTED_SPEED].notna(), columns].to_dict("index").items():
        cell = tuple(str(row[name]) for name in (*AXES, "adapter_version"))
        cells[(row["machine"], row["method"], _kind_of(row)), cell][index] = row

    within: dict[Any, float] = {}  # for each job, the variance that its passes explain
    excesses = defaultdict(list)  # for each machine, method and kind, what repeated jobs vary by beyond that
    pass_variances: dict[Any, list[float]] = defaultdict(list)
    for (group, _), jobs in cells.items():
        kind = KINDS[group[-1]]
        seen = [(job["pass_deviation"] ** 2, job["passes"] - 1) for job in jobs.values() if job["passes"] > 1]
        variance = _weighted_mean([(kind.usual_within**2, USUAL_PASSES), *seen])
        pass_variances[group] += [variance for variance, _ in seen]
        within |= {index: variance / job["passes"] for index, job in jobs.items()}
        if len(jobs) > 1:
            total = statistics.variance(math.log(job[CORRECTED_SPEED]) for job in jobs.values())
            excess = total - statistics.fmean(within[index] for index in jobs)
            excesses[group].append((min(excess, (MOST_TIMES_USUAL * kind.usual_between) ** 2), len(jobs) - 1))

    def between(group: Any) -> float:
        kind = KINDS[group[-1]]
        usual = kind.usual_between**2
        # Without repeated jobs, only the passes can show that this machine is noisier than most.
        of_passes = statistics.median(pass_variances[group] or [0])
        if not excesses[group] and of_passes > kind.usual_within**2 > 0:
            usual = min(of_passes, MOST_TIMES_USUAL**2 * usual)
        return max(kind.least_between**2, _weighted_mean([(usual, USUAL_JOBS), *excesses[group]]))

    variances = {group: between(group) for group in {group for group, _ in cells}}
    deviations = {
        index: math.sqrt(variances[group] + within[index])
        for (group, _), jobs in cells.items()
        for index in jobs
    }
    return pd.Series(deviations, dtype=float).reindex(rows.index)


def deviation_of(row: Mapping[str, Any], column: str) -> float:
    """Return the modelled deviation of any of a row's measured columns."""
    if column in COUNTS:
        return 0
    has_drift = row["sliced"] and column != CORRECTED_SPEED
    least = KINDS["whole"].usual_between if has_drift else 0
    return float(max(row["deviation"], LEAST_BY_COLUMN.get(column, least)))


def _kind_of(row: Mapping[str, Any]) -> str:
    if row["disturbed"]:
        return "disturbed"
    if row["start"] == "cold" or "link" in str(row["emulated"]) or pd.isna(row["file_system"]):
        return "cold or remote"
    if row["sliced"]:
        return "sliced"
    return "whole" if row["method"] > 1 else "method 1"


def _weighted_mean(pairs: list[tuple[float, float]]) -> float:
    values, weights = zip(*pairs, strict=True)
    return statistics.fmean(values, weights)
