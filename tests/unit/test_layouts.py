"""Each layout is found and read rightly, and what cannot be read is refused by its name."""

import json
import os
import random

import layouts
import pyarrow
import pytest
from layouts import LAYOUTS, PACKINGS, check_pixels, ingested, parquet_file, pets, tarred, write, written
from PIL import Image

from loaderbench.cli.parser import KINDS
from loaderbench.datasets import inspection
from loaderbench.datasets.disk_tree import DiskTree
from loaderbench.datasets.finding import READERS
from loaderbench.datasets.inspection import describe, find, inspect_path
from loaderbench.datasets.sources import locate
from loaderbench.errors import UserError

TRAIN, VAL = pets(6), pets(3, "v")
JPEG, MASK = TRAIN[0].file(), TRAIN[0].file("PNG")
NOISE = layouts.encoded(Image.frombytes("RGB", (64, 64), random.Random(0).randbytes(3 * 64 * 64)), "PNG")
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
WITHOUT_SPLITS = (layouts.avif, layouts.unlabelled)


def inspected(path, **given):
    return inspect_path({"path": str(path), **given})


def images(*names):
    return dict.fromkeys(" ".join(names).split(), JPEG)


@pytest.mark.parametrize("packing", [None, *PACKINGS])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_labels_and_boxes_lie_on_the_pixels(tmp_path, layout, packing):
    path = written(tmp_path, layout(TRAIN, VAL), packing)
    findings, classes = inspected(path), {} if layout is layouts.unlabelled else {"cat": 4, "dog": 2}
    assert (findings["kind"], findings["images"], findings["classes"]) == (LAYOUTS[layout], 6, classes)
    assert (findings["skipped"], findings["estimated"], findings["unopened"]) == ([], False, 0)
    assert (findings["labels"] is None) == (not classes)
    samples, summary = ingested(path, tmp_path / "samples")
    assert (len(samples), summary.classes) == (6, list(classes))
    check_pixels(samples, summary.classes)
    if layout not in WITHOUT_SPLITS:
        assert inspected(path, split="val")["classes"] == {"cat": 2, "dog": 1}


@pytest.mark.parametrize("layout", [one for one in LAYOUTS if one not in WITHOUT_SPLITS])
def test_a_limit_keeps_the_classes_shares(tmp_path, layout):
    samples, summary = ingested(written(tmp_path, layout(pets(12), VAL)), tmp_path / "samples", limit=6)
    assert summary.images_by_class == [4, 2]
    check_pixels(samples, summary.classes)


@pytest.mark.parametrize("layout", [layouts.csv, layouts.parquet, layouts.shards, layouts.voc, layouts.yolo])
def test_the_key_follows_the_splits_own_files(tmp_path, layout):
    path = written(tmp_path, layout(TRAIN, VAL))
    key = locate(settings := find({"path": str(path)}).settings).key
    write(path, {"README.md": "Pets"})
    assert locate(settings).key == key
    write(path, layout([pet._replace(name="dog") for pet in TRAIN], VAL))
    assert locate(settings).key != key


def test_the_command_offers_every_kind():
    assert set(KINDS) == set(READERS)


def test_inspect_says_how_it_read_the_set(tmp_path):
    files = layouts.csv(TRAIN, VAL) | {"images/p000.jpg": (large := TRAIN[0].file(scale=3))}
    findings = inspected(write(tmp_path, files))
    assert findings["sizes"]["pixels"] == {"smallest": [96, 64], "median": [96, 64], "largest": [288, 192]}
    assert findings["sizes"]["bytes"]["largest"] == len(large)
    assert findings["sizes"]["total_bytes"] == sum(len(files[f"images/{pet.id}.jpg"]) for pet in TRAIN)
    text = describe(findings)
    assert "labels in a table" in text and "labels.csv, column Breed" in text and "to 288 × 192" in text


