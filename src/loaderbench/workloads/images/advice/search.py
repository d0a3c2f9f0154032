"""Decide which cells each round measures, within the time that is left."""

import math
import time
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import pandas as pd

from loaderbench.advise.choice import (
    Candidate,
    Setup,
    best_baseline,
    candidates_of,
    choose,
    contenders,
    faults_in,
    job_seconds,
    nothing_ok_error,
)
from loaderbench.advise.file_lists import SHORTEST_OPENING_S
from loaderbench.advise.question import DATASET
from loaderbench.advise.rounds import ROUND_OVERHEAD_S, Rounds
from loaderbench.advise.script_run import EPOCHS as SCRIPT_EPOCHS
from loaderbench.analysis.statistics.estimates import Verdict
from loaderbench.libraries import BASELINE, built_in
from loaderbench.workloads.images.advice.ladder import MeasuredStep, ladder
from loaderbench.workloads.images.advice.setups import (
    Offer,
    dataloader_setups,
    decoder_setups,
    library_setups,
    offers_for,
)
from loaderbench.workloads.images.advice.sizing import OPENING_SHARE, Sizing
from loaderbench.workloads.images.advice.standings import Standings

# The set-ups that are tried for the first time must fit into this share of the search's time.
SCREENING_END = 0.8
FEWER_WORKERS_SHARE = 0.08  # of the budget
OVERRUN_SHARE = 0.05  # a round that takes so much more of the budget than the search has is cut short
IMPORTING_S, PUBLISHING_S, SCRIPT_OVERHEAD_S = 4, 11, 8
EXPORT_S_AN_IMAGE = 10e-6
MAX_FINALISTS = 4
FINALS = {"finals": 3, "decider": 7}  # each one's most repetitions
LONGEST_PASS = 2.5  # over the plain DataLoader's


@dataclass(frozen=True)
class SearchResult:
    rows: pd.DataFrame  # of all rounds
    finalists: list[Candidate]
    choice: Candidate
    baseline: Candidate | None = None
    ladder: tuple[MeasuredStep, ...] = ()
    offers: tuple[tuple[Offer, Candidate], ...] = ()
    cached_speed: float | None = None  # of the choice from memory, if the finals were cold or remote
    needed_no_library: bool = False
    untried: tuple[str, ...] = ()  # the names of the decoders and offers for which there was no time

    def rivals(self, *verdicts: Verdict) -> list[Candidate]:
        """Return the other finalists that have one of these verdicts against the choice."""
        others = (other for other in self.finalists if other != self.choice)
        return [other for other in others if other.speed.over(self.choice.speed).verdict in verdicts]


def worker_counts(library: str, cores: int) -> list[int]:
    """Return the worker counts to try, halving from a rank's share of the cores."""
    counts = [cores >> halvings for halvings in range(cores.bit_length() + 1)]
    adapter = built_in(library)
    lacks_zero = "workers=0" in adapter.unsupported or adapter.zero_workers_use_every_core
    return counts[:-1] if lacks_zero else counts


