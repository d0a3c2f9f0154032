"""A cell's repetitions in three numbers, and when one library is slower than another."""

import statistics
from collections.abc import Iterable
from typing import NamedTuple, Self

FEWEST_TO_DIFFER = 3
SMALLEST_DIFFERENCE = 0.05


class Spread(NamedTuple):
    repetitions: int
    median: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        ordered = sorted(values)
        # A range only widens as repetitions are added, so from eight on the extremes are left out.
        trimmed = max(1, (len(ordered) - 2) // 3) - 1
        return cls(len(ordered), statistics.median(ordered), ordered[trimmed], ordered[-1 - trimmed])

    def is_slower_than(self, other: Self, by: float = SMALLEST_DIFFERENCE) -> bool:
        return (
            min(self.repetitions, other.repetitions) >= FEWEST_TO_DIFFER
            and self.high < other.low
            and self.median < (1 - by) * other.median
        )
