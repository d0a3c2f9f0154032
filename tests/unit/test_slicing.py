"""The loader's own clock, stopping its processes, and judging what disturbed a pass."""

import math
import multiprocessing
import signal
import subprocess
import sys
import time
from functools import partial
from multiprocessing.context import ForkProcess
from pathlib import Path
from types import SimpleNamespace

import pytest
from kills import soon_none

from loaderbench.harness import repetition
from loaderbench.harness.launch.watchdog import Watchdog
from loaderbench.harness.timing import disturbance, slicing
from loaderbench.harness.timing.disturbance import MOST_REMADE, OTHER_LOAD, SUSPENDED, THROTTLED, Monitor
from loaderbench.harness.timing.slicing import Idleness, Pauses, Slicer
from loaderbench.harness.timing.throttling import Refusals
from loaderbench.harness.timing.yardstick import Turn, Yardstick
from loaderbench.records import CellError
from loaderbench.storage.location import DataLocation
from loaderbench.system import proctree
from loaderbench.system.heartbeat import Heartbeat, JobPhase
from loaderbench.system.pass_control import PassControl, TimeSpan
from loaderbench.worker.task import Piece, PieceReport


def test_the_loaders_clock_stands_still_in_each_pause():
    pauses = Pauses()
    for start, speed in ((0, 100), (10, 200), (20, 600), (30, 9999)):
        pauses.add(TimeSpan(start, start + 4), Turn(speed, 2 * speed))
    assert [pauses.own_time(when) for when in (-1, 5, 10, 12, 14, 25)] == [-1, 1, 6, 6, 6, 13]
    assert (pauses.own_seconds(TimeSpan(5, 19)), pauses.mean_turn(TimeSpan(5, 19))) == (10, (300, 600))


def test_a_pause_stops_even_a_process_that_left_its_group_and_an_error_stops_none(tmp_path):
    script = (
        "import subprocess; subprocess.Popen(['sleep', '60'], process_group=0); "
        "subprocess.run(['sh', '-c', 'setsid sleep 60; exit'], process_group=0)"
    )
    with (
        subprocess.Popen([sys.executable, "-c", script], start_new_session=True) as root,
        Yardstick() as yardstick,
    ):

        def running():
            return [pid for pid in proctree.descendants(root.pid) if not proctree.is_stopped(pid)]

        def meanwhile():
            assert not soon_none(running)
            raise KeyError

        try:
            assert not soon_none(lambda: len(proctree.groups_below(root.pid)) < 3)
            with pytest.raises(KeyError):
                Slicer(root.pid, control := PassControl(tmp_path), yardstick, Pauses()).pause(meanwhile)
            assert not soon_none(lambda: len(running()) < 3)
            assert control.paused_by == 0
        finally:
            proctree.kill_descendants(root.pid)
            root.kill()


@pytest.mark.parametrize("has_forked", [True, False])
def test_ctrl_c_while_the_yardstick_starts_leaves_no_process_to_wait_for(monkeypatch, has_forked):
    start, before = ForkProcess.start, multiprocessing.active_children()

    def interrupted_start(process):
        if has_forked:
            start(process)
        raise KeyboardInterrupt

    monkeypatch.setattr(ForkProcess, "start", interrupted_start)
    with pytest.raises(KeyboardInterrupt):
        Yardstick()
    assert set(multiprocessing.active_children()) <= set(before)


