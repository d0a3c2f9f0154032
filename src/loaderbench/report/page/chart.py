"""Hold the sorted chart that a report begins with, which the page draws at any width."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from loaderbench.analysis.tables.summary import format_speed
from loaderbench.report.page.baseline import Versus


class Bar(NamedTuple):
    label: str
    colour: str
    median: float
    low: float
    high: float
    versus: Versus | None = None
    cautions: Sequence[str] = ()

    @property
    def text(self) -> str:
        return format_speed(self.median)


@dataclass(frozen=True)
class Chart:
    caption: str
    bars: list[Bar]
    unit: str = "samples/s"
    left_out: Sequence[tuple[str, str]] = ()  # each library without a speed, and its status

    def percent(self, value: float) -> float:
        """Return where a value lies along the bars. A very wide interval is cut, to spare the bars."""
        longest = min(max(bar.high for bar in self.bars), 1.5 * max(bar.median for bar in self.bars))
        return round(100 * min(value / longest, 1), 1)


def sorted_chart(caption: str, bars: Iterable[Bar], unit: str = Chart.unit) -> Chart:
    return Chart(caption, sorted(bars, key=lambda bar: -bar.median), unit)


def bar_of(label: str, colour: str, cell: dict[str, Any], median: str = "median") -> Bar:
    return Bar(label, colour, cell[median], cell["ci_low"], cell["ci_high"])
