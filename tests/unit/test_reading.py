"""Data as people really have it gives what a clean set gives."""

import io
import json
import os
import struct
import unicodedata
import zlib

import numpy as np
import pytest
from PIL import Image
from support import sample_data

from loaderbench.datasets.inspection import find, inspect
from loaderbench.datasets.pictures import UnreadableImage, examine
from loaderbench.datasets.readers.base import ReaderInput
from loaderbench.datasets.readers.imagefolder import ImageFolder
from loaderbench.datasets.sources import locate
from loaderbench.datasets.trees import Tree
from loaderbench.errors import UserError

# Dark on the left and light on the right, so that a turn or a mirror shows.
GREY = Image.fromarray(np.tile(np.linspace(20, 230, 48).astype(np.uint8), (32, 1)))


def encoded(picture, format="JPEG", orientation=None):
    exif = Image.Exif()
    exif.update({0x0112: orientation} if orientation else {})
    picture.save(buffer := io.BytesIO(), format, **({"exif": exif} if orientation else {}))
    return buffer.getvalue()


JPEG = encoded(GREY.convert("RGB"))


def write(root, *names, content=JPEG):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def inspected(path, **settings):
    return inspect(find({"path": str(path), **settings}))


@pytest.mark.parametrize("side", [10_001, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    png = bytearray(encoded(GREY, "PNG"))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(UnreadableImage, match="the limit is 100 million pixels"):
        examine(bytes(png))


def test_an_untidy_folder(tmp_path):
    root, decomposed = tmp_path / "my data", unicodedata.normalize("NFD", "café")
    write(root, "cat/1.JPG", "cat/a b.c.jpeg", "cat/2020/1.jpg", "cat/no extension", "cat/really.txt")
    write(root, "犬 🐕/1.JPG", f"{decomposed}/1.png", os.fsdecode(b"caf\xe9s/\xff.jpg"), "preview.jpg")
    write(root, "cat/._1.JPG", ".git/x/1.jpg", "__MACOSX/cat/1.jpg", "cat/@eaDir/1.jpg", "cat/Thumbs.db")
    write(root, "README.md", "cat/notes.txt", "docs/LICENSE", "cat/text.jpg", content=b"words")
    write(root, "cat/cut.jpg", content=JPEG[:-200])
    write(tmp_path, "elsewhere/1.jpg")
    links = {"010": tmp_path / "elsewhere", "cat/link.jpg": "1.JPG", "cat/up": "..", "cat/gone.jpg": "no"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    before = sorted(os.walk(root))
    findings = inspected(root)
    assert findings["classes"] == {"010": 1, "café": 1, "caf\\udce9s": 1, "cat": 6, "犬 🐕": 1}
    assert {file["path"]: file["reason"][:13] for file in findings["skipped"]} == {
        **{"cat/cut.jpg": "it is damaged", "cat/gone.jpg": "it is missing"},
        **{"cat/text.jpg": "it is not a J", "preview.jpg": "it is in no c"},
    }
    assert (findings["kind"], findings["split"], findings["images"]) == ("imagefolder", None, 10)
    assert sorted(os.walk(root)) == before


@pytest.mark.parametrize(
    ("folders", "wanted", "split", "classes"),
    [
        ("train/a train/b val/a test", None, "train", "a b"),
        ("Training/a valid/b", "val", "valid", "b"),
        ("test/a test/b", None, "test", "a b"),
        ("archive/seg_train/a archive/seg_test/b", None, "archive/seg_train", "a"),
        ("archive/a archive/b", None, "archive", "a b"),
        ("bus train truck", None, None, "bus train truck"),
        ("train/n01/images train/n02/images", None, "train", "n01 n02"),
        ("fold1/a fold2/b", "fold2", "fold2", "b"),
        ("fold1/a fold2/a", "fold2", "fold2", "a"),
        ("a/2020 b/2020", ".", None, "a b"),
        ("a/x a/y b/z", None, None, "a b"),
        ("mask no_mask", None, None, "mask no_mask"),
        ("docs photos", None, None, "docs photos"),
        ("Train/train/a Train/train/b Test/test/a", None, "Train/train", "a b"),
        ("train/images/a train/images/b val/images/a", None, "train/images", "a b"),
        ("data/train/a data/train/b data/val/a assets", "val", "data/val", "a"),
        ("data/a data/b docs/figures notebooks", None, "data", "a b"),
        ("pets/train/a pets/train/b pets/val/a my_plots", None, "pets/train", "a b"),
        ("train/a train/b val/a docs", None, "train", "a b"),
        ("one/train/a one/val/a two/train/b two/val/c", "two", "two/train", "b"),
        ("one/train/a one/val/a two/train/b two/val/c", "two/val", "two/val", "c"),
        ("data/a data/b docs tests/fixtures venv/lib", None, "data", "a b"),
        ("flowers/a flowers/b img", None, "flowers", "a b"),
        ("abc_train/abc_train/a abc_train/abc_train/b abc_test/abc_test", None, "abc_train/abc_train", "a b"),
        ("abc_train/abc_train/a abc_test/abc_test", "test", "abc_test/abc_test", ""),
        ("cars_train cars_test", "cars_test", "cars_test", ""),
        ("train_station test_tube", None, None, "test_tube train_station"),
        ("no yes copy/no copy/yes", None, "copy", "no yes"),
        ("static static/old dynamic/left dynamic/right", None, None, "dynamic static"),
        ("aerial ground photo", None, None, "aerial ground photo"),
        ("docs a/x a/y", ".", None, "a docs"),
        (".", None, None, ""),
        ("download", None, None, ""),
        ("train test", None, "train", ""),
        ("train/a train/b test", "test", "test", ""),
        ("train/a train/b test/test", "test", "test/test", ""),
        ("train/a train/b test/images", "test", "test/images", ""),
        ("train/a train/b unlabeled", "unlabeled", "unlabeled", ""),
    ],
)
def test_the_split_and_the_classes_are_found(tmp_path, folders, wanted, split, classes):
    write(tmp_path, *(f"{folder}/1.jpg" for folder in folders.split()))
    findings = inspected(tmp_path, split=wanted)
    assert (findings["split"], list(findings["classes"])) == (split, classes.split())


@pytest.mark.parametrize(
    ("folders", "wanted", "message"),
    [
        ("", None, "there are no images"),
        ("fold1/a fold2/a", None, "fold1 and fold2 could be splits or classes"),
        ("images masks", None, "segmentation masks, such as images/1.jpg with masks/1.jpg"),
        ("val/a test/a", None, "ambiguous: it has the splits test, val"),
        ("train/a cat", None, "train/ looks like a split, and cat/ like a class"),
        ("train/a val/a", "tain", "Did you mean 'train'?"),
        ("cat dog", "train", "has no splits"),
    ],
)
def test_an_unclear_layout_is_explained(tmp_path, folders, wanted, message):
    write(tmp_path, *(f"{folder}/1.jpg" for folder in folders.split()))
    with pytest.raises(UserError, match=message):
        inspected(tmp_path, split=wanted)


def test_a_limit_samples_the_listing_before_any_image_is_opened():
    class Names(Tree):
        root, size, stamp, read = "many", None, None, None

        def _list(self):
            return (f"{number % 100}/{number}.jpg" for number in range(100_000))

    reader = ImageFolder(ReaderInput(Names()))
    sample = reader.read(reader.find_split(None)).sample(200, seed=0)
    assert sorted(entry.target for entry in sample) == sorted([*range(100)] * 2)


def test_only_a_sampled_file_is_part_of_the_fingerprint(tmp_path):
    write(tmp_path, *(f"cat/{number}.jpg" for number in range(4)))
    found = find({"path": str(tmp_path), "limit": 1})
    [sampled], key = found.listing.sample(1, seed=0), locate(found.settings).key
    for entry in sorted(found.listing.entries, key=lambda entry: entry == sampled):
        os.utime(tmp_path / entry.source, (0, 0))
        assert (locate(found.settings).key == key) == (entry != sampled)


def coco(names, ids=(1, 2), **changes):
    boxes = [[1, 2, 10, 10], [40, 20, 99, 99], [5, 5, 0, 0], [], [100, 100, 5, 5]]
    annotations = [{"image_id": ids[0], "category_id": 0, "bbox": box, "iscrowd": 1} for box in boxes]
    annotations.append({"image_id": str(ids[0]), "category_id": "7", "segmentation": [[1, 1, 9, 1, 9, 9]]})
    images = [{"id": id, "file_name": name} for id, name in zip(ids, names, strict=True)]
    categories = [{"id": 7, "name": "dog"}, {"id": 0, "name": 3}]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories} | changes)


@pytest.mark.parametrize(
    ("file", "folder", "written", "ids", "encoding"),
    [
        ("train/_annotations.coco.json", "train/", "", (0, 1), "utf-8"),
        ("annotations/instances_default.json", "images/default/", "", (10**20, -1), "utf-8-sig"),
        ("annotations/instances_Train.json", "images/Train/", "", ("a", "b"), "utf-16"),
        ("result.json", "images/", "..\\..\\media\\upload\\5\\", (1, 2.0), "utf-8"),
        ("labels/dataset.json", "JPEGImages/", "C:\\Users\\me\\JPEGImages\\", (1, 2), "utf-8"),
    ],
)
def test_each_tools_coco_export(tmp_path, file, folder, written, ids, encoding):
    write(tmp_path, f"{folder}é 1.jpg", f"{folder}2.JPG")
    write(tmp_path, "package.json", f"{folder}2.json", content=b'{"shapes": []}')
    write(tmp_path, file, content=coco([f"{written}é 1.jpg", f"{written}2.jpg"], ids).encode(encoding))
    findings = inspected(tmp_path)
    assert (findings["kind"], findings["images"], findings["skipped"]) == ("coco", 2, [])
    assert (findings["boxes"], findings["classes"]) == (3, {"3": 2, "dog": 1})


def test_a_missing_image_is_named_and_takes_no_others_place(tmp_path):
    write(tmp_path, "a/1.jpg", "a/2.jpg")
    write(tmp_path, "b/2.jpg", content=JPEG + b"0")
    write(tmp_path, "set.json", content=coco(["a/1.jpg", "b/1.jpg", "2.jpg"], (1, 2, 3)).encode())
    assert inspected(tmp_path)["skipped"] == [
        {
            "path": "2.jpg",
            "reason": "it could be a/2.jpg or b/2.jpg, which differ. "
            "Name the images' folder with `images` or --images",
        },
        {"path": "b/1.jpg", "reason": "it is missing"},
    ]


def test_a_split_does_not_borrow_anothers_images(tmp_path):
    write(tmp_path, "train/1.jpg", "valid/1.jpg", "valid/2.jpg")
    write(tmp_path, "train/_annotations.coco.json", "valid/a.json", content=coco(["1.jpg", "2.jpg"]).encode())
    assert [inspected(tmp_path, split=split)["images"] for split in (None, "val")] == [1, 2]


@pytest.mark.parametrize(
    ("export", "split", "images", "boxes", "some_classes"),
    [
        ("coco-roboflow-chess", None, 6, 92, {"pieces": 0, "bishop": 0}),
        ("coco-roboflow-chess", "valid", 2, 13, {}),
        ("coco-roboflow-chess", "test", 2, 14, {}),
        ("coco-labelstudio-drawings", None, 14, 118, {"PartDrawing": 92, "Table": 17, "Note": 9}),
        ("coco-labelme2coco-fruits-nuts", None, 18, 165, {"date": 71, "hazelnut": 53, "fig": 41}),
        ("folder-indonesian-food", None, 33, 0, {"kue-lapis": 11, "lumpia": 11, "roti-kukus-mekar": 11}),
        ("folder-indonesian-food", "test", 9, 0, {"lumpia": 3}),
        ("folder-animals", None, 41, 0, {"cat": 11, "cow": 12, "dog": 7, "lamb": 2, "zebra": 9}),
    ],
)
def test_real_exports(export, split, images, boxes, some_classes):
    findings = inspected(sample_data("exports") / export, split=split)
    assert (findings["images"], findings["boxes"], findings["skipped"]) == (images, boxes, [])
    assert some_classes.items() <= findings["classes"].items()
