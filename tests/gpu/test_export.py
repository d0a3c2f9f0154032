"""The exported script. The host's packages may be missing, so its template is filled in here."""

import json
import runpy
import shutil
import subprocess
import sys

import jinja2
import numpy as np
import pytest
import torch
from pictures import COUNT, NORMALIZE, SIZE, pictures
from PIL import Image

from loaderbench.files import PACKAGE

TEMPLATE = PACKAGE / "workloads" / "images" / "advice" / "use_loader.py.jinja"
# This runs the script, and tells if torch's own handler at the exit finds a worker to wait for.
WATCH_THE_EXIT = """
import runpy, sys
from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter as Iterator
Iterator._clean_up_worker = staticmethod(lambda worker: worker.is_alive() and print("A worker is left"))
kept = runpy.run_path(sys.argv[1], run_name="__main__")
"""
ABSENT = ("function", "library", "store", "store_access", "data_access", "has_boxes", "timings")


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Write loader/, with a list in which each image's label is its number."""
    folder = tmp_path_factory.mktemp("export")
    for package in ("pipeline", "training"):
        shutil.copytree(PACKAGE / package, folder / "loader" / package)
    for sample in pictures():
        (folder / f"{sample.id}.jpg").write_bytes(sample.image)
    (files := folder / "loader" / "files").mkdir()
    (files / "train.jsonl").write_text("".join(f'["{id}.jpg", {id}]\n' for id in range(COUNT)))
    about = {"classes": [], "white": None, "are_plain_jpegs": True, "counts": {"train": COUNT}}
    (files / "about.json").write_text(json.dumps(about | {"earlier_paths": [], "are_copies": False}))
    return folder


def write_script(folder, device, *, is_tuned):
    environment = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"repr": repr, "call": repr}
    text = environment.from_string(TEMPLATE.read_text()).render(
        **dict.fromkeys(ABSENT),
        **dict.fromkeys(("install", "file_name", "validation"), ""),
        data=str(folder),
        batch_size=8,
        workers=2,
        is_tuned=is_tuned,
        copies_ahead=device == "cuda",
        size=SIZE,
        normalize=NORMALIZE,
        decoder_module="decoders.pillow",
        decode="decode",
        transform_class="SharedTransform",
        transform_imports={"transform": ["SharedTransform"]},
        augmentation="crop=None",
    )
    (script := folder / "use_loader.py").write_text(text)
    return script


@pytest.mark.parametrize("is_tuned", [False, True], ids=["stock", "tuned"])
def test_each_epoch_brings_every_image_as_normalised_floats(export, device, is_tuned):
    resized = [Image.open(export / f"{id}.jpg").resize((SIZE, SIZE), Image.BILINEAR) for id in range(COUNT)]
    normalised = (np.stack(resized) / 255 - NORMALIZE.mean) / NORMALIZE.std
    expected = torch.from_numpy(normalised).float().permute(0, 3, 1, 2)
    loader, orders = runpy.run_path(str(write_script(export, device, is_tuned=is_tuned)))["make_loader"](), []
    for _ in range(2):
        images, ids = map(torch.cat, zip(*loader, strict=True))
        assert images.device.type == (device if is_tuned else "cpu")
        assert sorted(ids.tolist()) == list(range(COUNT))
        torch.testing.assert_close(images.cpu(), expected[ids], atol=1e-4, rtol=0)
        orders.append(ids.tolist())
    assert orders[0] != orders[1]


def test_the_script_runs_and_leaves_no_worker_for_its_exit_to_wait_for(export, device):
    command = [sys.executable, "-c", WATCH_THE_EXIT, write_script(export, device, is_tuned=True)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert [line.partition(" in ")[0] for line in done.stdout.splitlines()] == [
        f"Epoch {number}: {COUNT} samples" for number in (1, 2, 3)
    ]
