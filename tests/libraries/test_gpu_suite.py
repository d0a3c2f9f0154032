"""Run tests/gpu, which needs torch, so that it cannot rot on machines without a GPU."""

import subprocess
from pathlib import Path

from checking import frameworks_python

SUITE = Path(__file__).parents[1] / "gpu"


def test_the_gpus_tests_pass_on_this_machines_device(tmp_path):
    command = [frameworks_python(), "-m", "pytest", SUITE, "--basetemp", tmp_path / "suite"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout
