"""The check on shuffling, and its score."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaderbench.harness.checks.order import is_unshuffled, shuffle_score

STORED = list(range(2000))


def dealt_in_batches(ids, workers, size=64):
    """As a DataLoader merges workers that each read a part in order."""
    parts = [ids[len(ids) * n // workers : len(ids) * (n + 1) // workers] for n in range(workers)]
    return [id for start in range(0, len(ids), size) for part in parts for id in part[start : start + size]]


@pytest.mark.parametrize("workers", [1, 2, 4])
@pytest.mark.parametrize("ids", [STORED, STORED[1::2], STORED[::10]], ids=["all", "a rank", "a filter"])
def test_stored_order_is_seen_through_workers_ranks_and_filters(ids, workers):
    order = dealt_in_batches(ids, workers)
    assert is_unshuffled(order, workers)
    assert shuffle_score(order) < 0.1


@given(st.integers(1, 200), st.integers(1, 4), st.integers(0, 1000))
def test_a_shuffle_of_any_size_raises_no_alarm(count, workers, seed):
    assert not is_unshuffled(random.Random(seed).sample(range(count), count), workers)


def test_the_score_runs_from_stored_order_to_a_uniform_shuffle():
    rng = random.Random(0)

    def within(window):
        return [id for start in STORED[::window] for id in rng.sample(STORED[start : start + window], window)]

    scores = [shuffle_score(within(window)) for window in (1, 100, 1000, 2000)]
    assert scores == pytest.approx([0, 0.05, 0.5, 1], abs=0.04)
