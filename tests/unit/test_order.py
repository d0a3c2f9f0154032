"""The check on shuffling, and its score."""

import random
from itertools import zip_longest
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loaderbench.harness.checks.findings import Findings
from loaderbench.harness.checks.order import check, is_unshuffled, shuffle_score
from loaderbench.worker.task import EpochDelivery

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


def judged(orders, workers, batch_size):
    """Check the epochs of one rank, each given as a list of batches."""
    task = SimpleNamespace(resumes=False, streams=workers, ranks=1, batch_size=batch_size)
    deliveries = {
        epoch: EpochDelivery(ids=[id for batch in batches for id in batch], sizes=list(map(len, batches)))
        for epoch, batches in enumerate(orders, 1)
    }
    check(task, [SimpleNamespace(deliveries=deliveries)], found := Findings())
    return found


def by_turns(parts, size):
    batches = zip_longest(*([part[at : at + size] for at in range(0, len(part), size)] for part in parts))
    return [batch for turn in batches for batch in turn if batch]


@given(st.integers(1, 300), st.integers(1, 8), st.sampled_from([1, 2, 3, 8, 64]), st.integers(0, 1000))
def test_workers_that_each_shuffle_a_fixed_part_raise_no_alarm(count, workers, size, seed):
    rng, parts = random.Random(seed), [range(start, count, workers) for start in range(workers)]
    epochs = [by_turns([rng.sample(part, len(part)) for part in parts], size) for _ in range(4)]
    assert judged(epochs, workers, size).faults == []


@pytest.mark.parametrize("size", [1, 8])
@pytest.mark.parametrize("change", [lambda ids: ids[31:] + ids[:31], lambda ids: ids[::-1]])
def test_workers_that_each_rotate_or_reverse_a_fixed_order_are_caught(change, size):
    parts = [random.Random(start).sample(range(start, 400, 2), 200) for start in range(2)]
    [fault] = judged([by_turns(parts, size), by_turns(map(change, parts), size)], 2, size).faults
    assert "rotated or reversed" in fault


def test_too_few_samples_or_epochs_are_listed_as_unchecked():
    order = random.Random(0).sample(range(200), 200)
    between = ["order between epochs", "batches between epochs"]
    assert judged([[[1, 0]], [[0, 1]]], 1, 2).unchecked == ["shuffling", *between]
    assert judged([by_turns([order], 8)], 1, 8).unchecked == between
