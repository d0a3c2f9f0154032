"""Show how the rounds go, with the names and the numbers that the advice itself will have."""

import logging

from loaderbench.advise.choice import Candidate, Setup, choose
from loaderbench.advise.ladder import ladder
from loaderbench.advise.question import Question
from loaderbench.advise.setups import name_of
from loaderbench.advise.sizing import Sizing
from loaderbench.config.cells import Cell
from loaderbench.logs import EventReader
from loaderbench.plan.layout import Results
from loaderbench.plan.stored.results import read_stored

logger = logging.getLogger(__name__)

SUBJECTS = {
    "dataloader": "the DataLoader",
    "decoders": "other decoders",
    "libraries": "other libraries",
    "workers": "fewer workers",
    "finals": "the best again",
    "decider": "the best once more",
    "from_memory": "the choice from memory",
    "offers": "what would change the pixels",
}


class RoundProgress:
    """Follows one round, and names each job as its record appears."""

    def __init__(self, results: Results, jobs: dict[str, Cell], sizing: Sizing) -> None:
        self._results, self._waiting, self._count, self._sizing = results, dict(jobs), len(jobs), sizing
        self._events = EventReader(results.events)
        self.error = ""  # the first

    def show_news(self) -> None:
        for event in self._events.new_events():
            if event["kind"] == "error":
                self.error = self.error or event["message"]
            elif not event["ends_job"]:  # those lines name cells and data sets, which this user never did
                logger.info(event["message"])
        for key in [key for key in self._waiting if self._results.record(key).exists()]:
            cell, record = self._waiting.pop(key), read_stored(self._results.record(key))
            name = name_of(Setup.from_row(dict(cell)), cell.dataset, self._sizing)
            outcome = ": ".join(filter(None, [record["status"], record["reason"]]))
            logger.info(f"[{self._count - len(self._waiting)} of {self._count}] {name}: {outcome}")


class Standings:
    """Shows speeds over step 1. Each later job moves the speeds a little, but all by one factor."""

    def __init__(self, question: Question) -> None:
        self._question, self._shown = question, dict[Setup, str]()

    def show(self, candidates: list[Candidate], measured: list[Setup]) -> None:
        """Show what is new about the set-ups that were just measured, and about the ladder's steps."""
        if not candidates:
            return
        first, *higher = (step.candidate for step in ladder(self._question, candidates, choose(candidates)))
        for one in reversed(candidates):
            text = "step 1" if one == first else f"{one.speed.over(first.speed).value:.2f} times step 1"
            if (one.setup in measured or one in (first, *higher)) and self._shown.get(one.setup) != text:
                self._shown[one.setup] = text
                logger.info(f"  {one.setup}: {text}")
