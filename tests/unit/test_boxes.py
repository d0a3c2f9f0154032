"""Boxes lie on their objects, and each one that is dropped or changed is counted by its cause."""

import json
import math
import re

import layouts
import pytest
from layouts import HEIGHT, WIDTH, check_pixels, coco_json, encoded, ingested, pets, voc_xml, write, yolo_line
from PIL import Image

from loaderbench.datasets import inspection
from loaderbench.datasets.inspection import describe, inspect_path
from loaderbench.datasets.readers import matching
from loaderbench.errors import UserError

PETS = pets(3)
FILES = {f"images/{pet.id}.jpg": pet.file() for pet in PETS}


def inspected(root, files, **given):
    return inspect_path({"path": str(write(root, files)), **given})


def read_rightly(root, files, **given):
    samples, summary = ingested(write(root / "set", files), root / "samples", **given)
    assert len(samples) == len(PETS)
    check_pixels(samples, summary.classes)
    return summary


@pytest.mark.parametrize("opened", [3, 0])
def test_each_change_is_counted_whether_or_not_its_image_is_opened(tmp_path, monkeypatch, opened):
    monkeypatch.setattr(inspection, "MOST_OPENED", opened)
    odd = {
        "not_numbers": [{"bbox": [1, 1, value, 5]} for value in (math.nan, math.inf, None, "n/a")],
        "mask_only": [{"segmentation": {"counts": "0", "size": [HEIGHT, WIDTH]}}] * 2,
        "no_box": [{"bbox": []}],
        "negative": [{"bbox": [20, 20, -5, 5]}] * 3,
        "no_area": [{"bbox": [20, 20, 0, 5]}],
        "outside": [{"bbox": [WIDTH, 0, 5, 5]}] * 5,
        "no_image": [{"bbox": [1, 1, 5, 5], "image_id": "other"}],
        "clipped": [{"bbox": [-5, 0, 10, 10]}] * 6,
        "from_polygon": [{"segmentation": [[1, 1, 9, 1, 9, 9]]}] * 7,
    }
    content = coco_json(PETS)
    content["annotations"] += [
        {"image_id": "p000", "category_id": 0} | box for own in odd.values() for box in own
    ]
    findings = inspected(tmp_path / "set", FILES | {"a.json": json.dumps(content)})
    expected = {cause: len(own) for cause, own in odd.items()}
    assert (findings["box_changes"], findings["boxes"]) == (expected, 3 + 6 + 7)
    assert "3  boxes were dropped, since their width or height is negative" in describe(findings)
    assert ingested(tmp_path / "set", tmp_path / "samples")[1].box_changes == expected


def turned(pet, scale):
    """Return a file whose EXIF turns the picture, though its box was drawn on the stored pixels."""
    (exif := Image.Exif())[0x0112] = 6
    return encoded(pet.picture(scale), exif=exif)


@pytest.mark.parametrize("layout", ["coco", "voc"])
@pytest.mark.parametrize(
    ("size", "file_of", "cause"),
    [
        ((WIDTH, HEIGHT), lambda pet: pet.file(scale=3), "scaled"),
        ((WIDTH, HEIGHT), lambda pet: encoded(pet.picture().resize((200, 200))), "scaled"),
        ((HEIGHT, WIDTH), lambda pet: pet.file(), "swapped"),
        ((HEIGHT, WIDTH), lambda pet: pet.file(scale=2), "scaled"),
        ((10, 10), lambda pet: pet.file(), "wrong_size"),
        ((0, 0), lambda pet: pet.file(), None),
        ((WIDTH, HEIGHT), lambda pet: turned(pet, 1), None),
        ((WIDTH, HEIGHT), lambda pet: turned(pet, 2), "scaled"),
    ],
)
def test_sizes_that_differ_from_the_files(tmp_path, layout, size, file_of, cause):
    files = {f"{pet.id}.jpg": file_of(pet) for pet in PETS}
    if layout == "coco":
        files["a.json"] = json.dumps(coco_json(PETS, size))
    else:
        files |= {f"{pet.id}.xml": voc_xml(pet, size) for pet in PETS}
    assert read_rightly(tmp_path, files).box_changes == ({cause: 3} if cause else {})


def decoys(folder, size=(WIDTH, HEIGHT), count=3):
    return {f"{folder}/{pet.id}.png": encoded(Image.new("L", size), "PNG") for pet in PETS[:count]}


