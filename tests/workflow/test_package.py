"""The installed package and its command."""

import os
import subprocess
import sys

import pytest
from support import Folder

from loaderbench.files import PROJECT
from loaderbench.harness import cache
from loaderbench.jobs.launch import workflow_command, workflow_variables


def uv(*arguments):
    cache.run_installer(sys.executable, "-m", "uv", *arguments)


def wheel(folder):
    uv("build", "--out-dir", folder, PROJECT)  # through a source archive, which must hold it all too
    return next(folder.glob("*.whl"))


def repository(folder):
    if not (PROJECT / ".git").exists():
        pytest.skip("this copy of the source is no git repository")
    return f"git+{PROJECT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, repository])
def test_the_installed_package_draws_a_figure_in_an_empty_folder(tmp_path, source):
    venv, work = tmp_path / "my venv", tmp_path / "my work"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, source(tmp_path))
    work.mkdir()
    (work / "yaml.py").write_text("raise SystemExit('a file of the working folder was imported')")
    folder = Folder(work, command=[venv / "bin" / "loaderbench"])
    folder.variables["PYTHONDONTWRITEBYTECODE"] = ""
    narrowed = ["--configfile", "config/smoke.yaml", "--config", "libraries=[torchdata]"]
    output = folder.run("fig5", *narrowed)
    assert (work / "results" / "smoke" / "figures" / "fig05_batch_coco.png").stat().st_size > 10_000
    assert "Leaderboard" in (work / "results" / "smoke" / "report.html").read_text()
    assert "Cells:    1 ok" in output
    assert "For the real data: loaderbench run download" in output
    assert str(PROJECT) not in output


@pytest.mark.parametrize(
    "command", [[], ["run"], ["inspect"], ["advise"], ["libraries"], ["report"], ["compare"]]
)
def test_each_command_has_help_and_a_version(command):
    def ask(flag):
        return subprocess.check_output([*Folder.COMMAND, *command, flag], text=True)

    assert ask("--help").startswith(" ".join(["usage: loaderbench", *command]))
    assert ask("--version").startswith("loaderbench 0.")


def test_a_folders_own_config_wins_over_the_packages(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config").mkdir()
    (tmp_path / "config" / "smoke.yaml").touch()
    given = ["--configfile", "config/paper.yaml", "config/smoke.yaml", "--profile=profiles/slurm"]
    assert workflow_command(given)[-3:] == [
        str(PROJECT / "config" / "paper.yaml"),
        "config/smoke.yaml",
        f"--profile={PROJECT / 'profiles' / 'slurm'}",
    ]


def test_a_read_only_home_moves_the_caches_to_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("LOADERBENCH_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert cache.cache_dir() == tmp_path / "home" / ".cache" / "loaderbench"
    access = os.access
    monkeypatch.setattr(
        os, "access", lambda path, mode: mode != os.W_OK and access(path, mode)
    )  # root may write
    variables = workflow_variables()
    assert variables["XDG_CACHE_HOME"] == str(tmp_path / ".cache")
    assert variables["LOADERBENCH_CACHE"] == str(tmp_path / ".cache" / "loaderbench")
