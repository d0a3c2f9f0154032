"""What a release read rightly keeps its key, and what it misread or re-encoded gets a new one."""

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
from loaderbench.datasets.pictures import examine
from loaderbench.datasets.sources import locate
from loaderbench.files import read_json, remove, write_json
from loaderbench.plan import layout
from loaderbench.plan.data.readings import Readings
from loaderbench.samples import SUMMARY, StoredSamples, as_plain, write_samples
from loaderbench.workloads.images.data import preparing

PETS = pets(3)
JPEGS = {"cat/1.jpg": PETS[0].file(), "dog/1.jpg": PETS[2].file()}
WITH_A_PNG = JPEGS | {"cat/2.png": PETS[1].file("PNG")}
COCO = {"a.json": json.dumps(layouts.coco_json(PETS))}
WITH_BOXES = COCO | {f"{pet.id}.jpg": pet.file() for pet in PETS}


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


def as_the_release_stored(files, misread=list, reading=1, ending="", **given):
    """Ingest the files, and rewrite the samples as the release of this reading would have left them."""
    settings = find({"path": str(write(Path("set"), files)), **given}).settings
    folder = layout.marker(layout.SAMPLES, (source := locate(settings)).key + ending).parent
    ingest(as_jpeg(settings), source, folder)
    stored = [replace(one, target=as_plain(one.target)) for one in StoredSamples(folder, settings.task)]
    write_samples(samples := misread(stored), folder)
    summary = read_json(folder / SUMMARY) | {"count": len(samples), "reading": reading}
    write_json(folder / SUMMARY, {key: summary[key] for key in list(summary)[: 6 if reading == 1 else 9]})
    return settings, source, folder


def as_jpeg(settings):
    return settings.model_copy(update={"store_format": "jpeg"})


def key_of(settings):
    return Readings(may_write=True).corrected("mine", settings, locate(settings)).key


def black(samples):
    return [
        replace(one, image=encoded(Image.new("RGB", (one.width, one.height), (8, 8, 8)))) for one in samples
    ]


def unscaled(samples):
    return [
        replace(one, target=one.target | {"boxes": (np.array(one.target["boxes"]) / 2).tolist()})
        for one in samples
    ]


def merged(samples):
    return [replace(one, target=0) for one in samples]


@pytest.mark.parametrize(
    ("files", "misread", "reading", "ending"),
    [
        (JPEGS, list, 1, ""),
        (JPEGS, list, 2, ""),
        (WITH_BOXES, list, 1, ""),
        (JPEGS, black, 1, "c3"),
        (JPEGS, merged, 2, "c3"),
        (JPEGS, lambda samples: samples[:1], 2, "c3"),
        (COCO | {f"{pet.id}.jpg": pet.file(scale=2) for pet in PETS}, unscaled, 1, "c3"),
        (WITH_BOXES, unscaled, 2, "c3"),
        (JPEGS | {"cat/a.jpg": PETS[0].file(), "cat/A.jpg": PETS[1].file()}, black, 2, "c3"),
        (WITH_A_PNG, list, 1, "c3"),
        (WITH_A_PNG, list, 2, "c3"),
    ],
)
def test_only_misread_or_reencoded_samples_get_a_new_key_and_keep_it(files, misread, reading, ending):
    settings, source, folder = as_the_release_stored(files, misread, reading)
    assert Readings(may_write=False).corrected("mine", settings, source).key == source.key + ending
    assert [path.name for path in Path("data").iterdir()] == ["samples"]
    corrected = Readings(may_write=True).corrected("mine", settings, source)
    remove(folder)
    assert Readings(may_write=True).corrected("mine", settings, source) == corrected
    assert ingest(settings, corrected, Path("anew")).count == len(files) - (settings.kind == "coco")


