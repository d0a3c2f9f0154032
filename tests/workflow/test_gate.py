"""Run `loaderbench gate`. Its loaders sleep for far longer than they work, so no outcome rests on speed."""

import pytest

SLEEPER = """
import time
from dataclasses import dataclass
from loaderbench.libraries.pytorch import PyTorch

class Sleeper(PyTorch):
    @dataclass(frozen=True)
    class Options(PyTorch.Options):
        seconds: float = 0

    def open(self, request):
        epochs = super().open(request)
        return lambda number: time.sleep(self.options.seconds * bool(number)) or epochs(number)
"""


@pytest.fixture
def gate(folder):
    (folder.path / "sleeper.py").write_text(SLEEPER)
    folder.configure(
        yardstick=False,
        adapters={
            "slow": {"file": "sleeper.py", "options": {"seconds": 0.5}},
            "quick": {"file": "sleeper.py"},
        },
        datasets={"cifar10": {"limit": 40}},
        experiments={"mine": {"dataset": "cifar10", "workers": 0, "batch_size": 8}},
    )

    def gate(*arguments):
        options = {"verb": "gate", "stdout": -1, "text": True}
        with folder.start("--configfile", folder.config_file, *arguments, **options) as process:
            output = process.communicate()[0]
        assert "Traceback" not in output, output
        return process.returncode, output

    return gate


def test_a_slowdown_fails_after_the_two_versions_have_taken_turns(folder, gate):
    status, output = gate("quick", "slow")
    assert status == 1 and "Failed: slow is broken or over 10% slower" in output, output
    assert "(stand-in data)" in output
    folder.results = folder.path / "results" / "test-1"
    [cell] = folder.table("gate.csv")
    turns = [row["repetition"] for row in sorted(folder.table(), key=lambda row: row["started_at"])]
    assert turns == [str(pair + 1) for pair in range(int(cell["pairs"])) for _ in "ab"]


def test_a_gain_passes(gate):
    status, output = gate("slow", "quick")
    assert status == 0 and "Passed" in output, output


def test_a_gate_whose_time_runs_out_cannot_tell(gate):
    status, output = gate("slow", "quick", "--minutes", "0.001")
    assert status == 2 and "Raise --minutes" in output, output
