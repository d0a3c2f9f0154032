"""Listing and reading a disk: links, deep folders, and errors of input and output, which are injected."""

import errno
import io
import os
import subprocess
import threading
from collections import Counter

import layouts
import pytest
from layouts import LAYOUTS, PACKINGS, ingested, pets, write, written

from loaderbench.advise.file_lists import write_lists
from loaderbench.datasets import retries
from loaderbench.datasets.inspection import find, inspect, inspect_path
from loaderbench.errors import FetchError

TRAIN, VAL = pets(6), pets(3, "v")
JPEG = TRAIN[0].file()
FOLDERS = {f"{pet.name}/{pet.id}.jpg": pet.file() for pet in TRAIN}


@pytest.fixture
def spoil(monkeypatch):
    """Return a function that makes a system call fail for the paths that `fails` accepts."""
    monkeypatch.setattr(retries, "PAUSES_S", (0, 0))

    def spoil(call, fails, number=errno.EIO):
        real = getattr(module := io if call == "FileIO" else os, call)

        def spoilt(path, *more, **named):
            if fails(str(path)):
                raise OSError(number, os.strerror(number))
            return real(path, *more, **named)

        monkeypatch.setattr(module, call, spoilt)

    return spoil


@pytest.mark.parametrize(
    ("layout", "packing"),
    [*((layout, None) for layout in LAYOUTS), *((layouts.csv, packing) for packing in PACKINGS)],
)
def test_a_disk_that_fails_at_times_gives_the_same_samples(tmp_path, spoil, layout, packing):
    path, calls = written(tmp_path, layout(TRAIN, VAL), packing), Counter()
    _, expected = ingested(path, tmp_path / "sound")

    def fails(place):
        calls[key := (place, threading.get_ident())] += 1
        return place.startswith(str(path)) and calls[key] % 2

    spoil("FileIO", fails, errno.ESTALE)
    spoil("scandir", fails)
    assert ingested(path, tmp_path / "samples")[1] == expected


@pytest.mark.parametrize(
    ("files", "call", "name"),
    [
        (FOLDERS, "FileIO", "cat/p000.jpg"),
        (FOLDERS, "scandir", "dog/"),
        (FOLDERS, "stat", "cat/p000.jpg"),
        (FOLDERS | {"cat/bare": JPEG}, "FileIO", "cat/bare"),
        (FOLDERS | {"a.csv": "id,label\np000,a\np001,b"}, "FileIO", "a.csv"),
        (layouts.resized_coco(TRAIN, VAL), "FileIO", "train/_annotations.coco.json"),
        (layouts.parquet(TRAIN, VAL), "FileIO", "data/train-00001-of-00002.parquet"),
        (layouts.shards(TRAIN, VAL), "FileIO", "pets-train-000001.tar"),
    ],
)
def test_a_disk_that_keeps_failing_is_an_error(tmp_path, spoil, files, call, name):
    root = write(tmp_path / "set", files)
    spoil(call, lambda path: path.rstrip("/") == str(root / name))
    with pytest.raises(FetchError, match=f"{name} could not be fetched.*Input/output error. Check the disk"):
        ingested(root, tmp_path / "samples")


@pytest.mark.parametrize("name", ["labels/val/v000.txt", "images/val/v000.jpg"])
def test_an_export_never_leaves_out_what_did_not_arrive(tmp_path, spoil, name):
    found = find({"path": str(write(tmp_path / "set", layouts.yolo(TRAIN, VAL)))})
    spoil("FileIO", lambda path: path.endswith(name))
    with pytest.raises(FetchError, match=name):
        write_lists(found, tmp_path / "lists")
    assert not (tmp_path / "lists").exists()


def test_a_file_that_may_not_be_read_is_named_even_without_an_extension(tmp_path, spoil):
    write(tmp_path, FOLDERS | {"cat/bare": JPEG})
    spoil("FileIO", lambda path: path.endswith(("bare", "p000.jpg")), errno.EACCES)
    assert inspect_path({"path": str(tmp_path)})["skipped"] == [
        {"path": path, "reason": "it cannot be read: Permission denied"}
        for path in ("cat/bare", "cat/p000.jpg")
    ]


@pytest.mark.parametrize("packing", ["tar", "zip"])
def test_an_archive_that_shrinks_is_not_read_short(tmp_path, packing):
    found = find({"path": str(path := written(tmp_path, FOLDERS, packing))})
    os.truncate(path, 1000)
    with pytest.raises(FetchError, match="changed while it was read"):
        inspect(found)


def linked(root, links):
    for name, target in links.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).symlink_to(target)
    return root


@pytest.mark.parametrize("layout", LAYOUTS)
def test_links_that_lead_up_add_no_images(tmp_path, layout):
    root = written(tmp_path, layout(TRAIN, VAL))
    expected = inspect_path({"path": str(root)})
    write(tmp_path, {"beside/1.jpg": JPEG})
    for folder in [root, *root.rglob("*/")]:
        linked(folder, {"up": "..", "here": ".", "top": tmp_path})
    assert inspect_path({"path": str(root)}) == expected


@pytest.mark.parametrize("packing", [None, "tar"])
@pytest.mark.parametrize(
    ("links", "note"),
    [
        ({"dog/x.jpg": "../cat/p000.jpg"}, "1, such as cat/p000.jpg and dog/x.jpg"),
        (
            {"cat/x.jpg": "../dog/p002.jpg", "cat/y.jpg": "../dog/p005.jpg"},
            "2, such as cat/x.jpg and dog/p002",
        ),
        ({"cat/x.jpg": "p000.jpg"}, None),
    ],
)
def test_a_file_that_links_put_into_two_classes_is_pointed_out(tmp_path, links, note, packing):
    path = linked(write(tmp_path / "set", FOLDERS), links)
    if packing:
        subprocess.run(["tar", "-C", tmp_path, "-cf", path := tmp_path / "a.tar", "set"], check=True)
    findings = inspect_path({"path": str(path)})
    assert findings["images"] == 6 + len(links)
    assert [note in one.replace("set/", "") for one in findings["notes"]] == [True] * bool(note)


@pytest.mark.parametrize(
    ("links", "count"),
    [
        ({"cat/dogs": "../dog", "dog/cats": "../cat"}, 6),
        ({"kitten": "cat"}, 4),
        ({"cat/x.jpg": "../../far/1.jpg", "dog/far": "../../far"}, 1),
        ({"bird": "../far"}, 0),
    ],
)
def test_so_are_the_files_of_linked_folders(tmp_path, links, count):
    write(tmp_path, {"far/1.jpg": JPEG})
    notes = inspect_path({"path": str(linked(write(tmp_path / "set", FOLDERS), links))})["notes"]
    assert [f"several classes: {count}," in note for note in notes] == [True] * bool(count)


@pytest.mark.parametrize("files", [FOLDERS, layouts.yolo(TRAIN, VAL), layouts.csv(TRAIN, VAL)])
def test_folders_may_be_nested_deeper_than_pythons_stack(tmp_path, files):
    folder = tmp_path
    try:
        for _ in range(1100):
            (folder := folder / "d").mkdir()
        write(folder, files)
        assert inspect_path({"path": str(tmp_path)})["classes"] == {"cat": 4, "dog": 2}
    finally:
        subprocess.run(["rm", "-r", tmp_path / "d"], check=True)  # shutil's would recurse
