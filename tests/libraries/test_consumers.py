"""What can be shown without a GPU of the way from a worker's memory to the model."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from loaderbench.files import PACKAGE
from loaderbench.harness.install.environments import Environment
from loaderbench.harness.launch.isolation import ONE_THREAD

SCRIPT = Path(__file__).with_name("torch_checks.py")
CHECKS = re.findall(r"^def (check_\w+)", SCRIPT.read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def done():
    """Run all checks in one process, since importing torch takes longer than they do."""
    command = [Environment.from_lock("pytorch").ensure(), SCRIPT, *CHECKS]
    variables = os.environ | ONE_THREAD | {"PYTHONPATH": str(PACKAGE.parent)}
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("check", CHECKS)
def test_with_torch(done, check):
    assert f"{check} passed" in done.stdout.splitlines(), done.stderr
