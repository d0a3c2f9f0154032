"""What release 47b518d read rightly keeps its key, and what it misread gets a new one."""

import json
import os
from dataclasses import replace
from pathlib import Path

import layouts
import numpy as np
import pytest
from layouts import encoded, pets, write
from PIL import Image

from loaderbench.datasets.ingest import ingest
from loaderbench.datasets.inspection import find
from loaderbench.datasets.sources import locate
from loaderbench.files import read_json, remove, write_json
from loaderbench.plan import layout
from loaderbench.plan.readings import Readings
from loaderbench.samples import SUMMARY, StoredSamples, as_plain, write_samples

PETS = pets(3)
RAMP = encoded(Image.fromarray(np.tile(np.linspace(0, 4095, 48), (32, 1)).astype(np.uint16)), "TIFF")
COCO = {"a.json": json.dumps(layouts.coco_json(PETS))}


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("names", "given", "key"),
    [
        ("cat/1.jpg cat/old/2.jpg dog/1.png logo.jpg", {}, "imagefolder-1beb894dec0d"),
        (
            "all/train/cat/1.jpg all/train/cat/2.jpg all/train/dog/1.jpg all/val/cat/1.jpg",
            {"limit": 2},
            "imagefolder-011046692887",
        ),
        ("train/cat/1.jpg val/cat/1.jpg", {"split": "val"}, "imagefolder-7db0b0cdccb2"),
        ("train/instances_train.json train/1.jpg val/1.jpg", {"kind": "coco"}, "coco-0ef9717444e0"),
    ],
)
def test_the_keys_are_those_that_the_release_gave(names, given, key):
    for name in names.split():
        os.utime(write(Path("set"), {name: "x"}) / name, (1, 1))
    assert locate(find({"path": "set", "kind": "imagefolder"} | given).settings).key == key


def as_the_release_stored(files, misread):
    """Ingest the files, and rewrite the samples as the release would have left them."""
    settings = find({"path": str(write(Path("set"), files))}).settings
    ingest(settings, source := locate(settings), folder := layout.marker(layout.SAMPLES, source.key).parent)
    stored = [replace(one, target=as_plain(one.target)) for one in StoredSamples(folder, settings.task)]
    write_samples(samples := misread(stored), folder)
    summary = read_json(folder / SUMMARY) | {"count": len(samples)}
    write_json(folder / SUMMARY, {key: summary[key] for key in list(summary)[:6]})
    return settings, source, folder


def black(samples):
    return [
        replace(one, image=encoded(Image.new("RGB", (one.width, one.height), (8, 8, 8)))) for one in samples
    ]


def unscaled(samples):
    return [
        replace(one, target=one.target | {"boxes": (np.array(one.target["boxes"]) / 2).tolist()})
        for one in samples
    ]


@pytest.mark.parametrize(
    ("files", "misread", "ending"),
    [
        ({"cat/1.png": PETS[0].file("PNG"), "dog/1.jpg": PETS[2].file()}, list, ""),
        (COCO | {f"{pet.id}.jpg": pet.file() for pet in PETS}, list, ""),
        ({"cat/1.tif": RAMP, "dog/1.tif": RAMP}, black, "c2"),
        (
            {"cat/1.avif": PETS[0].file("AVIF"), "dog/1.jpg": PETS[2].file()},
            lambda samples: samples[:1],
            "c2",
        ),
        (COCO | {f"{pet.id}.jpg": pet.file(scale=2) for pet in PETS}, unscaled, "c2"),
    ],
)
def test_only_misread_samples_get_a_new_key_and_keep_it(files, misread, ending):
    settings, source, folder = as_the_release_stored(files, misread)
    assert Readings(may_write=False).corrected("mine", settings, source).key == source.key + ending
    assert [path.name for path in Path("data").iterdir()] == ["samples"]
    corrected = Readings(may_write=True).corrected("mine", settings, source)
    remove(folder)
    assert Readings(may_write=True).corrected("mine", settings, source) == corrected
    assert ingest(settings, corrected, Path("anew")).count == len(files) - (settings.kind == "coco")
