"""A library that hangs or dies ends its own cell alone, and leaves nothing behind."""

import os
import subprocess
from datetime import datetime

import kills
import pytest
from support import PLUGINS, Folder

from loaderbench.harness.launch import watchdog
from loaderbench.records import CellError
from loaderbench.system.failures import describe_exception, explain_failure
from loaderbench.system.heartbeat import Heartbeat, JobPhase

TIMEOUT_S = 6
# The plugin's options, the cell's settings, its status and a part of its reason.
CASES = {
    "raises": ({"act": "raises"}, {}, "failed", "in the warm-up: ValueError: invalid literal"),
    "exits": ({"act": "exits"}, {}, "failed", "in the warm-up: exit status 0"),
    "segfaults": ({"act": "segfaults"}, {}, "failed", "killed by SIGSEGV. That is a fault in native code"),
    "dead_worker": ({"act": "dies"}, {"workers": 1}, "failed", "DataLoader worker"),
    "dead_rank": ({"act": "dies"}, {"ranks": 2}, "failed", "of rank 1: killed by SIGKILL. Most often"),
    "no_memory": ({"act": "wants_a_petabyte"}, {}, "failed", "MemoryError. Lower `batch_size`"),
    "litters": ({"act": "litters"}, {}, "timeout", f"no progress for {TIMEOUT_S} s in the warm-up"),
    "stuck_import": ({"act": "hangs", "when": "load"}, {}, "timeout", f"for {TIMEOUT_S} s in start-up"),
    "bad_writer": ({"when": "write"}, {"workers": [0, 1]}, "failed", "the conversion stopped: in conversion"),
}
GRID = {"dataset": "noise", "batch_size": 4, "workers": 0}
NOISE = {"noise": {"kind": "random", "count": 8}}


def plugin(**options):
    """Return an entry of `adapters` for the misbehaving loader."""
    return {"file": str(PLUGINS / "misbehaving.py"), "options": options}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Measure every case, a library that cannot be installed and a sound one, in one run."""
    folder = Folder(tmp_path_factory.mktemp("misbehaving")).with_private_tmpdir()
    folder.variables["TEST_LITTER"] = str(folder.path / "litter")
    adapters = {name: plugin(**options) for name, (options, *_) in CASES.items()}
    adapters["unbuildable"] = {"base": "pytorch", "requirements": ["./not-a-package"]}
    (folder.path / "not-a-package").mkdir()
    grids = [GRID | settings | {"library": name} for name, (_, settings, *_) in CASES.items()]
    folder.output = folder.configure(
        libraries=["unbuildable", "pytorch", *CASES],
        timeout_s=TIMEOUT_S,
        adapters=adapters,
        datasets=NOISE,
        experiments={
            "mine": [GRID | {"library": ["unbuildable"]}, GRID | {"library": "pytorch", "workers": 1}, *grids]
        },
    ).run()
    return folder


def log_of(run, row):
    """Read the log that the row's reason names."""
    return (run.path / row["reason"].rpartition("log: ")[2].rstrip(")")).read_text()


@pytest.mark.parametrize("case", CASES)
def test_the_cell_ends_with_its_cause(run, case):
    *_, status, reason = CASES[case]
    rows = run.rows(library=case)
    assert {row["status"] for row in rows} == {status}
    assert all(reason in row["reason"] and row["samples_per_s"] == "" for row in rows), rows


def test_the_log_shows_where_it_crashed_or_stood(run):
    for case, function in (("segfaults", "in string_at"), ("litters", "in litter")):
        assert function in log_of(run, run.rows(library=case)[0])


def test_a_hang_is_not_waited_out(run):
    [row] = run.rows(library="litters")
    started, ended = (datetime.fromisoformat(row[end]) for end in ("started_at", "ended_at"))
    assert TIMEOUT_S < (ended - started).total_seconds() < 100  # it sleeps for 600


def test_an_environment_that_cannot_be_built_marks_its_library_alone(run):
    [row] = run.rows(library="unbuildable")
    assert row["status"] == "unavailable"
    assert "does not appear to be a Python project" in row["reason"]
    # They share a format, and the temporary folder's path is too long for a worker's socket.
    assert run.rows(library="pytorch")[0]["status"] == "ok"


