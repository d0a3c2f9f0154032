"""Declare a claim, and do the arithmetic that its rule uses."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from loaderbench.analysis.claims.cells import Cells, Values


@dataclass(frozen=True)
class ClaimResult:
    """What a claim's rule found. Each of the first two says whether it holds, for each entry of `Values`."""

    confirmed: Values
    contradicted: Values
    measured: str
    note: str = ""
    is_complete: bool = True  # false if more cells, and no other value, could still meet a rule
    ours: str = field(kw_only=True)  # a sentence to set beside the paper's, with our number's interval


@dataclass(frozen=True)
class Claim:
    number: int
    statement: str
    needs: str  # the cells, in words
    needs_gpu: bool
    rule: Callable[[Cells], ClaimResult]


def claim(
    number: int, statement: str, *, needs: str, needs_gpu: bool = False
) -> Callable[[Callable[[Cells], ClaimResult]], Claim]:
    return lambda rule: Claim(number, statement, needs, needs_gpu, rule)


def stack(values: Mapping[Any, Values] | Iterable[Values]) -> Values:
    return np.array(list(values.values() if isinstance(values, Mapping) else values))


def between(values: Values, low: float, high: float) -> Values:
    return (values >= low) & (values <= high)


def share(holds: Values) -> Values:
    return holds.mean(axis=0)


def correlation(first: Values, second: Values) -> Values:
    """Return Pearson's r over the rows. It is NaN, and so meets no rule, where one side is constant."""
    from scipy import stats  # slow to import

    with warnings.catch_warnings(action="ignore", category=stats.DegenerateDataWarning):
        return stats.pearsonr(first, second, axis=0).statistic
