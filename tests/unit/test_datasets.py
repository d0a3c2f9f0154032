"""Raw data to samples."""

import io
import json
import logging
import os
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import sample_data, write_image_folder

from loaderbench.config.datasets import Cifar10Settings, CocoSettings, ImageFolderSettings, RandomSettings
from loaderbench.datasets import cifar10, coco
from loaderbench.datasets.ingest import ingest, logger
from loaderbench.datasets.listing import Entry, Listing
from loaderbench.datasets.sources import locate
from loaderbench.errors import UserError
from loaderbench.samples import StoredSamples


@pytest.fixture
def ingested(tmp_path_factory):
    def ingested(settings):
        folder = tmp_path_factory.mktemp("ingested") / "samples"
        summary = ingest(settings, locate(settings), folder)
        return list(StoredSamples(folder, settings.task)), summary

    return ingested


def cifar10_at(path, **settings):
    return Cifar10Settings(kind="cifar10", path=str(path), **settings)


def coco_at(path, **settings):
    return CocoSettings(kind="coco", path=str(path), **settings)


def test_random_is_seeded_noise_in_twenty_classes(ingested):
    samples, _ = ingested(RandomSettings(kind="random", count=40))
    assert [sample.id for sample in samples] == list(range(40))
    assert Counter(sample.target for sample in samples) == dict.fromkeys(range(20), 2)
    assert {Image.open(io.BytesIO(sample.image)).size for sample in samples} == {(250, 250)}
    assert ingested(RandomSettings(kind="random", count=40))[0] == samples
    others, _ = ingested(RandomSettings(kind="random", count=40, seed=1))
    assert len({sample.image for sample in samples + others}) == 80


def test_a_source_that_changed_since_it_was_planned_is_not_kept_under_its_old_key(tmp_path):
    settings = ImageFolderSettings(kind="imagefolder", path=str(write_image_folder(tmp_path / "pets", 6)))
    planned = locate(settings)
    Image.new("RGB", (40, 40)).save(tmp_path / "pets" / "cat" / "3.jpg")
    with pytest.raises(UserError, match="changed after the run was planned"):
        ingest(settings, planned, tmp_path / "samples")
    assert [path.name for path in tmp_path.iterdir()] == ["pets"]
    assert ingest(settings, locate(settings), tmp_path / "samples").count == 6


def test_the_log_says_what_was_listed_and_written(ingested, caplog, monkeypatch):
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    with caplog.at_level(logging.DEBUG, "loaderbench"):
        ingested(RandomSettings(kind="random", count=5, limit=3))
    assert "Listed 5 images in 20 classes" in caplog.text
    assert "Wrote 3 samples" in caplog.text


@given(st.lists(st.integers(0, 4), min_size=1, max_size=200), st.integers(1, 250), st.integers(0, 9))
def test_a_limit_keeps_each_classs_share(labels, limit, seed):
    listing = Listing(list("abcde"), [Entry(*pair) for pair in enumerate(labels)], bytes)
    chosen = listing.sample(limit, seed)
    assert len(set(chosen)) == len(chosen) == min(limit, len(labels))
    counts = Counter(entry.target for entry in chosen)
    assert all(abs(counts[label] - n * len(chosen) / len(labels)) < 1 for label, n in Counter(labels).items())


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_both_layouts_of_cifar10_give_the_same_samples(tmp_path, ingested, protocol):
    cifar10.write_standin(tmp_path / "binary", "train", 20, seed=0)
    (pickled := tmp_path / "python" / "cifar-10-batches-py").mkdir(parents=True)
    for path in (tmp_path / "binary").rglob("*.bin"):
        rows = np.fromfile(path, np.uint8).reshape(-1, 3073)
        batch = {b"data": rows[:, 1:].copy(), b"labels": rows[:, 0].tolist()}
        (pickled / path.stem).write_bytes(pickle.dumps(batch, protocol))
    samples, _ = ingested(cifar10_at(tmp_path / "binary"))
    assert len(samples) == 20
    assert ingested(cifar10_at(tmp_path / "python"))[0] == samples


def test_cifar10s_planes_become_rows_and_colours(tmp_path, ingested):
    planes = np.zeros((3, 32, 32), np.uint8)
    planes[0, :16], planes[2, 16:] = 255, 255
    (tmp_path / "test_batch.bin").write_bytes(bytes([5]) + planes.tobytes())
    [sample], summary = ingested(cifar10_at(tmp_path))
    picture = Image.open(io.BytesIO(sample.image))
    assert summary.classes[sample.target] == "dog"
    assert [np.argmax(picture.getpixel(place)) for place in ((28, 4), (4, 28))] == [0, 2]


