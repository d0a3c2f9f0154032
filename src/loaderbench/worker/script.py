"""Run a command as the user would, with the user's own variables and folder but a private TMPDIR."""

import os
import subprocess
from pathlib import Path

from loaderbench.system.heartbeat import Heartbeat, JobPhase
from loaderbench.worker.protocol import Job
from loaderbench.worker.task import ScriptTask


def run_script(scratch: Path, task: ScriptTask) -> int:
    Heartbeat(scratch).beat(JobPhase.SETUP)  # and no more, so that the timeout holds for the whole command
    private = {name: os.environ[name] for name in ("TMPDIR", "GLOO_SOCKET_IFNAME")}
    return subprocess.call(task.command, cwd=task.folder, env=task.variables | private)


def job(scratch: Path, task: ScriptTask) -> Job:
    return Job(lambda _: run_script(scratch, task))
