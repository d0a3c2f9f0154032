"""Whole repetitions, as a job makes them: the server, the ranks, the passes and the checks."""

import contextlib
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from pictures import CLASSES, COUNT, NORMALIZE, SIZE, pictures

from loaderbench.api import Flip, RandomResizedCrop
from loaderbench.harness.launch import servers
from loaderbench.harness.launch.launcher import Launcher
from loaderbench.harness.repetition import run_repetition
from loaderbench.harness.timing.passes import Policy
from loaderbench.harness.timing.throttling import Refusals
from loaderbench.libraries.pytorch import PyTorch
from loaderbench.samples import SUMMARY, StoredSamples, write_samples
from loaderbench.storage.location import DataLocation
from loaderbench.worker.protocol import AdapterCode
from loaderbench.worker.task import MeasureTask


@pytest.fixture(scope="module")
def measure(tmp_path_factory, device):
    """Return a function that measures a cell, and requires that the checks find no fault."""
    folder = tmp_path_factory.mktemp("run")
    write_samples(pictures(), folder)
    (folder / SUMMARY).write_text("{}")
    samples = StoredSamples(folder, "classification")
    PyTorch().write(samples, copy := folder / "copy")
    usual = MeasureTask(
        code=AdapterCode("pytorch"),
        location=str(copy),
        task="classification",
        count=COUNT,
        classes=CLASSES,
        steps=(RandomResizedCrop(SIZE), Flip(), NORMALIZE),
        are_plain_jpegs=True,
        batch_size=16,
        device="auto",
        samples=folder,
    )

    def measure(**changes):
        task = replace(usual, **changes)
        launcher = Launcher(Path(sys.executable), folder / "log", 120, task.code, server_name="kept")
        policy, data = Policy(may_slice=task.warm), DataLocation(task.location, copy)
        measured = run_repetition(launcher, task, policy, data, samples, Refusals())
        assert (measured.faults, measured.checks["checked"]) == ([], "full")
        assert measured.checks["images_checked"] > 0
        assert measured.run["device"] == device
        return measured

    with contextlib.chdir(folder):
        servers.keep_for_this_run()
        yield measure
        servers.stop_all()


def delivered(measured):
    return [sum(rank["timed"]["size"]) for rank in measured.timings]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("tuning", ["stock", "tuned"])
def test_every_sample_reaches_the_device_with_its_own_pixels(measure, tuning, workers):
    assert delivered(measure(tuning=tuning, workers=workers, epochs=2)) == [2 * COUNT]


def test_a_gpu_gets_the_model_and_is_never_paused(measure, device):
    measured = measure(consumer="auto")
    assert measured.run["consumer"] == {"cuda": "model", "cpu": "none"}[device]
    assert bool(measured.run["gpu"]) == (device == "cuda")
    assert device == "cpu" or not any(timed["yardstick_per_s"] for timed in measured.passes)


def test_the_model_has_stepped_before_a_cold_start_and_gets_one_layout(measure, device, tmp_path):
    notes = tmp_path / "notes"
    code = AdapterCode(file=str(Path(__file__).with_name("watching.py")), options={"notes": str(notes)})
    measure(code=code, consumer="model", warm=False, batch_size=50, tuning="tuned")
    full, last = (f"{size} on {device}, contiguous: True" for size in (50, 25))
    # A start that was disturbed is made again.
    assert notes.read_text().splitlines()[-6:] == [full, full, last, "opened", full, last]


def test_two_ranks_train_one_model(measure):
    measured = measure(ranks=2, workers=1, consumer="model", warm=False, batch_size=32)
    assert delivered(measured) == [38, 38]
    assert measured.run["backend"] == ("nccl" if measured.run["gpus"] == 2 else "gloo")
