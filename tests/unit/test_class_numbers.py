"""Classes keep the names and numbers that the data gives them, and measured samples count from 0."""

import json
from collections import Counter

import layouts
import pytest
from layouts import coco_json, ingested, parquet_file, pets, tarred, write, written

from loaderbench.datasets import cifar10
from loaderbench.datasets.inspection import describe, find, inspect_path

JPEG = pets(1)[0].file()


def as_shards(labels):
    return {
        f"{row:03}.tar.gz": tarred({f"{row}.jpg": JPEG, f"{row}.cls": str(label)}, "gz")
        for row, label in enumerate(labels)
    }


def as_parquet(labels):
    return {"a.parquet": parquet_file({"image": [JPEG] * len(labels), "label": labels})}


def as_table(labels):
    rows = "".join(f"i{row}.jpg,{label}\n" for row, label in enumerate(labels))
    return {f"i{row}.jpg": JPEG for row in range(len(labels))} | {"labels.csv": f"image,label\n{rows}"}


def as_coco(ids, names=("cat", "dog"), **of_first_box):
    content = coco_json(own := pets(3))
    content["categories"] = [{"id": id, "name": name} for id, name in zip(ids, names, strict=True)]
    for box in content["annotations"]:
        box["category_id"] = ids[box["category_id"] - 2]
    if of_first_box:
        content["annotations"].insert(0, content["annotations"][0] | of_first_box)
    return {f"{pet.id}.jpg": pet.file() for pet in own} | {"a.json": json.dumps(content)}


def listed(path, **given):
    return find({"path": str(path), **given}).listing


@pytest.mark.parametrize("layout", [as_shards, as_parquet, as_table])
def test_integer_labels_keep_their_numbers(tmp_path, layout):
    path = write(tmp_path / "set", layout([10, 3, 7, 3, 20, 11]))
    findings = inspect_path({"path": str(path)})
    assert findings["class_numbers"] == {"3": 3, "7": 7, "10": 10, "11": 11, "20": 20}
    assert "2  3 (number 3)" in describe(findings)
    assert sorted(sample.target for sample in ingested(path, tmp_path / "samples")[0]) == [0, 0, 1, 2, 3, 4]
    some = listed(path, limit=1)
    assert some.numbers == list(map(int, some.classes))


@pytest.mark.parametrize(
    ("files", "numbers"),
    [
        (as_table(["b", "1"]), None),
        ({"3/a.jpg": JPEG, "7/a.jpg": JPEG}, None),
        ({"a.jpg": JPEG}, None),
        (layouts.voc(pets(3), []), None),
        (layouts.yolo(pets(2), []), [0, 1]),
        ({"a.parquet": parquet_file({"image": [JPEG], "label": [2]}, ["9", "5", "7"])}, [0, 1, 2]),
        ({"a.parquet": parquet_file({"image": [JPEG], "label": [-1]}, ["a"])}, None),
        (as_coco([18, 90]), [18, 90]),
        (as_coco(["c", "d"]), None),
    ],
)
def test_only_the_data_gives_numbers(tmp_path, files, numbers):
    assert listed(write(tmp_path, files)).numbers == numbers


def test_cifar_has_its_own_numbers(tmp_path):
    cifar10.write_standin(tmp_path, "test", 3, 0)
    assert listed(tmp_path).numbers == list(range(10))


def test_names_are_numbered_from_0_and_the_text_does_not_say_so(tmp_path):
    findings = inspect_path({"path": str(written(tmp_path, layouts.csv(pets(3), [])))})
    assert findings["class_numbers"] == {"cat": 0, "dog": 1}
    assert "number" not in describe(findings)


def test_a_name_of_two_categories_has_the_number_that_is_used(tmp_path):
    path = write(tmp_path, as_coco([9, 1, 2], ["cat", "cat", "dog"]))
    assert inspect_path({"path": str(path)})["class_numbers"] == {"cat": 1, "dog": 2}


