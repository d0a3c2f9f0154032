"""Editing a file that a plugin, a transform or an editable install brings in measures its cells again."""

import shutil
import subprocess

import pytest
from support import PLUGINS, Folder

from loaderbench.files import read_json
from loaderbench.harness.install.environments import Environment

# The plugin's writer imports one file, and only the transform's workers import another.
FILES = {
    "labels.py": "def relabel(sample):\n    raise ValueError('not written yet')\n",
    "scale.py": "SCALE = 255\n",
    "unused.py": "",
    "augment.py": (
        "import numpy\n\ndef augment(image):\n    from scale import SCALE\n"
        "    return numpy.float32(image).transpose(2, 0, 1) / SCALE\n"
    ),
}
IMPORT_LABELS = """
import sys
sys.path.append(str(Path(__file__).resolve().parent))
from labels import relabel
"""


def make_editable_install(path):
    """Make an interpreter that finds WebDataset through a .pth file, as `pip install -e` does."""
    python = Environment.from_lock("webdataset").ensure()
    [packages] = python.parents[1].glob("lib/*/site-packages")
    shutil.copytree(packages / "webdataset", path / "checkout" / "webdataset")
    subprocess.run([python, "-m", "venv", "--without-pip", path / "venv"], check=True)
    [empty] = path.glob("venv/lib/*/site-packages")
    (empty / "editable.pth").write_text(f"{path / 'checkout'}\n{packages}\n")


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("edited"))
    for name, text in FILES.items():
        (folder.path / name).write_text(text)
    plugin = (PLUGINS / "one_file.py").read_text().replace("list(samples)", "list(map(relabel, samples))")
    (folder.path / "mine.py").write_text(plugin + IMPORT_LABELS)
    make_editable_install(folder.path)
    noise, grid = {"kind": "random", "count": 16}, {"batch_size": 4, "workers": 0}
    folder.configure(
        libraries=["pytorch", "mine", "editable"],
        adapters={
            "mine": {"file": "mine.py"},
            "editable": {"base": "webdataset", "python": "venv/bin/python"},
        },
        datasets={"noise": noise, "augmented": noise | {"transform": "augment.py:augment"}},
        experiments={
            "mine": [
                grid | {"dataset": "noise", "library": ["mine", "editable"]},
                grid | {"dataset": "augmented", "library": "pytorch", "workers": 1},
            ]
        },
    )
    folder.run("summarise")
    assert {row["library"]: row["status"] for row in folder.table()} == {
        "mine": "failed",
        "editable": "ok",
        "pytorch": "ok",
    }
    return folder


@pytest.mark.parametrize(
    ("edited", "libraries", "new_copies"),
    [
        ("unused.py", [], 0),
        ("scale.py", ["pytorch"], 0),
        ("labels.py", ["mine"], 0),  # its conversion failed, so there is no copy to replace
        ("checkout/webdataset/compat.py", ["editable"], 1),
    ],
)
def test_an_edit_concerns_only_the_cells_that_imported_the_file(measured, edited, libraries, new_copies):
    file, before = measured.path / edited, measured.plan()
    content = file.read_bytes()
    try:
        file.write_bytes(content + b"\nEDITED = True\n")
        after = measured.plan()
    finally:
        file.write_bytes(content)
    assert [
        after.by_record[key][0].cell.library for key in after.by_record.keys() - before.by_record
    ] == libraries
    assert (
        len({cell.copy_key for cell in after.cells} - {cell.copy_key for cell in before.cells}) == new_copies
    )
    assert after.changed == [edited] * bool(libraries)
    assert measured.planned_records() == set(before.by_record)


def test_a_record_says_what_it_was_made_by(measured):
    [row] = measured.rows(library="pytorch")
    record = read_json(measured.results / "records" / f"{row['record']}.json")
    assert (list(record["dependencies"]["files"]), record["dependencies"]["origins"]) == (
        ["scale.py"],
        ["augment.py"],
    )
    assert record["identity"]["environment"] == Environment.from_lock("pytorch").key
    assert record["identity"]["edited"] == []


def test_a_corrected_writer_is_run_again_without_being_asked(measured):
    before = measured.records()
    (measured.path / "labels.py").write_text("def relabel(sample):\n    return sample\n")
    assert "1 to measure" in measured.run("summarise")
    assert [row["status"] for row in measured.table()] == ["ok"] * 3
    assert before.items() < measured.records().items()

    # The copy now exists, and holds what the writer did before the next edit.
    [written] = (planned.copy_key for planned in measured.plan().cells if planned.cell.library == "mine")
    (measured.path / "labels.py").write_text("def relabel(sample):\n    return sample or None\n")
    assert written not in [planned.copy_key for planned in measured.plan().cells]
