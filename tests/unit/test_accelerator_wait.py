"""The advice's waiting share agrees with the arithmetic, or is withheld."""

import itertools

import pytest
from tables import made_up, made_up_record

from loaderbench.advise.choice import candidates_of
from loaderbench.analysis.statistics.speeds import statistics_of
from loaderbench.workloads.images.advice.accelerator_wait import AcceleratorWait

BATCH, STEP_S = 64, 64 * 0.56e-3


def timed_epoch(batches, workers, load_s, step_s, ready=0, start_s=0.02):
    """Time a DataLoader by arithmetic: each worker makes a batch in `load_s`, and keeps two ahead."""
    timed = {
        "start": 0,
        "epoch": [1] * batches,
        "size": [BATCH] * batches,
        "requested": [],
        "arrived": [],
        "ended": [],
    }
    made = []
    for number in range(batches):
        timed["requested"].append(now := timed["ended"][-1] if number else 0)
        if number < ready:
            made.append(0)
        elif workers:
            is_free = made[number - workers] if number >= workers else start_s
            is_asked = timed["arrived"][number - 2 * workers] if number >= 2 * workers else 0
            made.append(max(is_free, is_asked) + load_s)
        else:
            made.append(now + load_s)
        timed["arrived"].append(max(now, made[-1]) + 1e-6)
        timed["ended"].append(timed["arrived"][-1] + step_s)
    return timed


def advised(batches, workers, load_s, consumer, ready=0):
    timed = timed_epoch(batches, workers, load_s, STEP_S * (consumer != "none"), ready)
    record = made_up_record(
        [{"setup_s": 0, "warmup": None, "timed": timed}],
        cell={"batch_size": BATCH},
        costs={"cpu_s": batches * load_s, "other_cpu_s": 0},
    )
    settings = {
        "library": "pytorch",
        "workers": workers,
        "consumer": consumer,
        "epoch_samples": batches * BATCH,
        "paper_samples_per_s": 1,
    }
    [choice] = candidates_of(made_up(statistics_of(record) | settings, noise=[1]))
    return choice, AcceleratorWait.of(choice, ranks=1)


@pytest.mark.parametrize("consumer", ["h100", "none"])
@pytest.mark.parametrize(("workers", "ready"), [(0, 0), (1, 0), (2, 0), (2, 2), (8, 0)])
def test_the_waiting_share_is_right_or_withheld(consumer, workers, ready):
    given = 0
    for batches, supplied in itertools.product((1, 2, 3, 5, 9, 30, 100), (0.02, 0.5, 0.95, 3)):
        load_s = max(1, workers) * STEP_S / supplied
        expected = 1 - (min(1, supplied) if workers else STEP_S / (STEP_S + load_s))
        choice, wait = advised(batches, workers, load_s, consumer, ready)
        if wait.waiting_share is not None:
            given += 1
            assert wait.waiting_share == pytest.approx(expected, abs=0.05), (batches, supplied)
        elif batches == 9 and not ready:
            assert advised(wait.batches_needed, workers, load_s, consumer)[1].waiting_share is not None
        if choice.utilisation is not None:
            assert choice.utilisation == pytest.approx(1 - expected, abs=0.05), (batches, supplied)
    assert given >= 5


def test_one_slow_batch_is_no_full_utilisation():
    choice, wait = advised(1, 2, BATCH / 12, "h100")
    assert (choice.utilisation, choice.keeps_accelerator_busy, wait.waiting_share) == (None, False, None)


def test_the_cores_follow_from_the_cpu_time_of_a_sample():
    _, wait = advised(6, 2, BATCH / 20, "h100")
    assert (round(wait.demand), wait.cores_needed, round(wait.waiting_share, 1)) == (1786, 90, 1)
