"""The DataLoader's export behaves as an engineer expects, in an environment that has no loaderbench."""

import contextlib
import re
from pathlib import Path

import layouts
import mixed_images
import numpy as np
import pytest
from advised import export_of, run_with
from checking import kinds, report_of
from PIL import Image

SCRIPT = Path(__file__).with_name("loader_checks.py")
CHECKS = re.findall(r"^def (check_\w+)", SCRIPT.read_text(), re.MULTILINE)
OWN_TRANSFORM = """
import torch
from torchvision.transforms import v2

steps = [v2.RandomResizedCrop(40), v2.ColorJitter(0.4, 0.4, 0.4), v2.ToImage()]
steps.append(v2.ToDtype(torch.float32, scale=True))
augment = v2.Compose([*steps, v2.Normalize([0.5] * 3, [0.25] * 3), v2.RandomErasing()])
"""


def deep_file(brightest):
    """Return a 16-bit image whose first pixel is 800."""
    values = np.full((8, 8), 800, np.uint16)
    values[-1, -1] = brightest
    return layouts.encoded(Image.fromarray(values), "PNG")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("exports"), tmp_path_factory.mktemp("data")
    for split, brightest in (("train", (800, 900, 1000, 2000)), ("val", (800, 1000, 3000, 4000))):
        mixed_images.write_mixed_set(data / "mixed" / split, 29, without=["avif"])
        layouts.write(data / "deep" / split, {f"{n % 2}/{n}.png": deep_file(brightest[n]) for n in range(4)})
    pets, few = layouts.pets(6), layouts.pets(3, "v")
    layouts.write(data / "pets", layouts.class_folders(pets, few))
    layouts.write(data / "boxes", layouts.resized_coco(pets, few))
    layouts.write(folder, {"mine.py": OWN_TRANSFORM, "disk/empty": ""})
    with contextlib.chdir(folder):
        export_of(data / "mixed", "mixed", size=32)
        export_of(data / "mixed", "own", transform="mine.py:augment")
        export_of(data / "deep", "deep")
        export_of(data / "boxes", "boxes")
        export_of(data / "pets", "copying", storage="disk")
    return folder


@pytest.fixture(scope="module")
def output(folder):
    """Run all checks in one process, since importing torch takes longer than they do."""
    return run_with("pytorch", SCRIPT, *CHECKS, folder=folder)


@pytest.mark.parametrize("check", CHECKS)
def test_with_torch(output, check):
    assert f"{check} passed" in output.splitlines(), output


@pytest.mark.parametrize("command", ["use_loader.py:make_loader", "-- python use_loader.py"])
def test_the_check_finds_nothing_wrong_on_two_ranks(folder, command):
    report = report_of(folder / "mixed", "--ranks", "2", *command.split())
    assert (kinds(report), report["error"], len(report["loaders"])) == (set(), None, 1)