@pytest.mark.parametrize(
    ("flag", "is_crowd"), [(1, True), (True, True), ("1", True), ("0", False), (0, False)]
)
def test_crowd_boxes_are_measured_but_can_be_left_out(tmp_path, flag, is_crowd):
    path = write(tmp_path / "set", as_coco([1, 2], bbox=[0, 0, 5, 5], category_id=2, iscrowd=flag))
    target, _ = listed(path).entries[0].target.without_crowds().fitted((layouts.WIDTH, layouts.HEIGHT))
    assert target["boxes"] == [[0, 0, 5, 5], list(pets(1)[0].box)][is_crowd:]
    assert target["labels"] == [1, 0][is_crowd:]
    assert sum(len(sample.target["labels"]) for sample in ingested(path, tmp_path / "samples")[0]) == 4


def as_folders(labels):
    return {f"{label}/{row}.jpg": JPEG for row, label in enumerate(labels)}


def as_voc(labels):
    own = [pet._replace(name=label) for pet, label in zip(pets(len(labels)), labels, strict=True)]
    return {f"{pet.id}.jpg": JPEG for pet in own} | {f"{pet.id}.xml": layouts.voc_xml(pet) for pet in own}


def as_flags(labels):
    rows = (
        {"image": f"i{row}.jpg"} | {one: int(one == own) for one in labels} for row, own in enumerate(labels)
    )
    return {f"i{row}.jpg": JPEG for row in range(len(labels))} | {"a.jsonl": "\n".join(map(json.dumps, rows))}


@pytest.mark.parametrize("layout", [as_shards, as_parquet, as_table, as_folders, as_voc, as_flags])
@pytest.mark.parametrize(
    ("labels", "slip"),
    [("A B a b a", None), ("cat Cat cat dog", "'Cat' and 'cat'"), ("M M M M M M m F", "'M' and 'm'")],
)
def test_names_that_differ_only_in_case_stay_apart(tmp_path, layout, labels, slip):
    findings = inspect_path({"path": str(write(tmp_path, layout(labels.split())))})
    assert findings["classes"] == Counter(labels.split())
    notes = [note for note in findings["notes"] if "case" in note]
    assert [all(name in note for name in slip.split()) for note in notes] == [True] * bool(slip)


def test_other_names_keep_their_order_whatever_their_case(tmp_path):
    assert listed(write(tmp_path, as_table(["b", "C", "a"]))).classes == ["a", "b", "C"]


@pytest.mark.parametrize(("one", "other"), [("A/1", "a/1"), ("A", "a")])
@pytest.mark.parametrize("kind", ["table", "coco", "voc", "yolo"])
def test_files_that_differ_only_in_case_keep_their_own_labels(tmp_path, kind, one, other):
    cat, _, dog = pets(3)
    own = [cat._replace(id=one), dog._replace(id=other)]
    labels = {
        "table": {"a.csv": "image,label\n" + "".join(f"{pet.id}.jpg,{pet.name}\n" for pet in own)},
        "coco": {"a.json": json.dumps(coco_json(own))},
        "voc": {f"Annotations/{pet.id}.xml": layouts.voc_xml(pet) for pet in own},
        "yolo": {f"Labels/{pet.id}.txt": layouts.yolo_line(pet) for pet in own} | {"a.names": "cat\ndog"},
    }
    path = write(tmp_path / "set", {f"Images/{pet.id}.jpg": pet.file() for pet in own} | labels[kind])
    samples, summary = ingested(path, tmp_path / "both", kind=kind)
    assert summary.images_by_class == [1, 1]
    layouts.check_pixels(samples, summary.classes)
    (path / f"Images/{one}.jpg").unlink()
    samples, summary = ingested(path, tmp_path / "one", kind=kind)
    assert len(samples) == 1
    layouts.check_pixels(samples, summary.classes)
