"""`advise` lists the data once, and its sample is the one that an ordinary run of a round would draw."""

import math
import os
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from advised import question_for
from layouts import LAYOUTS, class_folders, encoded, pets, resized_coco, written
from PIL import Image

from loaderbench.advise import rounds
from loaderbench.advise.choice import Setup
from loaderbench.advise.export import write_export
from loaderbench.advise.sample import DataSample
from loaderbench.datasets.archives import tars
from loaderbench.datasets.disk_tree import DiskTree
from loaderbench.datasets.ingest import ingest, read_summary
from loaderbench.datasets.inspection import with_kind
from loaderbench.datasets.sources import locate
from loaderbench.errors import UserError
from loaderbench.harness.install.environments import Environment
from loaderbench.jobs.run_lock import claiming_folder
from loaderbench.plan import layout
from loaderbench.workloads.images.advice.prices import Prices
from loaderbench.workloads.images.advice.sizing import Sizing


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    """Change to a folder in which a round's workflow does nothing, and return what the rounds install."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "loaderbench.jobs.rounds.workflow_command", lambda _: [sys.executable, "-S", "-c", ""]
    )
    names = []
    monkeypatch.setattr(Environment, "ensure", lambda environment: names.append(environment.lock))
    monkeypatch.setattr("loaderbench.jobs.rounds.addon_folders", lambda addons, _: names.extend(addons))
    return names


def counting(monkeypatch, kind):
    """Return a list that gains an item whenever a tree of this kind lists its files."""
    calls, original = [], kind._list
    monkeypatch.setattr(kind, "_list", lambda tree: calls.append(tree.root) or original(tree))
    return calls


@pytest.mark.parametrize(
    ("writer", "packing"),
    [*((writer, None) for writer in LAYOUTS), (class_folders, "tar.gz")],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_one_listing_gives_the_keys_and_samples_of_an_ordinary_run(tmp_path, monkeypatch, writer, packing):
    path = written(tmp_path, writer(pets(24), pets(2, "v")), packing)
    listings = counting(monkeypatch, tars.StreamedTar if packing else DiskTree)
    question = question_for(path)
    sample = DataSample(question, replace(Sizing.for_question(question), samples=3, store_size=32))
    for name in sample.datasets:
        sample.ingest(name)
    assert write_export(question, Setup("pytorch", 1), tmp_path / "out").about.counts["train"] >= 24
    assert len(listings) == 1

    for name, entry in sample.datasets.items():
        ordinary = locate(settings := with_kind(entry, entry["kind"]))
        assert sample.source(name).key == ordinary.key
        stored = read_summary(layout.marker(layout.SAMPLES, ordinary.key).parent)
        assert stored.content == ingest(settings, ordinary, tmp_path / name).content


def begun():
    """Begin an advice on `pets`, and return whether it carries on with the rounds of an earlier one."""
    advice = rounds.Rounds(question_for("pets"))
    carries_on = advice.config_of("dataloader").exists()
    advice.measure("dataloader", [{"library": "pytorch"}], math.inf)
    return carries_on


@pytest.mark.parametrize("change", ["none", "a new file", "a rewritten file", "the same size and time"])
def test_the_next_advice_notices_changed_data(tmp_path, change):
    root = next(written(tmp_path, class_folders(pets(4), pets(2, "v"))).glob("train/*/cat"))
    (path := root / "flat.bmp").write_bytes(encoded(Image.new("RGB", (40, 40), "red"), "BMP"))
    assert not begun()
    before, other = path.stat(), encoded(Image.new("RGB", (40, 40), "blue"), "BMP")
    if change != "none":
        (root / "new.bmp" if change == "a new file" else path).write_bytes(other)
    if change == "the same size and time":
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (begun(), begun()) == (change == "none", True)


def test_the_sample_is_not_stored_while_another_run_has_the_folder(tmp_path):
    written(tmp_path, class_folders(pets(4), pets(2, "v")))
    with claiming_folder(), pytest.raises(UserError, match="another run is using"):
        begun()


def test_a_round_installs_only_what_it_will_measure(tmp_path, installed):
    written(tmp_path, class_folders(pets(4), pets(2, "v")))
    advice = rounds.Rounds(question_for("pets"))
    advice.measure("decoders", [{"library": "pytorch", "decoder": "simplejpeg"}], deadline=0)
    advice.measure("libraries", [{"library": "dali", "workers": 0}, {"library": "webdataset"}], math.inf)
    assert set(installed) - {"pillow"} == {"webdataset"}


def test_a_finished_advice_begins_no_round_that_it_had_no_time_for(tmp_path):
    written(tmp_path, class_folders(pets(4), pets(2, "v")))
    begun()
    layout.Results.named("advice").advice[0].write_text("{}")
    assert not rounds.Rounds(question_for("pets")).measure("finals", [{"library": "pytorch"}], math.inf)


@pytest.mark.parametrize(
    ("writer", "given", "expected"),
    [(resized_coco, {}, (640, 8)), (resized_coco, {"size": 64}, (64, 8)), (class_folders, {}, (224, 64))],
)
def test_boxes_are_timed_at_640_pixels_in_smaller_batches(tmp_path, writer, given, expected):
    question = question_for(written(tmp_path, writer(pets(4), pets(2, "v"))), batch_size=None, **given)
    assert (question.config.datasets["yours"].size, question.grid["batch_size"]) == expected


@pytest.mark.parametrize(
    ("packing", "library", "copies"),
    [(None, "pytorch", 0), (None, "webdataset", 1), ("zip", "pytorch", 1), ("zip", "webdataset", 2)],
)
def test_the_conversion_is_none_only_if_nothing_is_copied(tmp_path, monkeypatch, packing, library, copies):
    question = question_for(written(tmp_path, class_folders(pets(4), pets(2, "v")), packing))
    monkeypatch.setattr(Prices, "_for_all_images", lambda *_: 1e9)
    said = Prices(question, SimpleNamespace(config=question.config), 4).conversion(library)
    assert f"and {copies}.0 GB" in said if copies else said.startswith("none.")
