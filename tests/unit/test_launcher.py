"""A job with a server of its own, for which the host's Python stands in for a library's."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from loaderbench.harness.launch import servers
from loaderbench.harness.launch.launcher import Launcher
from loaderbench.records import CellError
from loaderbench.system import proctree
from loaderbench.worker.task import ScriptTask


@pytest.fixture(autouse=True)
def leaves_no_scratch(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    yield
    assert list((tmp_path / "tmp").iterdir()) == []


def run_shell(folder, script, **options):
    task = ScriptTask(["sh", "-c", script], folder, dict(os.environ))
    return Launcher(Path(sys.executable), folder / "log", timeout_s=60).run("script", task, **options)


def test_a_job_returns_its_result_and_leaves_no_daemon_and_no_secret(tmp_path):
    script = "setsid sleep 600 & echo $! > pid; echo hunter2; exit 3"
    assert run_shell(tmp_path, script, secrets=("hunter2", None)) == [3]
    assert not proctree.is_alive(int((tmp_path / "pid").read_text()))
    assert (tmp_path / "log").read_text() == "[secret]\n"


@pytest.mark.parametrize("is_dead_first", [True, False])
def test_an_interpreter_that_exits_at_once_fails_the_job(tmp_path, monkeypatch, is_dead_first):
    start = servers._start

    def start_and_wait(*arguments, **options):
        server = start(*arguments, **options)
        if is_dead_first:
            proctree.wait_for_exit(server.pid)
        return server

    monkeypatch.setattr(servers, "_start", start_and_wait)
    with pytest.raises(CellError, match="in start-up: exit status 1"):
        Launcher(Path("/bin/false"), tmp_path / "log", timeout_s=60).run("device", "cpu")
