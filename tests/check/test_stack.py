"""Python's own file functions and the usual native libraries work under the guard, on each Python."""

import os
import subprocess
import sys

import pytest
from checking import contents, copy_scripts, report_of
from file_histories import assert_same_in_the_shadow

from loaderbench.harness.install import conda_forge
from loaderbench.harness.install.cache import run_installer

# The other tests run on 3.11.
VERSIONS = ["3.10", "3.13", "3.14", *["3.11", "3.12"] * ("LOADERBENCH_ALL_SETTINGS" in os.environ)]
# Python 3.10 gets older releases of some.
PACKAGES = ("tokenizers<=1.0.1", "sentencepiece<=0.2.3", "pyarrow<=27.0.0", "datasets<=5.2.0", "lmdb<=3.0.0")


@pytest.fixture(scope="module", params=VERSIONS)
def python(request, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("python") / request.param
    conda_forge.install([f"python {request.param}.*"], prefix, with_dependencies=True)
    python = prefix / "bin" / "python"
    run_installer(sys.executable, "-m", "uv", "--quiet", "pip", "install", "--python", python, *PACKAGES)
    return str(python)


@pytest.fixture(scope="module")
def work(python, tmp_path_factory):
    """Give a folder in which the script has really run once, and so has files of all its names."""
    folder = copy_scripts(tmp_path_factory.mktemp("stack"))
    variables = os.environ | variables_for(folder) | {"PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([python, "stack.py", "prepare"], cwd=folder, env=variables, check=True)
    return folder


def variables_for(folder):
    return {"HF_HOME": str(folder), "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


@pytest.mark.parametrize("kernel", ["new", "landlock", "bare"])
def test_the_usual_libraries_read_what_they_wrote_and_change_nothing(work, python, kernel):
    before = contents(work)
    command = ["--", "python", "stack.py", "use"]
    report = report_of(work, *command, python=python, kernel=kernel, **variables_for(work))
    assert report["error"].endswith("all worked"), report["error"]
    assert (contents(work), report["refusals"]) == (before, [])


@pytest.mark.parametrize("kernel", ["new", "bare"])
def test_pythons_file_functions_see_the_shadow(tmp_path, python, kernel):
    assert_same_in_the_shadow(tmp_path, python, kernel, count=40)
