"""A signal ends a process even if Python drops the exit, and a second one does not cut its tidying short."""

import os
import signal
import subprocess
import sys

from released import released_folder_without_plugins

from loaderbench.jobs.run_lock import RUN_VARIABLE

WORK = """
import signal, sys, time

class Unlucky:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

def work(*_):
    try:
        Unlucky()
        print("went on", flush=True)
        time.sleep(20)
    finally:
        if "job" in sys.argv:
            signal.raise_signal(signal.SIGTERM)
        print("tidied up", flush=True)
"""
AS_A_COMMAND = """
from loaderbench.jobs.interruption import exit_on_signals

with exit_on_signals("Try again."):
    work()
"""
AS_A_JOB = """
import runpy
from loaderbench.jobs.rules import prepare

prepare.fetch = work
runpy.run_module("loaderbench.jobs", run_name="__main__")
"""


def test_a_command_ends_although_the_signal_came_in_a_finaliser():
    done = subprocess.run([sys.executable, "-c", WORK + AS_A_COMMAND], capture_output=True, timeout=15)
    assert (done.returncode, done.stdout, done.stderr) == (128 + signal.SIGTERM, b"went on\ntidied up\n", b"")


def test_a_job_that_has_missed_a_signal_still_ends_with_its_run(tmp_path):
    folder = released_folder_without_plugins(tmp_path)
    (lock := folder.path / "results" / ".lock").write_text("token 0")
    command = [sys.executable, "-c", WORK + AS_A_JOB, "fetch", folder.results / "plan.json", "log", "job"]
    variables = os.environ | {RUN_VARIABLE: lock.read_text()}
    with subprocess.Popen(command, cwd=folder.path, env=variables, stdout=subprocess.PIPE) as job:
        assert job.stdout.readline() == b"went on\n"
        lock.write_text("")
        assert (job.communicate(timeout=15)[0], job.returncode) == (b"tidied up\n", 128 + signal.SIGTERM)
