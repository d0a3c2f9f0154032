"""How a job makes its passes: how many, which are sliced, and what a suspension or a kill leaves."""

import itertools
import os
import signal
import subprocess
import time
from statistics import fmean, median

import kills
import pytest
from support import PLUGINS, Folder

from loaderbench.analysis.statistics.drift import YARDSTICK_INPUTS
from loaderbench.analysis.statistics.speeds import effective_yardstick
from loaderbench.system import proctree

GRID = {"dataset": "cifar10", "batch_size": 20, "workers": 0}
DATA = {"cifar10": {"limit": 200}}
MIN_TIMED_S = 0.6


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("passes")).with_private_tmpdir()
    folder.variables["TEST_NOTES"] = str(folder.path / "notes")
    sleeps = {"busy": None, "sleeps": 0, "sleeps_later": 1}
    plugin = str(PLUGINS / "timed.py")
    folder.configure(
        libraries=list(sleeps),
        adapters={
            name: {"file": plugin, "options": {"sleeps_from_epoch": at, "hides_its_sleep": at == 0}}
            for name, at in sleeps.items()
        },
        datasets=DATA,
        passes=2,
        min_timed_s=MIN_TIMED_S,
        experiments={
            "mine": [
                GRID,
                GRID | {"library": "busy", "workers": 2, "epochs": 2, "batch_size": 2},
                GRID | {"library": "busy", "start": "cold"},
                GRID | {"library": "busy", "consumer": 0.01},
            ]
        },
    ).run("summarise")
    assert [row["status"] for row in folder.table()] == ["ok"] * 6, folder.table()
    return folder


def passes_of(run, row, counted="true"):
    return [
        one for one in run.table("passes.csv") if (one["record"], one["counted"]) == (row["record"], counted)
    ]


def test_a_warm_job_makes_passes_until_it_has_enough_and_a_cold_one_makes_one(run):
    for row in run.table():
        passes = passes_of(run, row)
        made = passes + passes_of(run, row, "false")
        assert int(row["passes"]) == len(passes)
        if row["start"] == "cold":
            assert len(passes) == 1
        else:
            assert (len(made) >= 2, sum(float(one["timed_s"]) for one in made) > 0.99 * MIN_TIMED_S) == (
                True,
                True,
            )
        times = [row["started_at"], *(one[end] for one in passes for end in ("started_at", "ended_at"))]
        assert all(earlier < later for earlier, later in itertools.pairwise([*times, row["ended_at"]]))


def test_a_repetition_is_its_mean_pass(run):
    for row in run.table():
        passes, samples = passes_of(run, row), str(200 * int(row["epochs"]))
        assert {row["samples"], *(one["samples"] for one in passes)} == {samples}
        assert float(row["timed_s"]) == pytest.approx(fmean(float(one["timed_s"]) for one in passes))
        assert row["checked"] == "full"
    assert len(run.table("epochs.csv")) == 7


def test_only_a_loader_that_never_waits_is_sliced(run):
    sliced = run.rows(sliced="true")
    assert sorted((row["library"], row["workers"], row["start"], row["consumer"]) for row in sliced) == [
        ("busy", workers, "warm", "none") for workers in "02"
    ]
    turns = {row["record"]: [float(row[name]) for name in (*YARDSTICK_INPUTS, "cores")] for row in sliced}
    ratio = max(together / alone for together, alone, *_ in turns.values())
    felt = {record: effective_yardstick(*turn, ratio) for record, turn in turns.items()}
    usual = median(felt.values())
    for row in run.table():
        factor = usual / felt.get(row["record"], usual)
        assert float(row["steady_samples_per_s"]) == pytest.approx(float(row["samples_per_s"]) * factor)
        assert {one["sliced"] for one in passes_of(run, row)} == {row["sliced"]}
    assert {one["sliced"] for one in run.table("passes.csv") if one["library"] == "sleeps"} == {"false"}


def test_jobs_share_an_import_and_nothing_else(run):
    notes = [line.split() for line in (run.path / "notes").read_text().splitlines()]
    assert sorted(note[1] for note in notes if note[0] == "loaded") == ["0", "1", "None"]
    draws = [draw for note in notes if note[0] == "drew" for draw in note[1:]]
    assert len(set(draws)) == len(draws) >= 12
    assert (run.scratch_folders(), kills.processes_in(run.path)) == ([], {})


@pytest.fixture
def slow(folder):
    """Give the test a folder whose one job is sliced for a few seconds."""
    experiments = {"mine": GRID | {"workers": 1, "epochs": 10}}
    settings = {"libraries": ["pytorch"], "datasets": DATA, "experiments": experiments}
    return folder.with_private_tmpdir().configure(**settings, passes=2, min_timed_s=3, timeout_s=10)


def stopped_loaders(folder):
    return list(filter(proctree.is_stopped, kills.processes_in(folder.variables["TMPDIR"])))


def wait_for_a_pause(folder, process, count=3):
    """Return while the loader is stopped for the yardstick, inside its first pass."""
    for is_stopped in [True, False] * count + [True]:
        while bool(stopped_loaders(folder)) != is_stopped:
            assert process.poll() is None
            time.sleep(0.002)


def test_ctrl_z_leaves_no_loader_stopped_and_its_pass_is_made_again(slow):
    with slow.start("summarise", stdout=subprocess.DEVNULL, start_new_session=True) as process:
        wait_for_a_pause(slow, process)
        os.killpg(process.pid, signal.SIGSTOP)  # a group without a terminal would ignore Ctrl-Z's own signal
        try:
            assert not kills.soon_none(lambda: stopped_loaders(slow))
            time.sleep(11)  # longer than `timeout_s`
        finally:
            os.killpg(process.pid, signal.SIGCONT)
    [row] = slow.table()
    suspended = [one for one in slow.table("passes.csv") if one["disturbance"] == "suspended"]
    assert (row["status"], suspended[0]["disturbed"], suspended[0]["counted"]) == ("ok", "true", "false")
    assert len(slow.table("passes.csv")) > 2


@pytest.mark.parametrize("way", ["interrupt", "group"])
def test_ending_a_run_in_the_yardsticks_turn_leaves_nothing(slow, way):
    kills.interrupt(slow, way, wait=lambda process: wait_for_a_pause(slow, process))
    assert not kills.soon_none(slow.scratch_folders)