def test_the_figure_is_drawn_and_the_last_lines_count_the_statuses(run):
    assert {bar["status"] for bar in run.table("figures/mine.csv")} == {
        "ok",
        "failed",
        "timeout",
        "unavailable",
    }
    assert "Cells:    8 failed, 2 timeout, 1 unavailable, 1 ok" in run.output
    assert "retry=true" in run.output


def litter_of(folder):
    """List the shared memory that the littering loader said it made."""
    return [kills.SHARED_MEMORY / name for name in (folder.path / "litter").read_text().split()]


def assert_nothing_is_left(folder, litter):
    """Check that the litter is gone, and that the folder has no process and no temporary file left."""
    assert [path for path in litter if path.exists()] == []
    assert kills.processes_in(folder.path, folder.variables["TMPDIR"]) == {}
    assert folder.scratch_folders() == []


def test_nothing_is_left_behind(run):
    assert_nothing_is_left(run, litter_of(run))


def test_a_kill_leaves_no_shared_memory_but_a_strangers(folder):
    note = folder.path / "litter"
    folder.with_private_tmpdir().variables["TEST_LITTER"] = str(note)
    adapters = {"mine": plugin(act="litters")}
    folder.configure(libraries=["mine"], adapters=adapters, datasets=NOISE, experiments={"mine": GRID})
    stranger = kills.SHARED_MEMORY / f"torch_1_{os.getpid()}_stranger"

    def wait_for_litter(process):
        assert not kills.soon_none(lambda: process.poll() is None and not note.exists(), seconds=300)
        stranger.touch()

    def start_a_second_run(process):
        wait_for_litter(process)
        assert "another run is using" in folder.run(succeeds=False)

    try:
        kills.interrupt(folder, "everything", wait=start_a_second_run)
        first_litter = litter_of(folder)
        note.unlink()
        kills.interrupt(folder, "group", wait=wait_for_litter)
        assert_nothing_is_left(folder, first_litter + litter_of(folder))
        assert stranger.exists()
    finally:
        stranger.unlink(missing_ok=True)


@pytest.mark.parametrize(("before", "now", "is_ended"), [(8, 1, False), (8, 0.2, True), (0.3, 0.2, False)])
def test_a_cell_is_ended_just_before_it_exhausts_the_memory(tmp_path, monkeypatch, before, now, is_ended):
    class SystemMemory:
        total = 10e9
        available = iter([before * 1e9, now * 1e9]).__next__

    monkeypatch.setattr(watchdog, "SystemMemory", SystemMemory)
    (heartbeat := Heartbeat(tmp_path)).beat(JobPhase.TIMED)
    check = watchdog.Watchdog(0, heartbeat, timeout_s=600).check
    if is_ended:
        with pytest.raises(CellError, match=r"out of memory, after its use rose by 7\.8 of 10\.0 GB"):
            check()
    else:
        assert check()[0] == JobPhase.TIMED


def test_a_busy_import_may_outlast_the_timeout(tmp_path):
    (heartbeat := Heartbeat(tmp_path)).beat(JobPhase.IMPORT)
    with subprocess.Popen(["timeout", "2", "sh", "-c", "while :; do :; done"]) as busy:
        check = watchdog.Watchdog(busy.pid, heartbeat, timeout_s=1).check
        assert not kills.soon_none(lambda: check() and busy.poll() is None)


def test_a_death_for_lack_of_memory_says_so_without_a_guess():
    reason = explain_failure("", -9, ran_out_of_memory=True)
    assert reason.startswith("out of memory (killed by SIGKILL). Lower `batch_size`")


def test_a_cause_under_a_heading_is_kept():
    error = RuntimeError(
        "Critical error:\n  File x, line 1\nerror adding trust anchors from file: /a\nGave up."
    )
    assert explain_failure(describe_exception(error)).startswith(
        "RuntimeError: Critical error: error adding trust anchors from file: /a Gave up. The library reads"
    )
