"""An edit to what is timed, checked or written needs a new version, or to be declared harmless."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import grimp
import pytest

from loaderbench.config.storage import MinioSettings
from loaderbench.files import PACKAGE, python_files, read_json
from loaderbench.plan import fingerprints


def test_no_source_has_changed_without_its_version():
    assert fingerprints.current_fingerprints() == read_json(fingerprints.ACCEPTED), (
        "Raise the version of each part that differs in plan/history/versions.toml, and run "
        "`python -m loaderbench.plan.fingerprints`. If the edit changes nothing that is timed, checked or "
        "written, run it with --harmless instead."
    )


# What else the jobs import, and why it needs no fingerprint.
NEED_NONE = {
    "config": "its values are in the keys, and the defaults that keys leave out are in the fingerprint",
    "plan": "it names the results, and test_released_keys.py holds the names",
    "analysis": "it derives the tables anew from the records",
    "records.py": "it has a format version",
    "hints.py": "it only words messages",
    "libraries/__init__.py": "it finds what is covered",
    "jobs/rules/stored_data.py": "it refuses damaged data before anything is timed",
    **dict.fromkeys(["jobs/preflight", "jobs/run_lock.py", "files.py"], "it guards the run and its files"),
    **dict.fromkeys(["notes.py", "signatures.py"], "it reads or writes what lies beside the data"),
    **dict.fromkeys(
        ["jobs/output/progress.py", "errors.py", "hints.py", "logs.py", "terminal.py"],
        "it only makes messages",
    ),
}


def test_every_module_that_times_checks_or_writes_is_covered():
    graph = grimp.build_graph("loaderbench", cache_dir=None)
    starts = {f"loaderbench.jobs.rules.{job}" for job in ("measure", "ceiling", "prepare")}
    for package in ("worker", "libraries"):  # which the jobs start by name
        starts |= graph.find_descendants(f"loaderbench.{package}")
    used = {Path(find_spec(name).origin) for name in starts.union(*map(graph.find_upstream_modules, starts))}
    covered = {file for files in fingerprints.sources_by_part().values() for file in files}
    excused = python_files(*map(PACKAGE.joinpath, [*NEED_NONE, *fingerprints.LEFT_OUT]))
    assert PACKAGE / "harness" / "resuming.py" in used & covered
    assert (used - covered - set(excused), [file for file in excused if not file.exists()]) == (set(), [])


def test_a_default_that_keys_leave_out_is_part_of_the_method(monkeypatch):
    before = fingerprints.current_fingerprints()
    monkeypatch.setattr(MinioSettings.model_fields["first_byte_ms"], "default", 100)
    assert {part for part, now in fingerprints.current_fingerprints().items() if now != before[part]} == {
        "method"
    }


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(PACKAGE, tmp_path / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))


def accept(package, *arguments):
    command = [sys.executable, "-m", fingerprints.__name__, *arguments]
    return subprocess.run(command, cwd=package.parent, capture_output=True, text=True)


def replace_in(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def test_comments_docstrings_and_layout_change_no_fingerprint(package):
    for file in python_files(package):
        file.write_text("# A comment.\n\n" + file.read_text().replace('"""', '"""More words. ', 1) + "\n\n")
    assert accept(package).returncode == 0
    assert (package / "plan" / "fingerprints.json").read_bytes() == fingerprints.ACCEPTED.read_bytes()


def test_a_changed_adapter_is_refused_until_its_version_is_raised(package):
    replace_in(package / "libraries" / "spdl.py", "request.batch_size", "request.batch_size + 1")
    refused = accept(package)
    assert refused.returncode == 1
    assert "The source of adapters.spdl has changed" in refused.stderr

    replace_in(package / "plan" / "history" / "versions.toml", "\nspdl = ", "\nspdl = 1")  # 1 becomes 11
    assert accept(package).returncode == 0
    before, after = read_json(fingerprints.ACCEPTED), read_json(package / "plan" / "fingerprints.json")
    assert [part for part in after if after[part] != before[part]] == ["adapters.spdl"]


def test_a_harmless_edit_to_the_timed_loop_keeps_the_version(package):
    with (package / "worker" / "loop.py").open("a") as file:
        file.write("UNUSED = 1\n")
    assert "The source of method has changed" in accept(package).stderr
    assert accept(package, "--harmless").returncode == 0
    assert accept(package).returncode == 0