def test_a_pickle_can_run_no_code(tmp_path, ingested):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "test_batch").write_bytes(pickle.dumps({b"data": MakesAFolder()}))
    with pytest.raises(UserError, match="mkdir, which was refused"):
        ingested(cifar10_at(tmp_path))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "is missing"), (b"", "no 32 × 32"), (b"x" * 99, "not whole records"), (b"x" * 3073, "0 to 9")],
    ids=["missing", "empty", "cut", "label"],
)
def test_a_damaged_batch_is_named(tmp_path, ingested, content, message):
    cifar10.write_standin(tmp_path, "train", 10, seed=0)
    path = tmp_path / "cifar-10-batches-bin" / "data_batch_3.bin"
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(UserError, match=f"data_batch_3.bin .*{message}"):
        ingested(cifar10_at(tmp_path))


def write_coco(root, **changes):
    (root / "annotations").mkdir()
    (root / "train2017").mkdir()
    Image.new("RGB", (100, 50), "red").save(root / "train2017" / "a.jpg")
    Image.new("L", (30, 30)).save(root / "train2017" / "b.jpg")
    content = {
        "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 9, "file_name": "b.jpg"}],
        "categories": [{"id": 90, "name": "cat"}, {"id": 3, "name": "dog"}],
        "annotations": [
            {"image_id": 7, "category_id": 90, "bbox": [10, 20, 30, 15]},
            {"image_id": 7, "category_id": 3, "bbox": [90, -5, 30, 15]},
            {"image_id": 7, "category_id": 3, "bbox": [5, 5, 0, 15]},
        ],
    }
    (root / "annotations" / "instances_train2017.json").write_text(json.dumps(content | changes))


def test_coco_keeps_bytes_clips_boxes_and_keeps_images_without_any(tmp_path, ingested):
    write_coco(tmp_path)
    samples, summary = ingested(coco_at(tmp_path))
    grey, red = sorted(samples, key=lambda sample: sample.width)
    assert red.image == (tmp_path / "train2017" / "a.jpg").read_bytes()
    assert red.target["boxes"].tolist() == [[10, 20, 40, 35], [90, 0, 100, 10]]
    assert [summary.classes[label] for label in red.target["labels"]] == ["cat", "dog"]
    assert grey.target["boxes"].shape == (0, 4)
    assert (Image.open(io.BytesIO(grey.image)).mode, summary.converted) == ("L", 1)


def test_cocos_ids_may_be_text(tmp_path, ingested):
    write_coco(
        tmp_path,
        categories=[{"id": "90", "name": "cat"}, {"id": "100", "name": "ox"}, {"id": 3, "name": "dog"}],
    )
    _, summary = ingested(coco_at(tmp_path))
    assert (summary.classes, summary.images_by_class) == (["dog", "cat", "ox"], [1, 1, 0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"images": [{"id": 7, "file_name": "gone.jpg"}]},
            "no images to read.* gone.jpg was skipped: it is missing",
        ),
        ({"images": [{"id": 7}]}, "the key 'file_name' is missing"),
        ({"annotations": [{"image_id": 7, "category_id": 3, "bbox": [0, 0, 10**399, 1]}]}, "400 digits"),
        ({"categories": []}, "unknown category_id 90"),
        ({"images": [], "annotations": []}, "no images to read"),
    ],
)
def test_damaged_annotations_are_named(tmp_path, ingested, changes, message):
    write_coco(tmp_path, **changes)
    with pytest.raises(UserError, match=message):
        ingested(coco_at(tmp_path))


def test_real_data_wins_over_a_stand_in_and_is_known_by_its_files(tmp_path):
    settings = coco_at(tmp_path, if_missing="standin")
    assert locate(settings).provenance == "standin"
    write_coco(tmp_path)
    real = locate(settings)
    assert (real.provenance, locate(settings)) == ("real", real)
    Image.new("RGB", (8, 8)).save(tmp_path / "train2017" / "b.jpg")
    assert locate(settings).key != real.key


def test_no_stand_in_hides_a_wrong_path(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(UserError, match="does not hold coco data"):
        locate(coco_at(tmp_path, if_missing="standin"))


@pytest.mark.parametrize(("at", "image_bytes"), [(cifar10_at, 919), (coco_at, 160_000)])
def test_a_stand_in_weighs_what_the_real_data_does(tmp_path, ingested, at, image_bytes):
    samples, _ = ingested(at(tmp_path / "none", if_missing="standin", limit=30))
    assert np.mean([len(sample.image) for sample in samples]) == pytest.approx(image_bytes, rel=0.05)


def test_real_cifar10(ingested):
    samples, summary = ingested(cifar10_at(sample_data("cifar10"), limit=1000))
    assert summary.images_by_class == [100] * 10
    assert np.mean([len(sample.image) for sample in samples]) == pytest.approx(919, rel=0.02)


def test_real_coco(ingested):
    root = sample_data("coco")
    content = json.loads((root / "annotations" / "instances_train2017.json").read_bytes())
    samples, summary = ingested(coco_at(root))
    assert (len(samples), summary.classes) == (len(content["images"]), coco.CLASSES)
    assert sum(len(sample.target["labels"]) for sample in samples) == len(content["annotations"])
