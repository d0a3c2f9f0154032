"""Define what a workload supplies to `advise` and `export`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

from loaderbench.config.dataset_bases import DatasetSettings
from loaderbench.datasets.inspection import FoundDataset

if TYPE_CHECKING:  # these modules call on the workloads
    from loaderbench.advise.choice import Setup
    from loaderbench.advise.file_lists import Lister
    from loaderbench.advise.question import Question
    from loaderbench.advise.script import Script
    from loaderbench.plan.plan import Plan


class SampleSizing(Protocol):
    """Is a dataclass that says how large a sample the budget allows. It is kept with the rounds."""

    @classmethod
    def for_question(cls, question: "Question") -> Self: ...

    def datasets(self) -> dict[str, dict[str, Any]]:
        """Return the data sets that the rounds may read, each as the keys that it adds to the user's."""

    def name_of(self, setup: "Setup", dataset: str) -> str:
        """Return what the progress and the advice call a measurement."""


@dataclass(frozen=True, kw_only=True)
class Advising:
    # It measures, writes advice.json and the export, and returns the text to print. It is told when it began.
    advise: "Callable[[Question, float], str]"
    defaults: Callable[[FoundDataset], tuple[dict[str, Any], int]]  # keys of the data set, and the batch size
    fewest_ranks: int = 1  # unless the user gives a number
    # Given the advice's plan and library, a folder and the options, it exports in place of a list of files.
    export: "Callable[[Plan, str, Path, dict[str, Any]], str] | None" = None


@dataclass(frozen=True, kw_only=True)
class Searching(Advising):
    """Adds what a workload needs whose advice searches for the fastest loader in rounds."""

    sizing: type[SampleSizing]
    lister: "type[Lister]"
    script: "type[Script]"


def advising_for(settings: DatasetSettings) -> Advising:
    part: Advising = settings.workload.part("advice")
    return part


def searching_for(found: FoundDataset) -> Searching:
    part = advising_for(found.settings)
    assert isinstance(part, Searching)
    return part
