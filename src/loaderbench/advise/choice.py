"""The rule that picks a loader among measured cells."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from loaderbench.advise.question import BASELINE
from loaderbench.analysis.spread import SMALLEST_DIFFERENCE, Spread
from loaderbench.analysis.tables import status_of

LEAST_UTILISATION = 0.9  # MLPerf Storage's, for ResNet-50
CLOSE_TO_THE_FASTEST = 0.9


@dataclass(frozen=True)
class Candidate:
    library: str
    workers: int
    speed: Spread
    utilisation: float | None  # None without a consumer
    cpu_s_per_1k: float
    memory_bytes: float
    shuffle_score: float

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        first = rows.iloc[0]
        columns = ["utilisation", "cpu_s_per_1k", "peak_pss_bytes", "peak_shm_bytes", "shuffle_score"]
        medians = rows[columns].astype(float).median()
        return cls(
            first["library"],
            int(first["workers"]),
            Spread.of(rows["samples_per_s"]),
            None if first["consumer"] == "none" else float(medians["utilisation"]),
            float(medians.fillna(0)["cpu_s_per_1k"]),
            float(medians[["peak_pss_bytes", "peak_shm_bytes"]].sum()),
            float(medians["shuffle_score"]),
        )

    @property
    def feeds_the_accelerator(self) -> bool:
        return (self.utilisation or 0) >= LEAST_UTILISATION

    def ties_with(self, other: Self) -> bool:
        return not (self.speed.is_slower_than(other.speed) or other.speed.is_slower_than(self.speed))


def candidates_of(rows: pd.DataFrame) -> list[Candidate]:
    """The `ok` cells, fastest first. A library that once delivered wrong samples has none."""
    trusted = rows[~rows["library"].isin(rows.loc[rows["status"] == "invalid", "library"])]
    cells = (group for _, group in trusted.groupby(["library", "workers"]))
    found = [
        Candidate.of(own[own["status"] == "ok"]) for own in cells if status_of(list(own["status"])) == "ok"
    ]
    return sorted(found, key=lambda candidate: -candidate.speed.median)


def good_enough(candidates: list[Candidate]) -> list[Candidate]:
    """Those that keep the accelerator busy. If none does, or there is none, those near the fastest."""
    fastest = max(candidate.speed.median for candidate in candidates)
    near = [own for own in candidates if own.speed.median >= CLOSE_TO_THE_FASTEST * fastest]
    return [own for own in candidates if own.feeds_the_accelerator] or near


def cheapest(candidates: list[Candidate]) -> Candidate:
    """By CPU time, and where that is alike by memory."""
    least = min(candidate.cpu_s_per_1k for candidate in candidates)
    frugal = [own for own in candidates if own.cpu_s_per_1k <= (1 + SMALLEST_DIFFERENCE) * least]
    return min(frugal, key=lambda own: own.memory_bytes)


def rank_candidates(candidates: list[Candidate]) -> list[Candidate]:
    """The rule's choice, then what it would choose without that one, and so on."""
    left, ordered = list(candidates), []
    while left:
        ordered.append(cheapest(good_enough(left)))
        left.remove(ordered[-1])
    return ordered


def fairest_baseline(candidates: list[Candidate]) -> Candidate | None:
    """The DataLoader at its best. Fewer workers must be clearly faster, or noise would flatter its rivals."""
    plain = [own for own in candidates if own.library == BASELINE]
    if feeding := [own for own in plain if own.feeds_the_accelerator]:
        return cheapest(feeding)
    return max(good_enough(plain), key=lambda own: own.workers) if plain else None


def choose(candidates: list[Candidate]) -> Candidate:
    """The cheapest that is good enough, unless it gains nothing over a DataLoader that is too."""
    best = cheapest(good := good_enough(candidates))
    plain = [own for own in good if own.library == BASELINE and not own.speed.is_slower_than(best.speed)]
    return cheapest(plain) if plain else best
