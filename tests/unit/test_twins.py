"""Data sets whose files are equal in name, size and time share samples only if their content is the same."""

import contextlib
import io
import os
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import layouts
import pytest
from layouts import encoded, tarred, write
from PIL import Image
from released import second_folder_without_plugins

from loaderbench.files import files_in, remove
from loaderbench.jobs.rules import prepare
from loaderbench.plan.data import twins
from loaderbench.samples import StoredSamples
from loaderbench.workloads.images.data import DATA

GRID = {"batch_size": 2, "workers": 0}


def bitmap(red):
    return encoded(Image.new("RGB", (8, 8), (red, 0, 0)), "BMP")


def class_folders(is_other):
    return {f"{name}/{n}.bmp": bitmap(200 * (is_other and n)) for name in ("cat", "dog") for n in (0, 1)}


def label_file(is_other):
    rows = f"image,label\n0.bmp,cat\n1.bmp,dog\n2.bmp,{'dog' if is_other else 'cat'}\n"
    return {"labels.csv": rows, **{f"{n}.bmp": bitmap(0) for n in range(3)}}


def class_names(is_other):
    return {
        name.replace("dog", "pig" if is_other else "dog"): file for name, file in class_folders(0).items()
    }


def cifar10(is_other):
    return {f"data_batch_{n}.bin": bytes([n + is_other]) + bytes(3072) for n in range(1, 6)}


def stored_zip(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, layouts.as_bytes(content))
    return buffer.getvalue()


def write_set(root, layout, packing, is_other):
    files = layout(is_other)
    for path in files_in(write(root, {"set.pack": packing(files)} if packing else files)):
        os.utime(path, (1, 1))
    return str(root / "set.pack" if packing else root)


def ingested(folder, **paths):
    """Plan these data sets, ingest those that have no samples, and return their keys by name."""
    datasets = {name: {"path": path} for name, path in paths.items()}
    grid = GRID | {"dataset": list(paths)}
    plan = folder.configure(libraries=["pytorch"], datasets=datasets, experiments={"mine": grid}).plan()
    with contextlib.chdir(folder.path):
        for name in paths:
            if not plan.samples_folder(name).exists():
                prepare.ingest(plan, Path("log"), plan.sources[name].key)
    return {name: plan.sources[name].key for name in paths}


def stored_content(folder, key):
    samples = folder.path / "data" / "samples" / key
    return list(StoredSamples(samples, "classification")), (samples / "samples.json").read_text()


@pytest.mark.parametrize(
    ("layout", "packing"),
    [
        (class_folders, stored_zip),
        (class_folders, tarred),
        (class_names, tarred),
        (class_folders, None),
        (label_file, None),
        (label_file, tarred),
        (cifar10, None),
    ],
)
@pytest.mark.parametrize("is_in_one_run", [True, False])
def test_twins_get_their_own_samples(folder, layout, packing, is_in_one_run):
    one, other = (write_set(folder.path / str(n), layout, packing, n) for n in (0, 1))
    if not is_in_one_run:
        ingested(folder, one=one)
    keys = ingested(folder, one=one, other=other)
    assert keys["other"].startswith(keys["one"] + twins.TWIN)
    assert stored_content(folder, keys["one"]) != stored_content(folder, keys["other"])
    remove(folder.path / "data")
    assert ingested(folder, other=other, one=one) == keys


@pytest.mark.parametrize("keeps_samples", [True, False])
def test_a_file_that_is_replaced_in_place_counts_and_putting_it_back_finds_the_results(folder, keeps_samples):
    def key_of(is_other):
        if not keeps_samples:
            remove(folder.path / "data")
        return ingested(folder, one=write_set(folder.path / "set", label_file, None, is_other))["one"]

    first, second = key_of(False), key_of(True)
    assert first != second
    assert (key_of(False), key_of(True)) == (first, second)


@pytest.mark.parametrize("lost", ["nothing", "data", "results"])
def test_a_copy_keeps_its_key_and_is_read_once(folder, monkeypatch, lost):
    keys = ingested(folder, one=write_set(folder.path / "here", class_folders, tarred, False))
    remove(folder.path / lost)
    moved = shutil.copytree(folder.path / "here", folder.path / "there") / "set.pack"
    assert ingested(folder, one=str(moved)) == keys
    read_again = lambda *_: pytest.fail("it was read again")  # noqa: E731
    data = replace(DATA, content_of=read_again, content_if_alike=read_again)
    monkeypatch.setattr(twins, "data_part", lambda task: data)
    assert ingested(folder, one=str(moved)) == keys


@pytest.mark.parametrize("order", [["pets", "twins"], ["twins", "pets"]])
def test_of_the_second_releases_twins_only_the_one_that_got_the_wrong_samples_is_measured(tmp_path, order):
    grid = {"dataset": order, "library": "pytorch", "batch_size": 4, "workers": 0}
    folder = second_folder_without_plugins(tmp_path, experiments={"both": grid})
    assert len(list(folder.results.glob("records/twins-*"))) == 1
    for _ in range(2):
        cells = {planned.cell.dataset: planned for planned in folder.plan().cells}
        is_kept = {name: f"{cells[name].records[0]}.json" in folder.records() for name in order}
        assert is_kept == {"pets": True, "twins": False}