class Search:
    """All rounds measure cells of the same kind, so that a later one adds repetitions to an earlier one."""

    def __init__(self, rounds: Rounds, started: float) -> None:
        self._rounds, self._question = rounds, rounds.question
        self._sizing: Sizing = rounds.sizing
        self._started, self._rows = started, rounds.rows()
        self._candidates: list[Candidate] = []  # those that may be chosen, the fastest first
        self._standings = Standings(self._question)
        longest_s = LONGEST_PASS * max(self._sizing.pass_s, self._sizing.epoch_s)
        self._pass = {
            "start": self._sizing.start,
            "epochs": self._sizing.epochs,
            "max_seconds": round(longest_s),
        }
        self._is_cached = self._sizing.start == "warm" and self._question.storage.kind == "local"

    def run(self) -> SearchResult:
        """Tune the DataLoader, try the other libraries and fewer workers, repeat the best, and choose one."""
        question, sizing = self._question, self._sizing
        # All else is set against these, so they are never cut short.
        self._compare("dataloader", dataloader_setups(question, sizing), math.inf)
        decoders = [] if self._is_accelerator_busy() else decoder_setups(question, sizing)
        named = self._library_setups() if question.names_libraries else []
        self._compare("decoders", self._affordable([*named, *decoders])[len(named) :], self._cut_off())
        needs_no_library = self._is_accelerator_busy() and not question.names_libraries
        libraries = [] if needs_no_library else self._library_setups()
        if affordable := self._affordable(libraries):
            self._compare("libraries", affordable, self._cut_off())
        else:  # the first that the user named may take of the closing's time
            self._compare("libraries", libraries[:1] if named else [], self._end())
        self._compare("workers", self._fewer_workers(), self._cut_off())
        for name, most_repetitions in FINALS.items():
            setups, repetitions = self._finalists(most_repetitions)
            self._compare(name, setups, self._cut_off(), repetitions)

        choice = choose(self._choosable())
        offers = self._offers(choice)
        self._measure_apart(choice, offers)
        finalists = self._choosable()
        choice = choose(finalists)
        found = [(offer, self._found_in("offers", offer.setup, offer.dataset)) for offer in offers]
        cached = self._found_in("from_memory", choice.setup)
        tried = [*self._rounds.setups_of("decoders"), *self._rounds.setups_of("offers")]
        wanted = [*decoders, *(offer.setup for offer in offers if offer.key == "decoder")]
        return SearchResult(
            self._rows,
            finalists,
            choice,
            best_baseline(self._candidates),
            tuple(ladder(question, self._candidates, choice)),
            # If a fault in the last rounds ruled the first choice out, its offers go with it.
            tuple((offer, one) for offer, one in found if one and offer in self._offers(choice)),
            cached.speed.median if cached else None,
            needs_no_library,
            tuple(setup.name for setup in wanted if setup not in tried),
        )

    def opening_deadline(self, choice: Candidate) -> float:
        """Return until when the export may open images. Where the rounds overran, that time is shortened."""
        now, longest_s = time.monotonic(), OPENING_SHARE * self._question.budget_s
        left_s = self._end() - now - self._handing_over_s(choice) + self._sizing.opening_s
        return now + min(longest_s, max(left_s, SHORTEST_OPENING_S))

    def _is_accelerator_busy(self) -> bool:
        return any(candidate.keeps_accelerator_busy for candidate in self._candidates)

    def _compare(self, name: str, setups: list[Setup], deadline: float, repetitions: int = 1) -> None:
        self._measure(name, [one._asdict() for one in setups], deadline, repetitions)

    def _measure(self, name: str, grids: list[dict[str, Any]], deadline: float, repetitions: int = 1) -> None:
        had_jobs = self._rounds.measure(name, [self._pass | grid for grid in grids], deadline, repetitions)
        if setups := self._rounds.setups_of(name):
            self._rows = self._rounds.rows()
            measured = candidates_of(self._main_rows(), self._rows)
            self._candidates = [one for one in measured if not one.setup.changes_pixels]
        if had_jobs:
            self._standings.show(self._candidates, setups)

    def _measure_apart(self, choice: Candidate, offers: list[Offer]) -> None:
        """Measure the choice from memory, and the offers. If time is short, the decoder is left out."""
        if not self._is_cached:
            grid = choice.setup._asdict() | {"storage": "local", "start": "warm"}
            self._measure("from_memory", [grid], self._end())
        needed_s = ROUND_OVERHEAD_S + sum(self._offer_s(offer, choice) for offer in offers)
        if time.monotonic() + needed_s + self._handing_over_s(choice) > self._end():
            offers = [offer for offer in offers if offer.key != "decoder"]
        self._measure("offers", [one.setup._asdict() | {"dataset": one.dataset} for one in offers], math.inf)

    def _offers(self, choice: Candidate) -> list[Offer]:
        return offers_for(self._question, self._sizing, choice.setup, is_fed=choice.keeps_accelerator_busy)

    def _main_rows(self) -> pd.DataFrame:
        rows = self._rows
        return rows[(rows["dataset"] == DATASET) & (rows["experiments"] != "from_memory")]

    def _require_candidates(self) -> list[Candidate]:
        if not self._candidates:
            raise nothing_ok_error(faults_in(self._rows))
        return self._candidates

    def _choosable(self) -> list[Candidate]:
        """Return the finalists that no round rules out, or failing that all candidates."""
        candidates, finals = self._require_candidates(), self._rounds.setups_of("finals")
        repeated = [one for one in candidates if one.setup in finals]
        return repeated if choose(candidates).speed.repetitions > 1 and repeated else candidates

    def _found_in(self, name: str, setup: Setup, dataset: str = DATASET) -> Candidate | None:
        rows = self._rows[(self._rows["experiments"] == name) & (self._rows["dataset"] == dataset)]
        return next((one for one in candidates_of(rows) if one.setup == setup), None)

    def _library_setups(self) -> list[Setup]:
        """Return the other libraries, with the decoder that served the DataLoader best."""
        tuned = [candidate for candidate in self._candidates if candidate.setup.tuning == "tuned"]
        decoder = choose(tuned).setup.decoder if tuned else "pillow"
        return library_setups(self._question, decoder, is_cached=self._is_cached)

    def _affordable(self, setups: list[Setup]) -> list[Setup]:
        """Return the first set-ups, as many as there is time for. Nothing is installed for the others."""
        if not self._candidates:
            return setups
        left_s = self._search_end(SCREENING_END) - time.monotonic() - ROUND_OVERHEAD_S
        job_s = self._job_s(self._candidates[0])
        costs = accumulate(job_s + self._preparing_s(setup) for setup in setups)
        return [setup for setup, cost_s in zip(setups, costs, strict=True) if cost_s < left_s]

    def _fewer_workers(self) -> list[Setup]:
        """Return the cells with fewer workers that fit before the finals, the most promising first."""
        candidates = self._require_candidates()
        ranked = list(dict.fromkeys(filter(None, [*contenders(candidates)[:3], best_baseline(candidates)])))
        finals_s = ROUND_OVERHEAD_S + sum(self._job_s(candidate) for candidate in ranked)
        left_s = self._search_end() - finals_s - time.monotonic() - ROUND_OVERHEAD_S
        if not ranked[0].keeps_accelerator_busy:
            left_s = min(left_s, FEWER_WORKERS_SHARE * self._question.budget_s)  # fewer seldom win then
        options = [
            (place + 2 * step, candidate, workers)
            for place, candidate in enumerate(ranked)
            for step, workers in enumerate(worker_counts(candidate.library, candidate.workers)[1:])
        ]
        setups = []
        for _, candidate, workers in sorted(options, key=lambda option: option[0]):
            if (cost_s := self._job_s(candidate)) < left_s:
                left_s -= cost_s
                setups.append(candidate.setup._replace(workers=workers))
        return setups

    def _finalists(self, most_repetitions: int) -> tuple[list[Setup], int]:
        """Return the contenders and the ladder's steps that there is time to repeat, and how often."""
        candidates = self._require_candidates()
        ranked = contenders(candidates)
        steps = [step.candidate for step in ladder(self._question, candidates, ranked[0])]
        wanted = list(dict.fromkeys([ranked[0], candidates[0], *ranked]))[:MAX_FINALISTS]
        wanted = list(dict.fromkeys([*wanted[:2], steps[0], *wanted, *steps]))
        left_s = self._search_end() - time.monotonic() - ROUND_OVERHEAD_S
        fewest = 1 + max(candidate.speed.repetitions for candidate in wanted)

        def fits(members: list[Candidate], repetitions: int) -> bool:
            return sum(self._job_s(one) * (repetitions - one.speed.repetitions) for one in members) < left_s

        members: list[Candidate] = []
        for candidate in wanted:
            if not fits([*members, candidate], fewest):
                break
            members.append(candidate)
        counts = [count for count in range(fewest, most_repetitions + 1) if fits(members, count)]
        if len(members) < min(2, len(wanted)) or not counts:  # repeating one alone would decide nothing
            return [], 1
        return [one.setup for one in members], counts[-1]

    def _closing_s(self) -> float:
        """Estimate the seconds of all that follows the finals."""
        if not self._candidates:
            return 0
        choice = choose(self._candidates)
        offers = self._offers(choice)
        offers_s = ROUND_OVERHEAD_S + sum(self._offer_s(offer, choice) for offer in offers) if offers else 0
        from_memory_s = 0 if self._is_cached else ROUND_OVERHEAD_S + self._job_s(choice)
        return offers_s + from_memory_s + self._handing_over_s(choice)

    def _handing_over_s(self, choice: Candidate) -> float:
        """Estimate the seconds of the export, its test run and the report."""
        export_s = self._sizing.opening_s + EXPORT_S_AN_IMAGE * self._question.image_count
        script_s = SCRIPT_OVERHEAD_S + (SCRIPT_EPOCHS + 1) * self._sizing.samples / choice.speed.median
        return export_s + script_s + PUBLISHING_S

    def _offer_s(self, offer: Offer, choice: Candidate) -> float:
        """Estimate an offer's seconds. Making its copies takes about as long as a job."""
        jobs = 1 if offer.dataset == DATASET else 2
        return jobs * self._job_s(choice) + self._preparing_s(offer.setup)

    def _preparing_s(self, setup: Setup) -> float:
        """Estimate the seconds by which a library's first job in a round is longer than the DataLoader's."""
        return 0 if setup.library == BASELINE else IMPORTING_S + self._sizing.conversion_s

    def _job_s(self, like: Candidate) -> float:
        return job_seconds(like.setup.rows_in(self._main_rows()))

    def _end(self) -> float:
        """Return when the budget is spent."""
        return self._started + self._rounds.building_s + self._question.budget_s

    def _search_end(self, share: float = 1) -> float:
        """Return when a share of the search's time is spent, which is the budget less the closing."""
        closing_s = self._closing_s()
        return self._end() - closing_s - (1 - share) * (self._question.budget_s - closing_s)

    def _cut_off(self) -> float:
        """Return when a round of the search is cut short."""
        return self._search_end() + OVERRUN_SHARE * self._question.budget_s
