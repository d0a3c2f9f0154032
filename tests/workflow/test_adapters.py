"""The four forms of the config's `adapters`."""

import os
import shutil

import pytest
from support import PLUGINS, Folder

from loaderbench.files import read_json
from loaderbench.harness.install.environments import Environment

LIBRARIES = ["mine", "small_buffer", "one_shard", "checkout", "users_python"]


def make_checkout(folder):
    """Copy the installed WebDataset's source into a project with another version number."""
    python = Environment.from_lock("webdataset").ensure()
    [source] = python.parents[1].glob("lib/*/site-packages/webdataset")
    shutil.copytree(source, folder / "webdataset", ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "pyproject.toml").write_text('[project]\nname = "webdataset"\nversion = "1.0.2+checkout"\n')
    os.utime(folder / "pyproject.toml", (1e9, 1e9))  # or each run would leave a new environment in the cache


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Measure each form once. The built-in libraries that they vary are measured in test_contract.py."""
    folder = Folder(tmp_path_factory.mktemp("adapters"))
    make_checkout(folder.path / "checkout")
    shutil.copy(PLUGINS / "one_file.py", folder.path / "my loader.py")
    grid = {"dataset": "cifar10", "batch_size": 16, "workers": 0}
    folder.configure(
        libraries=[*LIBRARIES, "webdataset", "pytorch"],
        datasets={"cifar10": {"limit": 1000}},
        adapters={
            "small_buffer": {"base": "webdataset", "options": {"shuffle_buffer": 20}},
            "one_shard": {"base": "webdataset", "options": {"shard_mb": 256}},
            "checkout": {"base": "webdataset", "requirements": ["./checkout"]},
            "users_python": {"base": "pytorch", "python": str(Environment.from_lock("pytorch").ensure())},
            "mine": {"file": "my loader.py"},
        },
        experiments={
            "forms": [
                grid | {"library": [name for name in LIBRARIES if name != "one_shard"]},
                grid | {"library": "one_shard", "workers": 2},
                grid | {"library": "mine", "storage": "s3"},
            ],
            "only_planned": grid,
        },
        run=["forms"],
    )
    folder.output = folder.run()
    return folder


def row_of(run, library):
    """Return the library's one measured row."""
    [row] = run.rows(library=library, storage="local")
    return row


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_form_is_measured_checked_and_drawn(run, library):
    row = row_of(run, library)
    assert (row["status"], row["checked"], row["samples"]) == ("ok", "full", "1000")
    [bar] = [
        bar for bar in run.table("figures/forms.csv") if bar["library"] == library and bar["status"] == "ok"
    ]
    assert bar["median"] == row["steady_samples_per_s"]


def test_a_checkout_replaces_the_locked_version(run):
    assert [row_of(run, name)["version"] for name in ("small_buffer", "checkout")] == [
        "1.0.2",
        "1.0.2+checkout",
    ]


def test_a_small_shuffle_buffer_shows_its_price(run):
    scores = {name: float(row_of(run, name)["shuffle_score"]) for name in LIBRARIES}
    assert scores["small_buffer"] < 0.2 < 0.8 < scores["users_python"]
    record = read_json(run.results / "records" / f"{row_of(run, 'small_buffer')['record']}.json")
    assert record["settings"]["options"]["shuffle_buffer"] == 20


def test_only_what_changes_the_writing_makes_a_new_copy(run):
    assert {row["libraries"]: (row["format"], row["files"]) for row in run.table("formats.csv")} == {
        "small_buffer": ("tar", "25"),
        "one_shard": ("tar", "2"),
        "checkout": ("tar", "25"),
        "users_python": ("files", "1001"),
        "mine": ("mine", "1"),
    }
    copies = {planned.cell.library: planned.copy_key for planned in run.plan("only_planned").cells}
    assert (copies["small_buffer"], copies["users_python"]) == (copies["webdataset"], copies["pytorch"])


def test_a_plugin_declares_what_it_cannot_do(run):
    [row] = run.rows(library="mine", storage="s3")
    assert (row["status"], row["reason"]) == ("unsupported", "it reads a local file")


def test_a_worker_without_a_shard_is_noticed(run):
    assert "1 of 2 workers stayed idle in (cifar10, one_shard" in run.output


def test_a_changed_plugin_measures_its_own_cells_alone(run):
    before = run.records()
    with (run.path / "my loader.py").open("a") as file:
        file.write("# changed\n")
    run.run("summarise")
    [new] = run.records().keys() - before.keys()
    assert "-mine-" in new
