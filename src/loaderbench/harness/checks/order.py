"""Check that each epoch is shuffled anew, and score how well."""

import statistics
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from loaderbench.worker.task import MeasureTask, RankReport

# Two honest shuffles of so many samples agree less than once in 10^9 tries.
MIN_SAMPLES_TO_COMPARE = 13


def check(task: MeasureTask, reports: list[RankReport]) -> list[str]:
    for rank, report in enumerate(reports):
        epochs = [(epoch, report.deliveries[epoch].ids) for epoch in sorted(report.deliveries)]
        for epoch, ids in epochs:
            if epoch and is_unshuffled(ids, streams=max(1, task.workers)):
                detail = f"rank {rank} got {len(ids):,} samples in stored order in epoch {epoch}"
                return [f"not shuffled: {detail}"]
        for (_, earlier), (epoch, later) in pairwise(epochs):
            shared = min(len(earlier), len(later))
            if len(set(later[:shared])) >= MIN_SAMPLES_TO_COMPARE and earlier[:shared] == later[:shared]:
                detail = f"rank {rank} began epoch {epoch} with the same {shared:,} samples as the one before"
                return [f"the same order in every epoch: {detail}"]
    return []


def is_unshuffled(ids: Sequence[int], streams: int) -> bool:
    """Return whether the ids are a merge of `streams` rising runs. Too few to tell count as shuffled."""
    if len(set(ids)) < 3 * streams**2 + 12:
        return False
    # Patience sorting: the piles are as many as the longest falling subsequence is long.
    piles: list[int] = []
    for id in dict.fromkeys(ids):
        place = bisect_left(piles, -id)
        piles[place : place + 1] = [-id]
        if len(piles) > streams:
            return False
    return True


def shuffle_score(ids: Sequence[int]) -> float:
    """Score an order from 0 (stored order) to 1 (a uniform shuffle).

    The score is the mean jump between neighbours, in the order and in its inverse: either alone takes some
    unshuffled order for a good one.
    """
    inverse = np.argsort(ids, kind="stable")
    uniform_jump = (len(ids) + 1) / 3
    jump = min(np.abs(np.diff(order)).mean() for order in (inverse, np.argsort(inverse)))
    return float(np.clip((jump - 1) / (uniform_jump - 1), 0, 1))


def mean_score(reports: list[RankReport], whole_epochs: list[int]) -> float | None:
    """Return the mean score of the whole epochs. Part of an epoch would flatter a small shuffle buffer."""
    orders = [report.deliveries[epoch].ids for report in reports for epoch in whole_epochs]
    scores = [shuffle_score(ids) for ids in orders if len(ids) >= MIN_SAMPLES_TO_COMPARE]
    return statistics.fmean(scores) if scores else None
