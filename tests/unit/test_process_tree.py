"""Which processes count towards a loader's costs."""

import os
import subprocess
import sys
import time

import pytest

from loaderbench.harness.timing import memory
from loaderbench.system import proctree
from loaderbench.worker import protocol

SCRIPT = """
import os, subprocess, sys
from loaderbench.system import proctree

proctree.adopt_orphans()
daemon = subprocess.Popen(["setsid", "--fork", "sh", "-c", "echo $$; exec cat"], stdin=-1, stdout=-1)
pid = int(daemon.stdout.readline())
daemon.wait()
print(set(proctree._tree(os.getpid())) == {os.getpid(), pid}, os.getsid(pid) == os.getsid(0))
"""


def test_a_daemon_that_left_the_session_still_counts():
    assert subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True).stdout == b"True False\n"


def test_older_processes_are_read_once_and_still_found_below_an_older_root():
    with subprocess.Popen(["cat"], stdin=-1) as older:
        time.sleep(3 * proctree.TICK_S)
        with subprocess.Popen(["cat"], stdin=-1) as root:
            proctree.descendants(root.pid)
            assert {older.pid, root.pid} & set(proctree._stats_since(root.pid)) == {root.pid}
            assert {older.pid, root.pid} <= set(proctree.descendants(os.getpid()))


def test_memory_is_swept_when_it_grows_and_otherwise_rarely(monkeypatch):
    clock, sweeps = [0.0], []

    def in_use():
        return 900 if 2 <= clock[0] < 3 else 500

    monkeypatch.setattr(memory.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(memory.proctree, "read_kilobyte_fields", lambda *_: in_use())
    monkeypatch.setattr(memory, "unshared_bytes", lambda *_: sweeps.append(clock[0]) or in_use())
    watch = memory.MemoryWatch(ranks=1)
    for step in range(40):
        clock[0] = step / 4
        watch.sample(0)
    assert (sweeps, watch.peak_pss_bytes) == ([0.25, 2, 7], 900)


FORKS = """
import os, sys
inherited = bytearray(b"x" * 200_000_000)
for _ in range(int(sys.argv[1])):
    if not os.fork():
        inherited[:50_000_000:4096] = bytes(len(range(0, 50_000_000, 4096)))
        os.write(1, b".")
        break
sys.stdin.read()
"""


@pytest.mark.parametrize("ranks", [1, 2])
def test_forked_ranks_read_as_much_memory_as_if_each_had_started_alone(ranks):
    with subprocess.Popen([sys.executable, "-c", FORKS, str(ranks)], stdin=-1, stdout=-1) as server:
        server.stdout.read(ranks)
        assert memory.unshared_bytes(server.pid, ranks) == pytest.approx(ranks * 200e6, rel=0.12)


def test_a_task_names_nothing_that_differs_between_pythons(tmp_path):
    assert b"pathlib" not in protocol.pack([tmp_path / "samples"])