@pytest.mark.parametrize(
    ("files", "given", "count", "classes", "note"),
    [
        (images("train/cat/1.jpg train/cat/2.jpg"), {}, 2, "cat", "only one class, 'cat'"),
        (images("cat/1.jpg dog/1.jpg logo.png"), {}, 2, "cat dog", "1 loose images were skipped"),
        (images("1.jpg 2.jpg 3.jpg old/1.jpg"), {}, 4, "", "3 images are loose"),
        (images("part_1/1.jpg part_2/2.jpg"), {}, 2, "part_1 part_2", "named like parts"),
        (images("2020/1.jpg 2021/1.jpg"), {"kind": "unlabelled"}, 2, "", None),
        (images("images/1.jpg masks/1.png"), {"kind": "unlabelled"}, 1, "", "Masks were left out"),
        (
            images("train/a/1.jpg train/b/2.jpg train_masks/a/1.png"),
            {"split": "train"},
            2,
            "a b",
            "Masks were",
        ),
        (images("images/1.jpg masks/1.png"), {"images": "images"}, 1, "", None),
        (images("1.jpg") | {"1.json": '{"shapes": []}'}, {}, 1, "", "No labels were taken from 1.json"),
        (images("1.jpg") | {"1.txt": "A cat on a mat"}, {}, 1, "", "No labels were taken from 1.txt"),
        (layouts.yolo(TRAIN, VAL), {"kind": "imagefolder"}, 6, "", "No labels were taken from labels/"),
        (
            images("cat/1.jpg dog/1.jpg") | {"old-1.tar": tarred(images("1.jpg"))},
            {},
            2,
            "cat dog",
            "webdataset",
        ),
        (layouts.jsonl(TRAIN, VAL) | {"train/metadata.jsonl": ""}, {}, 3, "cat dog", "train/ have no labels"),
        (
            images("a/1.png b/1.png c/1.png") | layouts.parquet(TRAIN, VAL),
            {},
            6,
            "cat dog",
            "not taken for classes",
        ),
        (images("a.jpg") | {"data/train.zip": b"PK"}, {}, 1, "", "Nothing was read from data/train.zip"),
        (images("a/1.jpg b/2.jpg") | {"meta/test.txt": "a/1"}, {}, 2, "a b", "whatever splits meta/test.txt"),
        ({"0.tar": tarred(layouts.shard_members(TRAIN)), "0.parquet": b""}, {}, 6, "cat dog", None),
        (dict.fromkeys(["mask/1.png", "original/1.png"], NOISE), {}, 2, "mask original", None),
        (images("docs/a.png") | layouts.parquet(TRAIN, VAL), {}, 6, "cat dog", None),
    ],
)
def test_a_doubtful_reading_is_pointed_out(tmp_path, files, given, count, classes, note):
    findings = inspected(write(tmp_path, files), **given)
    assert (findings["images"], list(findings["classes"])) == (count, classes.split())
    assert note in " ".join(findings["notes"]) if note else findings["notes"] == []


def test_label_files_overrule_folders_only_where_they_say_something_else(tmp_path):
    for name, folder_of in (
        ("agree", lambda pet: pet.name),
        ("differ", lambda pet: "ab"[int(pet.id[1:]) % 2]),
    ):
        files = {f"{folder_of(pet)}/{pet.id}.jpg": pet.file() for pet in TRAIN}
        write(
            tmp_path / name, files | {f"{folder_of(pet)}/{pet.id}.xml": layouts.voc_xml(pet) for pet in TRAIN}
        )
    agree, differ = inspected(tmp_path / "agree"), inspected(tmp_path / "differ")
    assert (agree["kind"], differ["kind"]) == ("imagefolder", "voc")
    assert "`kind: voc`" in agree["notes"][0] and "`kind: imagefolder`" in differ["notes"][0]
    assert inspected(tmp_path / "agree", kind="voc")["boxes"] == 6


