"""Which cells each round measures, within the time that is left."""

import math
import time
from dataclasses import dataclass
from typing import Any

import pandas as pd

from loaderbench.advise.choice import Candidate, candidates_of, choose, fairest_baseline, rank_candidates
from loaderbench.advise.rounds import Rounds, job_seconds
from loaderbench.analysis.spread import FEWEST_TO_DIFFER
from loaderbench.errors import UserError
from loaderbench.libraries import built_in

# Of the budget, when each round has to end.
LIBRARIES_END, WORKERS_END, FINALS_END = 0.6, 0.7, 1.1
FEWER_WORKERS_SHARE = 0.12
ROUND_OVERHEAD_S, PUBLISHING_S = 5, 11
MOST_FINALISTS, MOST_REPETITIONS = 4, 7
HOPELESS = 0.6  # of the fastest


@dataclass(frozen=True)
class Outcome:
    screened: pd.DataFrame
    finalists: list[Candidate]
    choice: Candidate
    from_memory: float | None  # the choice's speed on local, cached data, where the finals' was not


def worker_counts(library: str, cores: int) -> list[int]:
    """From a rank's share of the cores down, by halves."""
    counts = [cores >> halvings for halvings in range(cores.bit_length() + 1)]
    adapter = built_in(library)
    lacks_zero = "workers=0" in adapter.unsupported or adapter.zero_workers_use_every_core
    return counts[:-1] if lacks_zero else counts


class Search:
    def __init__(self, rounds: Rounds, started: float) -> None:
        self._rounds, self._question, self._sizing = rounds, rounds.question, rounds.sizing
        self._started = started
        self._whole = {"start": self._sizing.start, "epochs": self._sizing.epochs}
        self._short = self._whole | {"max_seconds": round(self._sizing.pass_s, 1)}

    def run(self) -> Outcome:
        cores = self._question.cores_a_rank
        first = {"library": self._question.libraries, "workers": cores}
        screened = self._rounds.measure("libraries", [self._short | first], self._deadline(LIBRARIES_END))
        if not candidates_of(screened):
            raise _nothing_ok(screened)
        more = self._rounds.measure(
            "workers", self._other_worker_counts(screened), self._deadline(WORKERS_END)
        )
        screened = pd.concat([screened, more], ignore_index=True) if len(more) else screened

        is_cached = self._sizing.start == "warm" and self._question.storage.kind == "local"
        reserve_s = PUBLISHING_S + (0 if is_cached else ROUND_OVERHEAD_S + self._cost_s(screened, None))
        grids, repetitions = self._finals(screened, reserve_s)
        finals = self._rounds.measure("finals", grids, self._deadline(FINALS_END) - reserve_s, repetitions)
        finalists = candidates_of(finals) or candidates_of(screened)
        choice, from_memory = choose(finalists), None
        if not is_cached:
            grid = self._short | {"storage": "local", "start": "warm"}
            grid |= {"library": choice.library, "workers": choice.workers}
            cached = candidates_of(self._rounds.measure("from_memory", [grid], self._deadline(FINALS_END)))
            from_memory = cached[0].speed.median if cached else None
        self._rounds.publish("finals" if len(finals) else "libraries")
        return Outcome(screened, finalists, choice, from_memory)

    def _other_worker_counts(self, screened: pd.DataFrame) -> list[dict[str, Any]]:
        """The baseline and the most promising first, as far as time allows beside the finals."""
        ranked = _baseline_first(rank_candidates(candidates_of(screened)))
        finals_s = FEWEST_TO_DIFFER * sum(self._cost_s(screened, own) for own in ranked[:3])
        end = min(self._deadline(WORKERS_END), self._deadline(1) - finals_s - ROUND_OVERHEAD_S - PUBLISHING_S)
        left_s = end - time.monotonic() - ROUND_OVERHEAD_S
        if not any(own.feeds_the_accelerator for own in ranked):  # fewer workers will seldom win then
            left_s = min(left_s, FEWER_WORKERS_SHARE * self._question.budget_s)
        wishes = [
            (place + 2 * step, own, workers)
            for place, own in enumerate(ranked)
            for step, workers in enumerate(worker_counts(own.library, self._question.cores_a_rank)[1:])
        ]
        grids = []
        for _, own, workers in sorted(wishes, key=lambda wish: wish[0]):
            if (cost_s := self._cost_s(screened, own)) < left_s:
                left_s -= cost_s
                grids.append(self._short | {"library": own.library, "workers": workers})
        return grids

    def _finals(self, screened: pd.DataFrame, reserve_s: float) -> tuple[list[dict[str, Any]], int]:
        """The baseline and the rule's choice always; more finalists, then more repetitions, if they fit."""
        candidates = candidates_of(screened)
        fastest, ranked = candidates[0], _baseline_first(rank_candidates(candidates))
        left_s = self._deadline(1) - time.monotonic() - ROUND_OVERHEAD_S - reserve_s
        finalists = list(dict.fromkeys([ranked[0], rank_candidates(candidates)[0]]))

        def round_s(members: list[Candidate]) -> float:
            return sum(self._cost_s(screened, own, is_whole=True) for own in members)

        for own in [fastest, *ranked]:
            has_hope = own.feeds_the_accelerator or own.speed.median > HOPELESS * fastest.speed.median
            fits = FEWEST_TO_DIFFER * round_s([*finalists, own]) < left_s
            if own not in finalists and has_hope and fits and len(finalists) < MOST_FINALISTS:
                finalists.append(own)
        repetitions = min(max(math.floor(left_s / round_s(finalists)), FEWEST_TO_DIFFER), MOST_REPETITIONS)
        return [
            self._whole | {"library": own.library, "workers": own.workers} for own in finalists
        ], repetitions

    def _cost_s(self, screened: pd.DataFrame, own: Candidate | None, *, is_whole: bool = False) -> float:
        """Of one more job like the candidate's, or like the usual one."""
        rows = screened[screened["status"] == "ok"]
        rows = rows[(rows["library"] == own.library) & (rows["workers"] == own.workers)] if own else rows
        whole_s = self._sizing.samples * self._sizing.epochs / rows["samples_per_s"]
        return float((job_seconds(rows) + is_whole * (whole_s - rows["timed_s"]).clip(lower=0)).median())

    def _deadline(self, share: float) -> float:
        return self._started + share * self._question.budget_s


def _baseline_first(ranked: list[Candidate]) -> list[Candidate]:
    baseline = fairest_baseline(ranked)
    return sorted(ranked, key=lambda own: own != baseline)


def _nothing_ok(rows: pd.DataFrame) -> UserError:
    ran = rows[rows["status"] != "unsupported"]
    if ran.empty:
        return UserError("the time was up before any loader was measured. Run it again, or raise --minutes.")
    reasons = "".join(f"\n  {row.library} {row.status}: {row.reason}" for row in ran.itertuples())
    return UserError(f"no loader was `ok`, so there is nothing to recommend:{reasons}")
