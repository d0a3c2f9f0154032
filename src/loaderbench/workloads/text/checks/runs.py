"""Hold what the ranks delivered in one run, which may have been made in pieces, and compare two orders."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain, zip_longest

from loaderbench.libraries.text import Remainder
from loaderbench.worker.task import PieceReport

EPOCHS = (1, 2)


@dataclass(frozen=True)
class Run:
    pieces: list[list[PieceReport]]  # each has a report for each of its ranks

    def steps(self, epoch: int) -> list[list[list[bytes]]]:
        """Return an epoch's steps, each with a batch for each rank. A rank that has ended has none."""
        by_piece = ([rank.batches.get(epoch, []) for rank in piece] for piece in self.pieces)
        return [list(step) for ranks in by_piece for step in zip_longest(*ranks, fillvalue=[])]

    def rows(self, epoch: int) -> list[bytes]:
        return [row for step in self.steps(epoch) for row in chain(*step)]

    def batch_counts(self, epoch: int) -> list[int]:
        """Return how many batches each rank of the first piece got."""
        return [len(rank.batches.get(epoch, [])) for rank in self.pieces[0]]

    @property
    def remainder(self) -> Remainder:
        """Return what the adapter stated. Each number of ranks may leave a remainder of its own."""
        stated = {len(piece): piece[0].remainder for piece in self.pieces}.values()
        dropped, repeated, reasons = zip(*stated, strict=True)
        return Remainder(sum(dropped), sum(repeated), reasons[0])

    def rows_per_s(self, steps: int) -> float | None:
        """Return the speed over so many first steps, since a small epoch's end would weigh too much."""
        ranks = self.pieces[0]
        if steps < 2:
            return None
        seconds = max(rank.arrived[steps - 1] for rank in ranks) - min(rank.arrived[0] for rank in ranks)
        return sum(len(batch) for step in self.steps(1)[1:steps] for batch in step) / seconds

    def first_batch_s(self, piece: int = 0) -> float | None:
        return max(filter(None, (rank.first_batch_s for rank in self.pieces[piece])), default=None)


def first_difference(wanted: Run, other: Run) -> str:
    """Say where a run first leaves the order of another, and what that epoch then lacks. It may be empty."""
    for epoch in EPOCHS:
        pairs = enumerate(zip_longest(wanted.steps(epoch), other.steps(epoch)), 1)
        if step := next((number for number, (one, its) in pairs if one != its), None):
            before, after = Counter(wanted.rows(epoch)), Counter(other.rows(epoch))
            lost, added = (before - after).total(), (after - before).total()
            outcome = "The same rows came in another order"
            if lost or added:
                outcome = (
                    f"Of its {before.total():,} rows {lost:,} did not come, and {added:,} came in excess"
                )
            return f"epoch {epoch} differs from step {step:,} on. {outcome}."
    return ""