@pytest.mark.parametrize("layout", [layouts.jsonl, layouts.resized_coco, layouts.yolo])
def test_a_split_without_labels_is_read_as_images(tmp_path, layout):
    folder = "images/test" if layout is layouts.yolo else "test"
    findings = inspected(write(tmp_path, layout(TRAIN, VAL) | images(f"{folder}/a.jpg")), split="test")
    assert (findings["images"], findings["classes"]) == (1, {})


def cells(content):
    return [{"bytes": content, "path": "1.jpg"}]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (images("train/1.jpg train_masks/1_mask.gif"), "segmentation masks.*kind: unlabelled"),
        (images("flu/images/1.png flu/masks/1.png well/images/1.png well/masks/1.png"), "segmentation masks"),
        (images("1.jpg 1_mask.png"), "segmentation masks"),
        ({"frames/f1.png": NOISE, "labels/f1_P.png": MASK}, "segmentation masks"),
        ({"set/photos/a/1.png": NOISE, "SegmentationMaps/a/1.png": MASK}, "segmentation masks"),
        (images("1.jpg 2.png") | {"train.csv": "image,mask\n1.jpg,2.png"}, "such as masks"),
        (
            {"0.parquet": parquet_file({"image": cells(JPEG), "mask": cells(MASK)})},
            "with masks.*image_column",
        ),
        ({"0.tar": tarred({"1.jpg": JPEG, "1.mask.png": MASK})}, "with masks.*image_column"),
        ({"0.parquet": parquet_file({"path": ["1.jpg"], "label": [0]})}, "only paths"),
        ({"0.parquet": parquet_file({"image": cells(JPEG)})[:-9]}, "0.parquet: it is damaged"),
        ({"0.parquet": parquet_file({"image": cells(JPEG), "label": [2]}, ["a"])}, "label 2 is none of its"),
        *[({name: POINTER}, "Git LFS.*git lfs pull") for name in ("cat/1.jpg", "0.parquet", "0.tar")],
        *[(images("1.jpg") | {name: POINTER}, "Git LFS") for name in ("a.json", "a.csv", "1.xml", "1.txt")],
        (images("1.jpg") | {"1.xml": "<annotation>\n<object>\n</annotation>"}, "1.xml cannot.*line 3"),
        (images("1.jpg") | {"a.json": '{"images": [\n{"file_name": }]}'}, "a.json is damaged.*line 2"),
        ({"train.zip": b"PK", "test.zip": b"PK"}, "test.zip and train.zip. Give one archive as the path"),
        ({"v1.tar": tarred(images("cat/1.jpg dog/1.jpg"))}, "v1.tar is an archive.*Give it as the path"),
        ({"train.tfrecord-00000-of-00001": b"0"}, "TFRecord"),
        ({"all.7z": b"0"}, "Unpack it first"),
    ],
)
def test_what_cannot_be_read_is_refused_by_its_name(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        inspected(write(tmp_path, files))


def test_parquet_whose_images_have_only_paths_is_refused(tmp_path):
    kind = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})
    write(tmp_path, {"a.parquet": parquet_file({"image": pyarrow.array(cells(None), kind)})})
    with pytest.raises(UserError, match="only paths"):
        inspected(tmp_path / "a.parquet")


@pytest.mark.parametrize(
    ("columns", "classes", "given", "expected", "skipped"),
    [
        ({"img": [JPEG] * 3, "Class": ["b", "a", None]}, None, {}, {"a": 1, "b": 1}, ["a.parquet, row 3"]),
        ({"image": cells(JPEG) * 2, "label": [-1, -1]}, ["a"], {}, {}, []),
        (
            {"image": cells(JPEG) + cells(b"?"), "label": [1, 0]},
            ["a", "b"],
            {},
            {"a": 0, "b": 1},
            ["a.parquet, row 2"],
        ),
        ({"image": cells(JPEG), "age": [10], "label": [2]}, None, {"label_column": "age"}, {"10": 1}, []),
        ({"image": cells(JPEG), "mask": cells(MASK)}, None, {"image_column": "image"}, {}, []),
    ],
)
def test_a_single_parquet_file(tmp_path, columns, classes, given, expected, skipped):
    write(tmp_path, {"a.parquet": parquet_file(columns, classes), "other.parquet": b""})
    findings = inspected(tmp_path / "a.parquet", **given)
    assert (findings["classes"], [one["path"] for one in findings["skipped"]]) == (expected, skipped)


