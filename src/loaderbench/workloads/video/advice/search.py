"""Measure every decoder on the sample, repeat the fastest of those that are right, and measure the offers."""

import math
import time
from collections import Counter
from itertools import accumulate, count
from typing import Any

import pandas as pd

from loaderbench.advise.choice import (
    Candidate,
    Setup,
    candidates_of,
    choose,
    contenders,
    faults_in,
    job_seconds,
    nothing_ok_error,
)
from loaderbench.advise.progress import NUMBERED
from loaderbench.advise.question import DATASET
from loaderbench.advise.rounds import ROUND_OVERHEAD_S, Rounds
from loaderbench.libraries import BASELINE
from loaderbench.workloads.video.advice.sizing import (
    CLIPS_OF_AN_ENCODING,
    EACH_ENCODING,
    PREPARING_SHARE,
    VideoSizing,
)
from loaderbench.workloads.video.stored import StoredVideos

MOST_REPETITIONS, LONGEST_PASS = 3, 4  # the second is over what an epoch should take
CHECKED_AT_ONCE = 2
CLOSING_S, CLOSING_EPOCHS = 30, 4  # the closing is the export, its trial and the report


class Search:
    def __init__(self, rounds: Rounds, started: float) -> None:
        self._rounds, self._started = rounds, started
        self.sizing: VideoSizing = rounds.sizing
        self.rows = rounds.rows()

    def run(self) -> Candidate:
        """Return the choice. Every decoder is measured whatever the time, since any may alone be right."""
        question = self._rounds.question
        decoders = question.found.settings.workload.decoders
        setups = [Setup(BASELINE, question.cores_per_rank, "tuned", decoder) for decoder in decoders]
        self._measure("decoders", [setup._asdict() for setup in setups])
        self._check_rare_encodings()
        self._measure("finals", *self._finals())
        choice = choose(self.choosable())
        offers = [] if choice.keeps_accelerator_busy else self._affordable_offers()
        self._measure("offers", [choice.setup._asdict() | {"dataset": dataset} for dataset in offers])
        return choose(self.choosable())

    def _check_rare_encodings(self) -> None:
        """Try the fastest on many clips of each encoding, since some faults hit only one in twenty."""
        sample = StoredVideos(self._rounds.plan().samples_folder(DATASET))
        rarest = min(Counter(video.encoding for video in sample.videos).values())
        if rarest == len(sample.videos) or rarest * self.sizing.clips >= CLIPS_OF_AN_ENCODING:
            return
        for number in count(1):  # each round that finds none right rules out those that it tried
            fastest = self.candidates()[:CHECKED_AT_ONCE]
            grids = [one.setup._asdict() | {"dataset": EACH_ENCODING} for one in fastest]
            name = f"encodings{NUMBERED}{number}"
            self._measure(name, grids)
            if self._on_each_encoding() or not self._rounds.setups_of(name):
                return

    def _on_each_encoding(self) -> list[Setup]:
        rows = self.rows[self.rows["dataset"] == EACH_ENCODING]
        return [one.setup for one in candidates_of(rows, self.faults())]

    def choosable(self) -> list[Candidate]:
        """Return the candidates, or if rare encodings were checked only those that passed that."""
        checked = self._on_each_encoding()
        return [one for one in self.candidates() if one.setup in checked or not checked]

    def faults(self) -> pd.DataFrame:
        return faults_in(self.rows[self.rows["dataset"].isin([DATASET, EACH_ENCODING])])

    def _finals(self) -> tuple[list[dict[str, Any]], int]:
        """Return the fastest that there is time to repeat, and how often. Each time takes other clips."""
        left_s = self.left_s() - sum(map(self._offer_s, self.sizing.offers_s)) - ROUND_OVERHEAD_S
        choosable = self.choosable()
        wanted = contenders(choosable)
        ranked = [one.setup for one in choosable if one in wanted]
        costs = accumulate(job_seconds(setup.rows_in(self.rows)) for setup in ranked)
        if not (fitting := [cost_s for cost_s in costs if cost_s < left_s]):
            return [], 1
        repetitions = min(MOST_REPETITIONS, 1 + int(left_s / fitting[-1]))
        return [setup._asdict() for setup in ranked[: len(fitting)]], repetitions

    def _affordable_offers(self) -> list[str]:
        """Return the quickest to make. They may take their share of the budget even if the rest overran."""
        left_s = max(self.left_s(), PREPARING_SHARE * self._rounds.question.budget_s)
        offers = sorted(self.sizing.offers_s, key=self._offer_s)
        costs = accumulate(map(self._offer_s, offers))
        return [dataset for dataset, cost_s in zip(offers, costs, strict=True) if cost_s < left_s]

    def candidates(self, dataset: str = DATASET) -> list[Candidate]:
        """Return the decoders that were right in every job on a data set, the fastest first."""
        rows = self.rows[self.rows["dataset"] == dataset]
        if dataset != DATASET:
            return candidates_of(rows)
        if not (found := candidates_of(rows, self.faults())):
            raise nothing_ok_error(self.faults())
        return found

    def left_s(self) -> float:
        """Return how much of the budget is left for measuring."""
        end = self._started + self._rounds.building_s + self._rounds.question.budget_s
        return end - time.monotonic() - CLOSING_S - CLOSING_EPOCHS * self.sizing.epoch_s

    def _offer_s(self, dataset: str) -> float:
        return self.sizing.offers_s[dataset] + job_seconds(self.candidates()[0].setup.rows_in(self.rows))

    def _measure(self, name: str, grids: list[dict[str, Any]], repetitions: int = 1) -> None:
        limit = {"max_seconds": math.ceil(LONGEST_PASS * self.sizing.epoch_s)}
        self._rounds.measure(name, [limit | grid for grid in grids], math.inf, repetitions)
        self.rows = self._rounds.rows()
