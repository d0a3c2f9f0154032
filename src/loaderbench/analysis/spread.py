"""Summarise a cell's repetitions, and decide when one cell is slower than another."""

import statistics
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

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

    @classmethod
    def from_row(cls, row: Mapping[str, Any], suffix: str = "") -> Self:
        return cls(*(row[field + suffix] for field in cls._fields))

    def is_slower_than(self, other: Self, by: float = SMALLEST_DIFFERENCE) -> bool:
        return (
            min(self.repetitions, other.repetitions) >= FEWEST_TO_DIFFER
            and self.high < other.low
            and self.median < (1 - by) * other.median
        )