@pytest.mark.parametrize(
    ("names", "split"),
    [
        ("default/partial-train/0000 default/partial-test/0000", None),
        ("train-00000-of-00001 train_noisy-00000-of-00001", None),
        ("sketch-00000-of-00001 clipart-00000-of-00001", "sketch"),
        ("a/train-00000-of-00001 b/train-00000-of-00001", "a/train"),
    ],
)
def test_parquets_splits_are_kept_apart(tmp_path, names, split):
    files = {
        f"{name}.parquet": parquet_file({"image": cells(JPEG) * count})
        for count, name in enumerate(names.split(), 1)
    }
    assert inspected(write(tmp_path, files), split=split)["images"] == 1


@pytest.mark.parametrize("name", ["shard-000.tar", "set/shard-000.tar", "set/shard-000.tar.gz"])
def test_a_shard_alone_or_compressed(tmp_path, name):
    members = {"a/1.jpg": JPEG, "a/1.cls": "10\n", "a/2.png": MASK, "a/2.cls": "9", "a/3.jpg": JPEG}
    write(tmp_path, {name: tarred(members, "gz" * name.endswith("gz"))})
    findings = inspected(tmp_path / name.partition("/")[0])
    assert (findings["kind"], list(findings["classes"].items())) == ("webdataset", [("9", 1), ("10", 1)])
    assert [one["reason"] for one in findings["skipped"]] == ["it has no label"]


@pytest.fixture
def bytes_read(monkeypatch):
    """Count what is read from each file on a disk."""
    counts, real_read = {}, DiskTree.read

    def counting_read(tree, name, *part):
        counts[name] = counts.get(name, 0) + len(content := real_read(tree, name, *part))
        return content

    monkeypatch.setattr(DiskTree, "read", counting_read)
    return counts


@pytest.mark.parametrize("layout", [layouts.voc, layouts.yolo])
def test_a_limit_reads_only_some_label_files(tmp_path, layout, bytes_read):
    assert inspected(written(tmp_path, layout(pets(300), VAL)), limit=4)["images"] == 4
    assert sum(name.endswith((".xml", ".txt")) for name in bytes_read) < 60


def test_a_limit_reads_few_row_groups_even_if_they_are_sorted_by_class(tmp_path, bytes_read):
    rows = sorted(pets(600), key=lambda pet: pet.name)
    content = parquet_file(
        {"image": [pet.file() + os.urandom(5000) for pet in rows], "label": [pet.name for pet in rows]},
        None,
        20,
    )
    samples, summary = ingested(
        write(tmp_path / "set", {"a.parquet": content}), tmp_path / "samples", limit=30
    )
    check_pixels(samples, summary.classes)
    assert summary.images_by_class == [20, 10]
    assert bytes_read["a.parquet"] < len(content) / 2


def test_a_limit_streams_only_some_compressed_shards(tmp_path, bytes_read):
    files = {f"{number:03}.tar.gz": tarred(layouts.shard_members(TRAIN), "gz") for number in range(10)}
    assert len(ingested(write(tmp_path / "set", files), tmp_path / "samples", limit=5)[0]) == 5
    assert len(bytes_read) == 2


@pytest.mark.parametrize("layout", [layouts.voc, layouts.yolo, layouts.parquet])
def test_counts_are_estimates_if_time_runs_out(tmp_path, layout, monkeypatch):
    monkeypatch.setattr(inspection, "LISTING_S", -1)
    findings = inspected(written(tmp_path, layout(pets(300), VAL)))
    assert (findings["estimated"], findings["images"]) == (True, 300)
    assert "about 300" in describe(findings) and "estimates" in describe(findings)
    assert json.loads(json.dumps(findings)) == findings