@pytest.mark.parametrize("files", [JPEGS, WITH_BOXES, WITH_A_PNG])
def test_the_second_readings_images_are_not_opened_again(files, monkeypatch):
    settings, *_ = as_the_release_stored(files | {"cat/broken.jpg": "no image"}, reading=2)
    opened = []
    monkeypatch.setattr(preparing, "examine", lambda content: opened.append(content) or examine(content))
    key_of(settings)
    assert set(opened) <= {b"no image"}


@pytest.mark.parametrize(("files", "ending"), [(JPEGS, "c2"), (WITH_A_PNG, "c2c3")])
def test_samples_that_the_second_reading_corrected_start_from_their_key(files, ending):
    as_the_release_stored(files, black)
    settings, source, _ = as_the_release_stored({}, reading=2, ending="c2")
    assert key_of(settings) == source.key + ending


@pytest.mark.parametrize(("files", "ending"), [(JPEGS, ""), (WITH_A_PNG, "c3")])
@pytest.mark.parametrize("left", ["record", "copy"])
def test_what_outlived_reencoded_samples_is_not_taken_for_the_files(files, ending, left):
    settings, source, folder = as_the_release_stored(files, reading=2)
    remove(folder)
    path = "results/a/records/one.json" if left == "record" else layout.COPY.format(key=f"{source.key}-0")
    write_json(Path(path), {"identity": {"samples": source.key}})
    assert key_of(settings) == source.key + ending


@pytest.mark.parametrize(("files", "ending"), [(JPEGS, ""), (WITH_A_PNG, "c3")])
def test_samples_are_judged_without_their_download(files, ending):
    settings, source, _ = as_the_release_stored(files, reading=2)
    remove(Path("set"))
    corrected = Readings(may_write=True).corrected("mine", settings, replace(source, needs_download=True))
    assert corrected.key == source.key + ending


def test_todays_records_keep_their_key_without_the_data_folder():
    settings = find({"path": str(write(Path("set"), WITH_A_PNG))}).settings
    record = {"identity": {"samples": (key := key_of(settings))}, "data": {"store_format": None}}
    write_json(Path("results/a/records/one.json"), record)
    remove(Path("data"))
    assert key_of(settings) == key == locate(settings).key


@pytest.mark.parametrize(("misread", "ending"), [(list, ""), (black, "j")])
def test_store_format_keeps_an_earlier_releases_jpegs_if_they_are_alike(misread, ending):
    settings, source, folder = as_the_release_stored(WITH_A_PNG, misread, reading=2)
    assert key_of(as_jpeg(settings)) == source.key + ending
    ingest(as_jpeg(settings), source, folder)  # as a job does that finds them damaged
    assert (key_of(as_jpeg(settings)), key_of(settings)) == (source.key + ending, f"{source.key}c3")


def table(labels):
    rows = "".join(f"{pet.id},{label}\n" for pet, label in zip(PETS, labels, strict=True))
    return {f"{pet.id}.jpg": pet.file() for pet in PETS} | {"labels.csv": f"id,label\n{rows}"}


def shard(keys, labels, own=PETS):
    samples = zip(keys, labels, own, strict=True)
    members = [
        one for key, label, pet in samples for one in [(f"{key}.jpg", pet.file()), (f"{key}.cls", label)]
    ]
    return {"0.tar": layouts.tarred(members)}


@pytest.mark.parametrize(
    ("files", "as_it_was_read", "ending"),
    [
        (table("AaB"), table("AAB"), "c3"),
        (shard("012", "AaB"), shard("012", "AAB"), "c3"),
        (shard("010", "aba"), shard("10", "ba", PETS[1:]), "c3"),
        (table("bCa"), table("bCa"), ""),
        (shard("201", "937"), shard("012", "379", [*PETS[1:], PETS[0]]), ""),
    ],
)
def test_merged_names_and_lost_repeats_get_a_new_key(files, as_it_was_read, ending):
    _, _, folder = as_the_release_stored(as_it_was_read, reading=2)
    settings = find({"path": str(write(Path("set"), files))}).settings
    folder.rename(folder.with_name(key := locate(settings).key))
    assert key_of(settings) == key + ending