@pytest.mark.parametrize(
    ("real", "others", "given"),
    [
        ("rgb", decoys("masks"), {}),
        ("images", decoys("annotations"), {}),
        ("b", decoys("a", size=(48, 32)), {}),
        ("full", decoys("images", size=(48, 32)), {}),
        ("b", decoys("a", count=2), {}),
        ("b", decoys("a"), {"images": "b"}),
    ],
)
def test_a_name_that_fits_several_files(tmp_path, real, others, given):
    files = {f"{real}/{pet.id}.png": pet.file("PNG") for pet in PETS}
    files["annotations/a.json"] = json.dumps(coco_json(PETS, extension="png"))
    read_rightly(tmp_path, files | others, **given)


def in_two_folders(layout, count=3, **changed):
    """Return images that lie in both a/ and b/, and labels that name no folder."""
    own = pets(count)
    labels = {
        "coco": {"a.json": json.dumps(coco_json(own, extension="bmp"))},
        "voc": {f"xml/{pet.id}.xml": voc_xml(pet) for pet in own},
        "table": {"a.csv": "id,label\n" + "".join(f"{pet.id},{pet.name}\n" for pet in own)},
    }
    files = {f"{folder}/{pet.id}.bmp": pet.file("BMP") for folder in "ab" for pet in own}
    return files | labels[layout] | {f"b/{id}.bmp": content for id, content in changed.items()}


OTHER = PETS[0]._replace(name="dog").file("BMP")  # of the same size


@pytest.mark.parametrize("layout", ["coco", "voc", "table"])
def test_a_name_that_fits_equal_files_is_read(tmp_path, layout):
    findings = inspected(tmp_path, in_two_folders(layout))
    assert (findings["kind"], findings["classes"], findings["skipped"]) == (layout, {"cat": 2, "dog": 1}, [])


@pytest.mark.parametrize("content", [OTHER, OTHER + b"0"], ids=["bytes", "size"])
def test_where_they_differ_the_reason_names_the_option(tmp_path, content):
    [skipped] = inspected(tmp_path, in_two_folders("coco", p001=content))["skipped"]
    assert re.match(r"it could be a/p001.bmp or b/p001.bmp, which differ.*--images", skipped["reason"])


def test_one_difference_among_many_files_has_all_compared(tmp_path, monkeypatch):
    monkeypatch.setattr(matching, "COPIES_COMPARED", 2)
    findings = inspected(tmp_path, in_two_folders("coco", 8, p000=OTHER, p001=OTHER))
    assert [one["path"] for one in findings["skipped"]] == ["p000.bmp", "p001.bmp"]


def test_where_most_differ_the_user_names_the_folder(tmp_path):
    with pytest.raises(
        UserError, match=r"a/p000.bmp or b/p000.bmp, which differ. Name the images' folder with"
    ):
        inspected(tmp_path, in_two_folders("coco", p000=OTHER, p001=OTHER))


def test_a_missing_image_is_not_replaced_by_its_mask(tmp_path):
    files = (
        decoys("images", count=2) | decoys("masks") | {"a.json": json.dumps(coco_json(PETS, extension="png"))}
    )
    findings = inspected(tmp_path, files)
    assert (findings["skipped"], findings["box_changes"]) == (
        [{"path": "p002.png", "reason": "it is missing"}],
        {"no_image": 1},
    )


@pytest.mark.parametrize("other", ["train.txt", "train.jpg", "train.zip"])
def test_a_json_is_found_beside_a_file_of_its_stem(tmp_path, other):
    read_rightly(tmp_path, FILES | {"train.json": json.dumps(coco_json(PETS)), other: PETS[0].file()})


def test_lvis_and_keypoints_give_their_boxes(tmp_path):
    content = coco_json(PETS)
    read_rightly(tmp_path / "a", FILES | {"person_keypoints_val2017.json": json.dumps(content)})
    for image in content["images"]:
        image["coco_url"] = f"http://127.0.0.1/images/{image.pop('file_name')}"
    read_rightly(tmp_path / "b", FILES | {"lvis_v1_val.json": json.dumps(content)})


def polygon(pet):
    left, top, right, bottom = (edge / side for edge, side in zip(pet.box, (WIDTH, HEIGHT) * 2, strict=True))
    return f"{pet.label} {left} {top} {right} {top} {right} {bottom}"


