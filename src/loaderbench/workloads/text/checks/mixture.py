"""Judge whether the sources' shares are their weights, overall and in each tenth of an epoch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binom

from loaderbench.workloads.text.checks.counting import CONTEXT, SHARED, Found, Index

PARTS = 10
FALSE_ALARMS = 1e-4  # the share of epochs in which a loader that draws at random would fail


class Stretches(NamedTuple):
    """Holds an entry for each block, or for each part of a document that lies in one row."""

    sources: Any
    tokens: Any
    documents: Any  # 1 where it ends one


class Deviation(NamedTuple):
    chance: float  # that drawing at random lies so far off
    source: int
    part: int  # 0 is the whole epoch
    share: float


def judge_mixture(index: Index, found: Found, weights: Sequence[float], unit: str) -> tuple[bool, str]:
    """Return whether it holds, and the evidence. The weights count the `unit`: tokens or documents."""
    corpus, stretches = index.corpus, _stretches(index, found)
    units = ("tokens", "documents") if corpus.is_online else ("tokens",)
    unit = unit if corpus.is_online else "tokens"
    amounts, draw = getattr(stretches, unit), _tokens_a_draw(index) if unit == "tokens" else 1
    deviations = []
    everything = np.arange(len(amounts))
    for part, own in enumerate([everything, *np.array_split(everything, PARTS)]):
        totals = _totals(stretches.sources[own], amounts[own], len(weights)) / draw
        deviations += [_deviation(totals, source, weight, part) for source, weight in enumerate(weights)]
    worst = min(deviations)
    holds = worst.chance >= FALSE_ALARMS / len(deviations)

    said = [f"The weights are {_percentages(weights)}, of {unit}."]
    for name in units:
        totals = _totals(stretches.sources, getattr(stretches, name), len(weights))[:-1]
        said.append(f"Of the {name}, {_percentages(totals / max(1, totals.sum()))} came.")
    where = f"in tenth {worst.part}" if worst.part else "overall"
    said.append(
        f"Furthest off lay {corpus.sources[worst.source].name}, with {worst.share:.1%} {where}, "
        f"which drawing at random {'explains' if holds else 'does not explain'}."
    )
    return bool(holds), " ".join(said)


def _stretches(index: Index, found: Found) -> Stretches:
    starts = np.flatnonzero(found.starts_row | np.roll(found.ends_document, 1))
    ends = np.r_[starts[1:], len(found.keys)]
    # Any key that only one source has names that of its whole stretch.
    sources = np.where(found.keys >= 0, index.sources[found.keys.clip(min=0)], SHARED)
    row_starts = np.flatnonzero(found.starts_row)[np.cumsum(found.starts_row)[starts] - 1]
    # An end at a row's very start may have no known source. To leave all those out favours none.
    documents = (found.ends_document[ends - 1] & (ends - row_starts >= CONTEXT)).astype(int)
    return Stretches(np.maximum.reduceat(sources, starts), (ends - starts) * index.weight, documents)


def _tokens_a_draw(index: Index) -> float:
    """Return how many tokens come at once from one source: a row's, or those of a token's document."""
    corpus = index.corpus
    if not corpus.is_online:
        return corpus.length
    lengths = (np.asarray(corpus.lengths(source), float) for source in corpus.sources)
    return max(corpus.length, *(float(own @ own / own.sum()) for own in lengths))


def _totals(sources: Any, amounts: Any, count: int) -> Any:
    """Return each source's amount, and last the amount whose source is not known."""
    return np.bincount(np.where(sources == SHARED, count, sources), amounts, count + 1)


def _deviation(totals: Any, source: int, weight: float, part: int) -> Deviation:
    """What is of no known source is counted in the loader's favour."""
    draws, fewest, most = round(totals.sum()), round(totals[source]), round(totals[source] + totals[-1])
    chance = 2 * min(binom.sf(fewest - 1, draws, weight), binom.cdf(most, draws, weight))
    return Deviation(chance, source, part, totals[source] / max(1, totals[:-1].sum()))


def _percentages(shares: Sequence[float]) -> str:
    return " : ".join(f"{100 * share:.1f}" for share in shares) + "%"
