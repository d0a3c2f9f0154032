"""`loaderbench check` on a Trainer, whose model runs on the device under the guard."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

TRAINER = Path(__file__).with_name("trainer.py")
COMMAND = sys.executable, "-c", "from loaderbench.cli import main; main()"


@pytest.mark.parametrize("faults", [[], ["leak"]], ids=["sound", "leak"])
def test_a_trainer_is_judged_and_its_checkpoints_stay(tmp_path, device, faults):
    (checkpoint := tmp_path / "runs" / "checkpoint-1" / "model.safetensors").parent.mkdir(parents=True)
    checkpoint.write_text("the user's own")
    command = [*COMMAND, "check", "--json", "--", sys.executable, TRAINER, device, *faults]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == len(faults), done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert [one["kind"] for one in report["findings"] if one["severity"] == "fault"] == faults
    assert (report["error"], len(report["loaders"])) == (None, 2)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [checkpoint]
    assert checkpoint.read_text() == "the user's own"