def test_the_yardstick_waits_for_a_thread_in_the_kernel(tmp_path):
    script = (
        "import mmap; print(flush=True)\n"
        "while True: mmap.mmap(-1, 200 << 20, mmap.MAP_SHARED | mmap.MAP_POPULATE).close()"
    )
    command = ["sh", "-c", 'setsid "$@"; exit', "sh", sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as root:
        were_stopped = []

        def take_turn():
            were_stopped.append(all(map(proctree.is_stopped, proctree.descendants(root.pid))))
            return Turn(1, 1)

        try:
            root.stdout.readline()
            slicer = Slicer(root.pid, PassControl(tmp_path), SimpleNamespace(take_turn=take_turn), Pauses())
            for _ in range(5):
                time.sleep(0.02)
                slicer.pause()
        finally:
            proctree.kill_descendants(root.pid)
    assert were_stopped == [True] * 5


def test_the_time_until_a_thread_stops_is_the_loaders(tmp_path, monkeypatch):
    """On this clock a thread runs on for 30 ms, and the yardstick's turn takes 50."""
    now, still_running = [100.0], iter([True] * 3)

    def is_runnable(_):
        now[0] += 0.01 * (runs := next(still_running, False))
        return runs

    def take_turn():
        now[0] += 0.05
        return Turn(1, 1)

    monkeypatch.setattr(slicing, "time", SimpleNamespace(monotonic=lambda: now[0], sleep=lambda _: None))
    monkeypatch.setattr(proctree, "is_runnable", is_runnable)
    with subprocess.Popen(["sh", "-c", "sleep 60; exit"], start_new_session=True) as root:
        try:
            assert not soon_none(lambda: not proctree.descendants(root.pid))
            yardstick = SimpleNamespace(take_turn=take_turn)
            Slicer(root.pid, PassControl(tmp_path), yardstick, pauses := Pauses()).pause()
        finally:
            proctree.kill_descendants(root.pid)
    assert now[0] == pytest.approx(100.08)
    assert pauses.own_seconds(TimeSpan(100, now[0])) == pytest.approx(0.03)


def test_a_process_whose_main_thread_has_ended_is_busy_while_another_thread_runs():
    script = (
        "import ctypes, threading; libc = ctypes.CDLL(None); "
        "threading.Thread(target=exec, args=['while True: pass']).start(); libc.pthread_exit(None)"
    )
    command = ["sh", "-c", '"$@" & echo $!; wait', "sh", sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as root:
        worker = int(root.stdout.readline())
        try:
            assert not soon_none(lambda: b") Z " not in Path(f"/proc/{worker}/stat").read_bytes())
            (idleness := Idleness(root.pid)).sample()
            assert idleness.take(TimeSpan(0, math.inf)) == [False]
            assert proctree.kill_descendants(root.pid) == {worker}
        finally:
            proctree.send([worker], signal.SIGKILL)


def test_a_worker_that_someone_stops_is_a_suspension():
    with subprocess.Popen(["sh", "-c", "sleep 60 & echo $!; wait"], stdout=subprocess.PIPE) as root:
        worker = int(root.stdout.readline())

        def interruption():
            (monitor := Monitor(0, Refusals())).look_for_stops(root.pid)
            return monitor.interruption(0, time.monotonic())

        try:
            assert interruption() == ""
            proctree.send([worker], signal.SIGSTOP)
            assert not soon_none(lambda: not proctree.is_stopped(worker))
            assert interruption() == SUSPENDED
        finally:
            proctree.send([worker], signal.SIGKILL)


def test_the_watchdog_does_not_count_a_suspension(tmp_path):
    (heartbeat := Heartbeat(tmp_path)).beat(JobPhase.TIMED)
    check = Watchdog(0, heartbeat, 5, iter([0, 0, 0.5, 600]).__next__).check
    assert [check()[1] for _ in range(3)] == [0, 0.5, 1.5]


class Machine:
    """Stands for the clock, and for four cores on which a loader and a neighbour run."""

    def __init__(self):
        self.now = self.loader_s = self.other_s = self.busy_until = 0
        self.refusals = Refusals()

    def sleep(self, seconds):
        self.other_s += min(seconds, max(0, self.busy_until - self.now))
        self.now += seconds

    def make_pass(self, monitor, seconds=1):
        before = monitor.read()
        self.loader_s += 3 * seconds
        self.sleep(seconds)
        return monitor.judge(before, monitor.read())

    def monitor(self, patience_s=15):
        monitor = Monitor(patience_s, self.refusals)
        monitor.parts = {"loader": lambda: self.loader_s}
        return monitor


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine()
    monkeypatch.setattr(disturbance, "BUSY_NOTE", tmp_path / "busy")
    monkeypatch.setattr(disturbance, "_uptime", lambda: 0)
    monkeypatch.setattr(disturbance.os, "sched_getaffinity", lambda _: range(4))
    monkeypatch.setattr(proctree, "machine_cpu_seconds", lambda: machine.loader_s + machine.other_s)
    monkeypatch.setattr(time, "monotonic", lambda: machine.now)
    monkeypatch.setattr(time, "sleep", machine.sleep)
    return machine


def test_a_neighbour_is_waited_out(machine):
    monitor = machine.monitor()
    assert machine.make_pass(monitor) == ""
    machine.busy_until = 10
    assert (machine.make_pass(monitor), monitor.may_try_again(OTHER_LOAD)) == (OTHER_LOAD, True)
    assert (machine.now, machine.make_pass(monitor)) == (10.5, "")


def test_on_a_machine_that_stays_busy_only_the_first_job_waits_and_tries_a_few_times(machine):
    machine.busy_until, first = 1e9, machine.monitor()
    tries = [first.may_try_again(machine.make_pass(first)) for _ in range(MOST_REMADE + 1)]
    assert (tries, machine.now) == ([True] * MOST_REMADE + [False], 15 + MOST_REMADE + 1)
    second = machine.monitor()
    assert not second.may_try_again(machine.make_pass(second))
    assert second.may_try_again(SUSPENDED)


def test_a_job_that_could_not_run_for_a_while_was_suspended(machine, monkeypatch):
    monitor = machine.monitor()
    monkeypatch.setattr(disturbance, "_uptime", lambda: machine.now)
    assert [machine.make_pass(monitor, seconds) for seconds in (0.1, 30, 0.1)] == ["", SUSPENDED, ""]


@pytest.mark.parametrize(
    ("seconds", "refused_at", "cause"),
    [(2, [1], THROTTLED), (2, [-1, 3], ""), (100, [1, 2, 3], ""), (100, [1, 2, 3, 4], THROTTLED)],
)
def test_a_pass_is_throttled_unless_its_refusals_are_too_few_to_matter(machine, seconds, refused_at, cause):
    machine.refusals.seen.extend(refused_at)
    assert machine.make_pass(machine.monitor(), seconds) == cause


@pytest.mark.parametrize("suspensions", [0, 2, MOST_REMADE + 1])
def test_a_resume_that_was_suspended_is_made_again_or_has_no_time(machine, monkeypatch, suspensions):
    monitor, waits_s = machine.monitor(), iter([10] * suspensions + [0.1])
    monkeypatch.setattr(disturbance, "_uptime", lambda: machine.now)

    def start_ranks(*_):
        began = machine.now
        machine.make_pass(monitor, wait_s := next(waits_s))
        return [PieceReport({}, b"", began, wait_s, [machine.now])]

    monkeypatch.setattr(repetition, "run_ranks", start_ranks)
    resume = partial(
        repetition._run_piece,
        None,
        SimpleNamespace(piece=Piece(states=(b"",)), warm=True),
        DataLocation(""),
        monitor,
    )
    if suspensions > MOST_REMADE:
        with pytest.raises(CellError, match="suspended while it resumed"):
            resume()
    else:
        assert resume()[0].first_batch_s == 0.1