@pytest.mark.parametrize(
    ("images", "labels", "line_of", "others"),
    [
        ("obj", "obj", yolo_line, {"obj.names": "cat\r\ndog\r\n\r\n"}),
        ("images", "labels", polygon, {"labels/classes.txt": "\ufeffcat\ndog"}),
        (
            "images",
            "labels",
            lambda pet: f"\ufeff\r\n{yolo_line(pet)[:-1]}\t0.9\r\n",
            {"a.yml": "nc: 2\rnames: [cat, dog]\r"},
        ),
        (
            "images",
            "labels",
            lambda pet: yolo_line(pet)[:-1] + " 0.1 0.1",
            {"a.yaml": "names: [cat, dog]\nkpt_shape: [1, 2]"},
        ),
        (
            "train/images",
            "train/labels",
            yolo_line,
            {"data.yaml": "train: ../train/images\nnames: {1: dog, 0: cat}"},
        ),
        (
            "images",
            "labels",
            yolo_line,
            {"data.yaml": "train: list.txt\nnames: [cat, dog]", "images/other.jpg": PETS[0].file()}
            | {"list.txt": "".join(f"./images/{pet.id}.jpg\n" for pet in PETS)},
        ),
    ],
)
def test_yolo_as_its_tools_write_it(tmp_path, images, labels, line_of, others):
    files = {f"{images}/{pet.id}.jpg": pet.file() for pet in PETS}
    read_rightly(tmp_path, files | {f"{labels}/{pet.id}.txt": line_of(pet) for pet in PETS} | others)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 0.5 0.5 0.1 0.1", "has the class 2, which data.yaml does not have"),
        ("0 0,5 0,5 0,1 0,1", "is not numbers with spaces"),
        ("0 40 30 20 20", "has pixels"),
        ("0 0.5 0.5 0.1", "has 3 numbers"),
    ],
)
def test_a_bad_line_of_yolo_is_named(tmp_path, line, message):
    with pytest.raises(UserError, match=f"labels/train/p001.txt cannot be read: line 2 {message}"):
        inspected(tmp_path, layouts.yolo(PETS, PETS) | {"labels/train/p001.txt": f"\n{line}\n"})


def test_voc_finds_renamed_images_and_names_what_has_no_partner(tmp_path):
    files = {"renamed.jpg": PETS[0].file(), "renamed.xml": voc_xml(PETS[0]), "alone.jpg": PETS[0].file()}
    files |= {"p001.jpg": PETS[1].file(), "other.xml": voc_xml(PETS[1]), "p002.xml": voc_xml(PETS[2])}
    findings = inspected(tmp_path, files)
    assert (findings["images"], findings["box_changes"]) == (2, {"no_image": 1})
    assert findings["skipped"] == [{"path": "p002.xml", "reason": "its image is missing"}]
    assert "alone.jpg" in findings["notes"][0]


def test_voc_keeps_ids_with_spaces_and_frames_of_one_name_apart(tmp_path):
    files = {f"JPEGImages/{pet.id}/frame (1).jpg": pet.file() for pet in PETS}
    files |= {f"Annotations/{pet.id}/frame (1).xml": voc_xml(pet) for pet in PETS}
    summary = read_rightly(tmp_path, files | {"ImageSets/Main/train.txt": "frame (1)\ngone 1\n"}, kind="voc")
    assert summary.skipped == [("gone", "its XML file is missing (listed in ImageSets/Main/train.txt)")]


def test_yolo_takes_the_yaml_that_describes_its_images_or_asks(tmp_path):
    files = layouts.yolo(PETS, PETS) | {"coco.yaml": "train: images/train2017\nnames: [person, bicycle]"}
    read_rightly(tmp_path / "a", files)
    files["other.yaml"] = "train: images/train\nnames: [a, b]"
    with pytest.raises(UserError, match=r"data.yaml and other.yaml describe different YOLO sets"):
        inspected(tmp_path / "b", files)
    read_rightly(tmp_path / "c", files, labels="data.yaml")


def test_darknets_lists_are_splits_and_most_label_files_may_be_empty(tmp_path):
    many = pets(100)
    files = {f"obj/{pet.id}.jpg": pet.file() for pet in many} | {f"obj/{pet.id}.txt": "" for pet in many}
    files |= {"obj/p001.txt": yolo_line(many[1]), "test.txt": "data/obj/p000.jpg"}
    findings = inspected(tmp_path, files | {"train.txt": "data/obj/p001.jpg\ndata/obj/gone.jpg"})
    assert (findings["kind"], findings["images"], findings["boxes"]) == ("yolo", 1, 1)
    assert [one["path"] for one in findings["skipped"]] == ["data/obj/gone.jpg"]
