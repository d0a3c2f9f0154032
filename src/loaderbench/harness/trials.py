"""Define what passes between a job and a workload whose loaders are judged by their guarantees."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self

from loaderbench.harness.launch.launcher import POLL_S, Launcher
from loaderbench.harness.repetition import run_ranks
from loaderbench.harness.resuming import RunRanks
from loaderbench.records import CellError, GuaranteeCosts, Verdict
from loaderbench.storage.location import DataLocation
from loaderbench.worker.describe import Declaration
from loaderbench.worker.task import MeasureTask


class Promises(NamedTuple):
    """Holds what an adapter says of the guarantees in one cell."""

    lacks: dict[str, str]
    admits: dict[str, str]
    refusals: list[str]
    weights_count: str

    @classmethod
    def under(cls, conditions: Collection[str], declared: Declaration) -> Self:
        def applying(table: dict[str, str]) -> dict[str, str]:
            entries = ((key.split(), words) for key, words in table.items())
            return {name: words for (name, *needed), words in entries if set(needed) <= set(conditions)}

        return cls(
            applying(declared.lacks), applying(declared.admits), declared.refusals, declared.weights_count
        )


class Trial(NamedTuple):
    guarantees: list[str]  # to try
    run_ranks: RunRanks
    task: MeasureTask
    promises: Promises


@dataclass
class Judgement:
    verdicts: list[Verdict]
    costs: GuaranteeCosts
    versions: dict[str, str] = field(default_factory=dict)
    crash: CellError | None = None  # the first, which gives the record its status


def try_guarantees(
    launcher: Launcher, task: MeasureTask, data: DataLocation, guarantees: list[str], promises: Promises
) -> Judgement:
    run = partial(run_ranks, launcher, data=data, watch=lambda *_: time.sleep(POLL_S))
    judge: Callable[[Trial], Judgement] = task.workload.part("checks")
    return judge(Trial(guarantees, run, task, promises))
