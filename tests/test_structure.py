"""Promises about the source itself."""

import subprocess
import sys

from loaderbench.files import PROJECT
from loaderbench.plan.reference import MARKER, reference


def test_the_api_and_the_adapters_import_only_the_standard_library():
    script = (
        "import loaderbench.records, loaderbench.libraries as all\n"
        "print(len([all.built_in(name) for name in all.built_in_names()]))"
    )
    command = [sys.executable, "-S", "-c", script]
    done = subprocess.run(command, env={"PYTHONPATH": str(PROJECT / "src")}, capture_output=True, text=True)
    assert (done.stderr, int(done.stdout) >= 7) == ("", True)


def test_the_config_reference_is_current():
    page = (PROJECT / "config" / "README.md").read_text()
    assert page.partition(MARKER)[2] == reference(), "run: python -m loaderbench.plan.reference"
