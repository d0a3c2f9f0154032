"""Hold the small parts from which the page's sentences are made."""

from collections.abc import Iterable
from typing import NamedTuple


class Takeaway(NamedTuple):
    headline: str
    detail: str = ""


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def format_ratio(ratio: float) -> str:
    if ratio >= 10:
        return f"{ratio:,.0f}"
    return f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.2g}"
