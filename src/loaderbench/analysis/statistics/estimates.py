"""Estimate a cell's value with its interval, and give the verdict on two cells. Everything uses this rule."""

import math
import statistics
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from scipy import special

CONFIDENCE = 0.95
SMALLEST_DIFFERENCE, EQUIVALENCE_MARGIN = 0.05, 0.10
MOST_REPETITIONS = 1000
SPREAD = ["repetitions", "median", "low", "high"]
INTERVAL = ["ci_low", "ci_high"]
FOR_VERDICTS = ["centre", "error", "freedom"]

Verdict: TypeAlias = Literal["faster", "slower", "equivalent", "undecided"]


class Estimate(NamedTuple):
    repetitions: int
    median: float
    low: float
    high: float
    centre: float  # the geometric mean, on which intervals rest because it varies less than the median
    error: float  # the standard error of its logarithm
    freedom: float  # the degrees of freedom with which that is known

    @classmethod
    def of(cls, values: Iterable[float], deviations: Iterable[float] = (0,)) -> Self:
        """Estimate from the repetitions. They count as varying by no less than their modelled deviations."""
        ordered = sorted(values)
        count, median = len(ordered), statistics.median(ordered)
        modelled = statistics.fmean(deviation**2 for deviation in deviations)
        varies = 0 < ordered[0] < ordered[-1]
        centre = statistics.geometric_mean(ordered) if varies else median
        seen = statistics.variance(map(math.log, ordered)) if varies else 0
        error = math.sqrt(max(seen, modelled) / count)
        # Only the part beyond the model rests on these few repetitions.
        freedom = (count - 1) * (seen / (seen - modelled)) ** 2 if seen > modelled else math.inf
        # A range only widens as repetitions are added, so from eight on the extremes are left out.
        trimmed = max(1, (count - 2) // 3) - 1
        return cls(count, median, ordered[trimmed], ordered[-1 - trimmed], centre, error, freedom)

    @classmethod
    def from_row(cls, row: Mapping[str, Any], suffix: str = "") -> Self:
        return cls(*(row[field + suffix] for field in cls._fields))

    @property
    def interval(self) -> tuple[float, float]:
        return self.interval_at(CONFIDENCE)

    def interval_at(self, confidence: float) -> tuple[float, float]:
        return _interval(self.median, self.centre, self.error, self.freedom, confidence)

    def as_columns(self) -> dict[str, float]:
        return self._asdict() | dict(zip(INTERVAL, self.interval, strict=True))

    def over(self, other: Self) -> "Ratio":
        return Ratio(self, other)

    def repeated(self, count: int) -> Self:
        """Return this estimate as it would be with so many repetitions like these."""
        if count <= self.repetitions:
            return self
        error = self.error * math.sqrt(self.repetitions / count)
        freedom = self.freedom * (count - 1) / max(1, self.repetitions - 1)
        return self._replace(repetitions=count, centre=self.median, error=error, freedom=freedom)


class Ratio:
    """Holds one speed over another, with its interval. More repetitions do not lessen a `lasting_error`."""

    def __init__(self, top: Estimate, bottom: Estimate, lasting_error: float = 0) -> None:
        self._sides, self._lasting_error = (top, bottom), lasting_error
        self.value = top.median / bottom.median
        error = math.hypot(top.error, bottom.error, lasting_error)
        doubt = sum(side.error**4 / side.freedom for side in self._sides)  # as in Welch's test
        freedom = error**4 / doubt if doubt else math.inf
        self.low, self.high = _interval(self.value, top.centre / bottom.centre, error, freedom)

    @property
    def verdict(self) -> Verdict:
        # Each limit holds both ways, so that A against B always agrees with B against A.
        if self.low > 1 and 1 / self.value < 1 - SMALLEST_DIFFERENCE:
            return "faster"
        if self.high < 1 and self.value < 1 - SMALLEST_DIFFERENCE:
            return "slower"
        return "equivalent" if max(self.high, 1 / self.low) <= 1 + EQUIVALENCE_MARGIN else "undecided"

    def repeated(self, count: int) -> "Ratio":
        top, bottom = self._sides
        return Ratio(top.repeated(count), bottom.repeated(count), self._lasting_error)

    def repetitions_to_decide(self) -> int | None:
        """Return about how many repetitions would decide an undecided ratio, if its value stayed."""
        if self.verdict != "undecided":
            return None
        counts = range(min(side.repetitions for side in self._sides) + 1, MOST_REPETITIONS)
        return next((n for n in counts if self.repeated(n).verdict != "undecided"), MOST_REPETITIONS)

    def as_columns(self) -> dict[str, Any]:
        return {"ratio": self.value, "ratio_low": self.low, "ratio_high": self.high, "verdict": self.verdict}

    def __str__(self) -> str:
        return f"{self.value:.2f} times ({self.low:.2f} to {self.high:.2f})"


def _interval(
    shown: float, centre: float, error: float, freedom: float, confidence: float = CONFIDENCE
) -> tuple[float, float]:
    """Return the interval around `centre`, widened if need be to hold the value that is shown with it."""
    factor = math.exp(error * float(special.stdtrit(min(freedom, 1e6), (1 + confidence) / 2)))
    return min(shown, centre / factor), max(shown, centre * factor)
