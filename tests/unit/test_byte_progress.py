"""The progress of downloads and uploads, on a terminal and in a log."""

import os
import pty
import subprocess
import sys

import pytest

SCRIPT = """
import sys, threading
from loaderbench.logs import log_to_console
from loaderbench.terminal import byte_progress

assert "rich" not in sys.modules
log_to_console()
with byte_progress("[red]a[/b].zip", {total}, 1_000_000) as advance:
    print(flush=True)
    sys.stdin.read()
    advance(2_000_000)
for thread in set(threading.enumerate()) - {{threading.current_thread()}}:
    thread.join(10)
    assert not thread.is_alive()
"""
AS_A_RUN = """
import contextlib, subprocess, sys
from loaderbench.jobs.output.display import Display

with contextlib.closing(Display()):
    subprocess.run(sys.argv[1:], check=True)
"""
LAST_LINE = b"[red]a[/b].zip: 100% of 3.0 MB"


def start(stderr, total=3_000_000, wrapper=()):
    command = [*wrapper, sys.executable, "-c", SCRIPT.format(total=total)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
    return subprocess.Popen(command, env=os.environ | {"TERM": "xterm"}, **pipes)


@pytest.mark.parametrize("total", [3_000_000, None])
def test_a_log_gets_one_plain_line(total):
    process = start(subprocess.PIPE, total)
    assert (process.communicate()[1].strip(), process.returncode) == (LAST_LINE, 0)


@pytest.mark.parametrize(
    ("wrapper", "count"), [((), b"1.0/3.0 MB"), ((sys.executable, "-c", AS_A_RUN), b": 3.0 MB of 3.0 MB")]
)
def test_a_terminal_shows_a_bar_and_then_that_line(wrapper, count):
    screen, terminal = pty.openpty()
    process = start(terminal, wrapper=wrapper)
    process.communicate()
    assert process.returncode == 0
    os.close(terminal)  # so that reading past the end is an error, and not a wait
    shown = b""
    while LAST_LINE not in shown:
        shown += os.read(screen, 1 << 16)
    assert count in shown
    os.close(screen)


@pytest.mark.parametrize("wrapper", [(), (sys.executable, "-c", AS_A_RUN)])
def test_a_terminal_that_closes_does_not_stop_the_transfer(wrapper):
    screen, terminal = pty.openpty()
    process = start(terminal, wrapper=wrapper)
    process.stdout.readline()
    os.close(screen)
    os.close(terminal)
    process.communicate()
    assert process.returncode == 0
