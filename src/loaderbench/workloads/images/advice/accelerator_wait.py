"""Estimate how long the accelerator would wait for the chosen loader, and what would prevent that."""

import math
from dataclasses import dataclass
from typing import Self

from loaderbench.advise.choice import Candidate
from loaderbench.analysis.statistics.feeding import READY_BATCHES, WIDEST_DOUBT, BusyShare
from loaderbench.libraries import built_in
from loaderbench.worker.task import ACCELERATORS

ASSUMED = "h100"  # where no consumer was measured


@dataclass(frozen=True)
class AcceleratorWait:
    demand: float  # samples a second, of all ranks
    busy: BusyShare
    cores_needed: int | None  # to load at the demanded speed
    batches_needed: int  # in each rank's epoch, for a verdict

    @classmethod
    def of(cls, choice: Candidate, ranks: int) -> Self:
        speed = choice.speed.median
        if choice.consumer == "model":
            demand = speed / choice.busy_share
        else:
            name = ASSUMED if choice.consumer == "none" else choice.consumer
            demand = ranks * 1000 / (ACCELERATORS.get(name) or float(name))
        measured = choice.busy_share
        if choice.consumer == "none":
            loads_in_turn = choice.workers == 0 and not built_in(choice.library).zero_workers_load_ahead
            measured = speed / (speed + demand) if loads_in_turn else speed / demand
        busy = BusyShare.of(measured, choice.first_wait_share, choice.batches)
        # A model's own CPU time is in the figure too, and would count as loading.
        has_cost = choice.cpu_s_per_1k > 0 and choice.consumer != "model"
        cores = math.ceil(demand * choice.cpu_s_per_1k / 1000) if has_cost else None
        return cls(demand, busy, cores, _batches_needed(choice, measured))

    @property
    def waiting_share(self) -> float | None:
        """Return the share of its time that the accelerator would wait, if the sample can tell."""
        return 1 - (self.busy.low + self.busy.high) / 2 if self.busy.is_known else None


def _batches_needed(choice: Candidate, measured: float) -> int:
    """Return how many batches would make the start of an epoch weigh little enough, with some to spare."""
    workers = max(1, choice.workers)
    at_start = max(choice.first_wait_share * choice.batches, workers, READY_BATCHES)
    turns = workers * math.ceil(choice.batches / workers)  # in the last round, some workers were idle
    busy = min(1, measured * turns / choice.batches)
    return max(math.ceil(at_start * (1 + 1.25 * busy / WIDEST_DOUBT)), 2 * math.ceil(choice.batches))
