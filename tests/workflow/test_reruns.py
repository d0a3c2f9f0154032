"""What is measured again, and what is not."""

import shutil

import pytest
from support import PLUGINS, Folder

from loaderbench.datasets import coco

# The order of the jobs is seeded by their cells. These two happen to swap places in the second repetition.
GRID = {"dataset": "noise", "batch_size": 4, "workers": 0, "start": "cold"}
CONFIG = {
    "libraries": ["pytorch", "broken"],
    "adapters": {"broken": {"file": str(PLUGINS / "misbehaving.py"), "options": {"act": "raises"}}},
    "datasets": {"noise": {"kind": "random", "count": 20}},
    "experiments": {"fig7": GRID, "other": GRID | {"library": "pytorch", "batch_size": [4, 8]}},
    "run": ["fig7"],
}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """Measure one of two experiments twice over. One of its two libraries fails."""
    folder = Folder(tmp_path_factory.mktemp("first run"))
    folder.output = folder.configure(**CONFIG | {"run": None}, repetitions=2).run("fig7", "--verbose")
    return folder


@pytest.fixture
def later(first_run, tmp_path):
    """Give the test a copy of the first run's folder to carry on in."""
    return first_run.copy_to(tmp_path)


def test_repetitions_take_turns_undisturbed_and_in_a_changing_order(first_run):
    output = first_run.output
    # The scheduler runs when a job ends, and never beside a timed one.
    assert 4 <= output.count("Resources before job selection") <= output.count("Finished jobid") + 1
    rows = sorted(first_run.table(), key=lambda row: row["started_at"])
    assert [row["repetition"] for row in rows] == ["1", "1", "2", "2"]
    assert [row["library"] for row in rows[:2]] != [row["library"] for row in rows[2:]]


def test_a_target_measures_only_the_cells_that_it_lacks(later):
    first = later.records()
    assert {(row["library"], row["batch_size"]) for row in later.table()} == {
        ("pytorch", "4"),
        ("broken", "4"),
    }
    assert not (later.results / "figures" / "other.png").exists()

    # The converted copy is made again for the new cell, which must not outdate the old ones.
    shutil.rmtree(later.path / "data")
    assert "1 to measure" in later.configure(**CONFIG).run("results/test/figures/other.png")
    assert first.items() < later.records().items()
    later.run("other")
    assert (len(later.table()), len(later.records())) == (3, len(first) + 1)
    # The report keeps the first target's figure, and a target that measures nothing leaves the plan alone.
    assert (later.results / "report.html").read_text().count("<img") == 2
    plan = (later.results / "plan.json").read_bytes()
    for _ in range(2):  # an environment may have been deleted since the first time
        assert "are ready" in later.run("envs", "--config", "repetitions=9")
    assert (later.results / "plan.json").read_bytes() == plan


def test_only_more_repetitions_or_other_data_measure_anything(later):
    config, first = CONFIG | {"libraries": ["pytorch"]}, later.records()
    later.configure(**config, repetitions=3, timeout_s=99, speed="paper").run()
    assert first.items() < later.records().items()
    assert [row["repetition"] for row in later.table()] == ["1", "2", "3"]
    assert later.table("figures/fig07_ddp.csv")[0]["value"] == "paper_samples_per_s"

    later.configure(**config | {"datasets": {"noise": {"kind": "random", "count": 24}}}).run("summarise")
    assert [row["samples"] for row in later.table()] == ["24"]
    later.configure(**config).run("summarise")
    assert [row["samples"] for row in later.table()] == ["20"]
    assert len(later.records()) == len(first) + 2


def test_retry_measures_only_what_did_not_finish(later):
    first = later.records()
    assert "Nothing to be done" in later.run("fig7")
    later.configure(**CONFIG).run("summarise", "--config", "retry=true")
    [new] = later.records().keys() - first.keys()
    assert "broken" in new
    assert [row["status"] for row in later.table()] == ["ok", "failed"]


def test_a_changed_added_or_removed_image_concerns_its_own_cells_alone(folder):
    coco.write_standin(folder.path / "signs", "train", 4, seed=0)
    datasets = CONFIG["datasets"] | {"signs": {"kind": "coco", "path": "signs"}}
    experiments = {"mine": GRID | {"dataset": list(datasets)}}
    folder.configure(libraries=["pytorch"], datasets=datasets, experiments=experiments)
    first = folder.planned_records()
    image = next((folder.path / "signs" / "train2017").iterdir())
    seen = set(first)
    for change in (image.touch, image.with_name("new.jpg").touch, image.unlink):
        change()
        [new] = folder.planned_records() - seen
        assert new.startswith("signs-")
        seen.add(new)
    (folder.path / "signs" / "README.txt").touch()
    assert folder.planned_records() <= seen
