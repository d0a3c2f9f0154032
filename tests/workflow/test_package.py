"""The installed package and its command."""

import os
import shutil
import subprocess
import sys

import pytest
from support import Folder

from loaderbench.files import PROJECT
from loaderbench.harness.install import cache, conda_forge
from loaderbench.jobs.launch import workflow_command, workflow_variables


def uv(*arguments):
    """Run uv with the cache that the environments use."""
    cache.run_installer(sys.executable, "-m", "uv", *arguments)


def draw_a_figure(venv, work):
    """Draw one figure of the packaged smoke config with the installed command, and check the outcome."""
    (work / "yaml.py").write_text("raise SystemExit('a file of the working folder was imported')")
    folder = Folder(work, command=[venv / "bin" / "loaderbench"])
    folder.variables["PYTHONDONTWRITEBYTECODE"] = ""
    narrowed = ["--configfile", "config/smoke.yaml", "--config", "libraries=[torchdata]"]
    output = folder.run("fig5", *narrowed)
    assert (work / "results" / "smoke" / "figures" / "fig05_batch_coco.png").stat().st_size > 10_000
    assert "Leaderboard" in (work / "results" / "smoke" / "report.html").read_text()
    assert "Cells:    1 ok" in output
    assert "loaderbench run download --configfile" in output
    assert str(PROJECT) not in output


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Install the wheel into a new environment, and return that and an empty working folder."""
    parent = tmp_path_factory.mktemp("installed")
    venv, work = parent / "my venv", parent / "my work"
    uv("build", "--out-dir", parent, PROJECT)  # through a source archive, which must hold it all too
    # The other tests run on 3.11, and Snakemake reads its rules otherwise from 3.12 on.
    conda_forge.install(["python 3.13.*"], parent / "python", with_dependencies=True)
    uv("venv", "--python", parent / "python" / "bin" / "python", venv)
    uv("pip", "install", "--python", venv, *parent.glob("*.whl"))
    work.mkdir()
    return venv, work


def test_the_installed_wheel_draws_a_figure_in_an_empty_folder(installed):
    draw_a_figure(*installed)


@pytest.mark.skipif(not (PROJECT / ".git").exists(), reason="this copy of the source is no git repository")
def test_the_package_installed_from_git_draws_it_too(installed):
    venv, work = installed
    uv("pip", "install", "--python", venv, "--reinstall-package", "loaderbench", f"git+{PROJECT.as_uri()}")
    # It measures and draws again. Only the data and the ceilings stay from the wheel's run.
    for made in ("records", "figures"):
        shutil.rmtree(work / "results" / "smoke" / made, ignore_errors=True)
    (work / "results" / "smoke" / "report.html").unlink(missing_ok=True)
    draw_a_figure(venv, work)


@pytest.mark.parametrize(
    "command",
    [[], ["run"], ["inspect"], ["advise"], ["check"], ["libraries"], ["report"], ["compare"], ["gate"]],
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
