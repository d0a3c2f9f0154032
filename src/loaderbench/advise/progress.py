"""Show how the rounds go, with the names that the advice itself will have."""

import logging

from loaderbench.advise.choice import Setup
from loaderbench.advise.workload import SampleSizing
from loaderbench.config.cells import Cell
from loaderbench.jobs.rounds import Progress
from loaderbench.plan.layout import Results
from loaderbench.plan.stored.results import read_stored

logger = logging.getLogger(__name__)

NUMBERED = "-"  # comes before the number of a round that may be held several times
SUBJECTS = {
    "dataloader": "the DataLoader",
    "decoders": "the decoders",
    "libraries": "other libraries",
    "workers": "fewer workers",
    "encodings": "the fastest on more clips of each encoding",
    "finals": "the best again",
    "decider": "the best once more",
    "from_memory": "the choice from memory",
    "offers": "what would change the pixels",
}


class RoundProgress(Progress):
    """Follows one round, and names each job as its record appears."""

    shows_job_ends = False  # those lines name cells and data sets, which this user never did

    def __init__(self, results: Results, jobs: dict[str, Cell], sizing: SampleSizing) -> None:
        super().__init__(results)
        self._results, self._waiting, self._count, self._sizing = results, dict(jobs), len(jobs), sizing

    def show_news(self) -> None:
        super().show_news()
        for key in [key for key in self._waiting if self._results.record(key).exists()]:
            cell, record = self._waiting.pop(key), read_stored(self._results.record(key))
            name = self._sizing.name_of(Setup.from_row(dict(cell)), cell.dataset)
            outcome = ": ".join(filter(None, [record["status"], record["reason"]]))
            logger.info(f"[{self._count - len(self._waiting)} of {self._count}] {name}: {outcome}")
