"""Which processes count towards a loader's costs."""

import subprocess
import sys

SCRIPT = """
import os, subprocess, sys
from loaderbench.runtime import proctree

proctree.adopt_orphans()
daemon = subprocess.Popen(["setsid", "--fork", "sh", "-c", "echo $$; exec cat"], stdin=-1, stdout=-1)
pid = int(daemon.stdout.readline())
daemon.wait()
print(set(proctree._tree(os.getpid())) == {os.getpid(), pid}, pid in proctree.members(os.getsid(0)))
"""


def test_a_daemon_that_left_the_session_still_counts():
    assert subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True).stdout == b"True False\n"
