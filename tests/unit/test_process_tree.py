"""Which processes count towards a loader's costs."""

import subprocess
import sys

from loaderbench.harness import memory
from loaderbench.system.heartbeat import Phase
from loaderbench.worker import child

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


def test_memory_is_swept_when_it_grows_and_otherwise_rarely(monkeypatch):
    clock, sweeps = [0.0], []

    def in_use():
        return 900 if 2 <= clock[0] < 3 else 500

    monkeypatch.setattr(memory.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(memory.proctree, "read_kilobyte_fields", lambda *_: in_use())
    monkeypatch.setattr(memory.proctree, "pss_bytes", lambda _: sweeps.append(clock[0]) or in_use())
    watch = memory.MemoryWatch()
    for step in range(40):
        clock[0] = step / 4
        watch(0, Phase.TIMED)
    assert (sweeps, watch.peak_pss_bytes) == ([0.25, 2, 7], 900)


def test_a_task_names_nothing_that_differs_between_pythons(tmp_path):
    assert b"pathlib" not in child.pack(tmp_path, [tmp_path / "samples"])
