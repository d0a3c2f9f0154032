"""Check that each epoch is shuffled anew, and score how well."""

import statistics
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np

from loaderbench.harness.checks.findings import Findings
from loaderbench.worker.task import EpochDelivery, MeasureTask, RankReport

# Two honest shuffles of so many samples agree less than once in 10^9 tries.
MIN_SAMPLES_TO_COMPARE = 13
# The same holds for the batches of so many samples, if each worker has this many of them.
MIN_SAMPLES_IN_BATCHES, MIN_BATCHES_A_WORKER = 64, 4
# A rotation parts so many neighbours in a worker's order. It is judged from ten times as many.
BREAKS_A_WORKER = 2
EPOCHS_COMPARED = 4


def check(task: MeasureTask, reports: list[RankReport], found: Findings) -> None:
    if fault := _stored_or_same_order(task, reports):
        found.faults.append(fault)
        return
    timed = [one for report in reports for epoch, one in report.deliveries.items() if epoch]
    if max(len(set(one.ids)) for one in timed) < _fewest_to_judge(task.streams):
        found.unchecked.append("shuffling")
    numbers = sorted(reports[0].deliveries)[:EPOCHS_COMPARED]
    epochs = [[report.deliveries[number] for report in reports] for number in numbers]
    tests = [("order", _is_rotated, "it is the last epoch's, rotated or reversed")]
    if task.batch_size > 1:
        tests.append(("batches", _has_same_batches, "it has the last epoch's batches, in another sequence"))
    for name, is_alike, fault in tests:
        # To resume exactly, a library may shuffle only its shards, which keeps nearly all neighbours.
        answers = [] if task.resumes else [is_alike(task, *pair) for pair in pairwise(epochs)]
        if any(answers):
            found.faults.append(f"an order that only looks new: {fault}")
            return
        if False not in answers:
            found.unchecked.append(f"{name} between epochs")


def _stored_or_same_order(task: MeasureTask, reports: list[RankReport]) -> str | None:
    for rank, report in enumerate(reports):
        epochs = [(epoch, report.deliveries[epoch].ids) for epoch in sorted(report.deliveries)]
        for epoch, ids in epochs:
            if epoch and is_unshuffled(ids, task.streams):
                return f"not shuffled: rank {rank} got {len(ids):,} samples in stored order in epoch {epoch}"
        for (_, earlier), (epoch, later) in pairwise(epochs):
            shared = min(len(earlier), len(later))
            if len(set(later[:shared])) >= MIN_SAMPLES_TO_COMPARE and earlier[:shared] == later[:shared]:
                detail = f"rank {rank} began epoch {epoch} with the same {shared:,} samples as the one before"
                return f"the same order in every epoch: {detail}"
    return None


def _is_rotated(task: MeasureTask, earlier: list[EpochDelivery], later: list[EpochDelivery]) -> bool | None:
    """Tell whether nearly every id kept its neighbour, in a rank's order or in each worker's."""
    answer, allowed = None, BREAKS_A_WORKER * task.streams * task.ranks
    for streams in {1, task.streams}:
        before, after = (_successors(deliveries, streams) for deliveries in (earlier, later))
        for following in (after, {second: first for first, second in after.items()}):
            shared = before.keys() & following.keys()
            if len(shared) >= 10 * allowed:
                answer = answer or sum(before[id] != following[id] for id in shared) <= allowed
    return answer


def _successors(deliveries: list[EpochDelivery], streams: int) -> dict[int, int]:
    """Return the id that follows each id, among those that one worker loaded."""
    successors: dict[int, int] = {}
    for delivery, worker in product(deliveries, range(streams)):
        successors.update(pairwise(delivery.ids[row] for row in delivery.rows_of_worker(worker, streams)))
    return successors


def _has_same_batches(
    task: MeasureTask, earlier: list[EpochDelivery], later: list[EpochDelivery]
) -> bool | None:
    before, after = (
        {frozenset(one.ids[rows.start : rows.stop]) for one in deliveries for rows in one.rows_by_batch()}
        for deliveries in (earlier, later)
    )
    arrived = frozenset[int]().union(*after)
    comparable = {batch for batch in before if len(batch) > 1 and batch <= arrived}
    has_enough = len(comparable) >= MIN_BATCHES_A_WORKER * task.streams * task.ranks
    if not has_enough or sum(map(len, comparable)) < MIN_SAMPLES_IN_BATCHES:
        return None
    return len(comparable & after) >= 0.9 * len(comparable)


def has_fixed_parts(reports: list[RankReport], whole_epochs: list[int]) -> bool | None:
    """Tell whether each rank gets the same part of the data again, or None if that cannot show."""
    if len(reports) < 2 or not whole_epochs:
        return None
    last = whole_epochs[-1]
    parts = [
        (set(report.deliveries[epoch].ids), set(report.deliveries[last].ids))
        for report in reports
        for epoch in sorted(report.deliveries.keys() - {last})[:EPOCHS_COMPARED]
    ]
    earlier, again = sum(len(ids) for ids, _ in parts), sum(len(ids & later) for ids, later in parts)
    return again >= 0.95 * earlier if earlier >= MIN_SAMPLES_IN_BATCHES else None


def _fewest_to_judge(streams: int) -> int:
    return 3 * streams**2 + 12


def is_unshuffled(ids: Sequence[int], streams: int) -> bool:
    """Return whether the ids are a merge of `streams` rising runs. Too few to tell count as shuffled."""
    if len(set(ids)) < _fewest_to_judge(streams):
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
