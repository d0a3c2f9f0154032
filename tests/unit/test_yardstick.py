"""What the yardstick measures, and the steady speeds when two cores share a physical one."""

import multiprocessing
import time

import pytest
from tables import made_up

from loaderbench.analysis.statistics.drift import CORRECTED_SPEED, corrected_speeds
from loaderbench.analysis.statistics.speeds import statistics_of
from loaderbench.harness.timing import yardstick
from loaderbench.harness.timing.yardstick import Yardstick
from loaderbench.system import proctree


@pytest.fixture
def busy_s(monkeypatch):
    """Give the test a machine of two cores, and return their busy times."""
    monkeypatch.setattr(yardstick, "usable_cores", lambda: 2)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(proctree, "cpu_seconds_by_core", (busy_s := {0: 7, 1: 5}).copy)
    return busy_s


def serving(monkeypatch, speed_of):
    def serve(host, hosts_end, jpegs, cores):
        while start := host.recv():
            host.send(speed_of(*cores, start))

    monkeypatch.setattr(yardstick, "_serve", serve)


@pytest.mark.parametrize(
    ("used_s", "together", "alone"),
    [((1, 1), 400, {200, 600}), ((1, 0), 200, {200}), ((1, 3), 500, {200, 600}), ((0, 0), 400, {200, 600})],
)
def test_a_core_counts_in_the_yardstick_as_much_as_it_was_used(monkeypatch, busy_s, used_s, together, alone):
    serving(monkeypatch, lambda core, _: 300 if core else 100)
    turns = []
    with Yardstick() as running:
        for _ in range(100):
            busy_s |= {core: busy_s[core] + seconds for core, seconds in enumerate(used_s)}
            turns.append(running.take_turn())
    assert ({turn.together for turn in turns}, {turn.alone for turn in turns}) == ({together}, alone)


def test_cores_that_share_a_physical_one_are_slow_together_and_not_alone(monkeypatch, busy_s):
    starts = multiprocessing.RawArray("d", 2)

    def speed_of(core, start):
        starts[core] = start
        deadline = time.monotonic() + 0.5
        while starts[0] != starts[1] and time.monotonic() < deadline:
            time.sleep(0.01)
        return 650 if starts[0] == starts[1] else 1000

    serving(monkeypatch, speed_of)
    monkeypatch.setattr(yardstick, "LONGEST_GAP_S", 60)
    with Yardstick() as running:
        assert running.take_turn() == (1300, 2000)


def test_a_turn_in_which_the_job_was_suspended_is_taken_again(monkeypatch, busy_s):
    is_suspended = multiprocessing.RawArray("b", 2)

    def speed_of(core, _):
        if not is_suspended[core]:
            return 1000
        is_suspended[core] = False
        time.sleep(1.1 * yardstick.LONGEST_GAP_S)
        return 1

    serving(monkeypatch, speed_of)
    with Yardstick() as running:
        is_suspended[:] = [True, True]
        assert running.take_turn() == (2000, 2000)


def job(busy_cores, *, drift=1.0, sharing=1.0):
    """Make up the one job of a loader whose true speed is 1,000. `sharing` slows two busy cores."""
    crowded = busy_cores - 1
    return {
        **{"library": "hub", "cpu": "X", "cores": 2, "yardstick": "ours", "busy_cores": busy_cores},
        "samples_per_s": 1000 * drift * (1 - crowded + crowded * sharing),
        "yardstick_per_s": 2400 * drift * sharing,
        "yardstick_alone_per_s": 2500 * drift,
    }


@pytest.mark.parametrize("busy_cores", [1, 1.3, 2])
@pytest.mark.parametrize("drift", [0.8, 1])
def test_a_job_on_a_shared_core_has_its_true_steady_speed(busy_cores, drift):
    rows = made_up(job(1), job(2), job(2), job(busy_cores, drift=drift, sharing=0.65), noise=[1])
    assert rows[CORRECTED_SPEED].tolist() == pytest.approx([1000] * 4)


def test_two_jobs_are_enough_to_tell_which_one_shared_a_core():
    assert made_up(job(1, sharing=0.65), job(2), noise=[1])[CORRECTED_SPEED].tolist() == pytest.approx(
        [1000] * 2
    )


def test_cores_that_always_share_change_no_speed():
    rows = made_up(*(job(busy_cores, sharing=0.65) for busy_cores in (1, 1.5, 2)), noise=[1])
    assert rows[CORRECTED_SPEED].tolist() == pytest.approx(rows["samples_per_s"].tolist())


def test_a_run_on_shared_cores_is_compared_with_another_at_its_true_speed():
    shared, usual = (made_up(job(1, sharing=sharing), noise=[1]) for sharing in (0.65, 1))
    assert corrected_speeds(shared, usual).tolist() == pytest.approx([1000])


def test_a_stored_job_without_the_yardstick_alone_is_steadied_beside_new_ones():
    stored = job(2, drift=0.5) | {"yardstick_alone_per_s": None}
    assert made_up(stored, job(1), job(2), noise=[1])[CORRECTED_SPEED].tolist() == pytest.approx([1000] * 3)


def test_passes_on_one_core_do_not_seem_to_vary_when_the_cores_begin_to_share():
    rank = {"start": 0, "epoch": [1], "size": [10], "requested": [0], "arrived": [1], "ended": [2]}
    usual = {"counted": True, "disturbance": "", "other_cores": 0, "costs": {"cpu_s": 2}, "traffic": None}
    usual |= {"ranks": [rank], "yardstick_alone_per_s": 2500}
    record = {"cell": {"batch_size": 10}, "machine": {"cores": 2}}
    record["timings"] = [{"setup_s": 0, "warmup": None, "timed": rank}]
    found = statistics_of(record | {"passes": [usual | {"yardstick_per_s": speed} for speed in (2400, 1600)]})
    columns = ("busy_cores", "yardstick_per_s", "yardstick_alone_per_s", "pass_deviation")
    assert [found[name] for name in columns] == [1, 2000, 2500, 0]
