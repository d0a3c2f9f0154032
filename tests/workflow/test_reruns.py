"""What is measured again, and what is not."""

import shutil

from support import PLUGINS

from loaderbench.datasets import coco

GRID = {"dataset": "noise", "batch_size": 8, "workers": 0}
SMALL = {"libraries": ["pytorch"], "datasets": {"noise": {"kind": "random", "count": 20}}}


def test_a_target_measures_only_the_cells_that_it_lacks(folder):
    experiments = {"fig7": GRID | {"ranks": [1, 2]}, "other": GRID | {"batch_size": [8, 4]}}
    folder.configure(**SMALL, experiments=experiments).run("fig7")
    first = folder.records()
    assert [(row["ranks"], row["batch_size"]) for row in folder.table()] == [("1", "8"), ("2", "8")]
    assert not (folder.results / "figures" / "other.png").exists()

    # The converted copy is made again for the new cell, which must not outdate the old ones.
    shutil.rmtree(folder.path / "data")
    assert "1 to measure" in folder.run("results/test/figures/other.png")
    assert first.items() < folder.records().items()
    folder.run("other")
    assert len(folder.table()) == len(folder.records()) == 3
    # The report keeps the first target's figure, and a target that measures nothing leaves the plan alone.
    assert (folder.results / "report.html").read_text().count("<img") == 2
    plan = (folder.results / "plan.json").read_bytes()
    folder.run("envs", "--config", "repetitions=9")
    assert (folder.results / "plan.json").read_bytes() == plan


def test_only_more_repetitions_or_other_data_measure_anything(folder):
    config = SMALL | {"experiments": {"mine": GRID}}
    folder.configure(**config).run("summarise")
    first = folder.records()

    folder.configure(**config, repetitions=2, timeout_s=99, speed="paper").run()
    assert first.items() < folder.records().items()
    assert [row["repetition"] for row in folder.table()] == ["1", "2"]
    assert folder.table("figures/mine.csv")[0]["value"] == "paper_samples_per_s"

    folder.configure(**config | {"datasets": {"noise": {"kind": "random", "count": 24}}}).run("summarise")
    assert [row["samples"] for row in folder.table()] == ["24"]
    folder.configure(**config).run("summarise")
    assert [row["samples"] for row in folder.table()] == ["20"]
    assert len(folder.records()) == 3


def test_retry_measures_only_what_did_not_finish(folder):
    broken = {"file": str(PLUGINS / "misbehaving.py"), "options": {"act": "raises"}}
    config = SMALL | {"libraries": ["pytorch", "broken"], "adapters": {"broken": broken}}
    folder.configure(**config, experiments={"mine": GRID}).run("summarise")
    first = folder.records()
    assert "Nothing to be done" in folder.run("summarise")
    folder.run("summarise", "--config", "retry=true")
    [new] = folder.records().keys() - first.keys()
    assert "broken" in new
    assert [row["status"] for row in folder.table()] == ["ok", "failed"]


def test_repetitions_take_turns_undisturbed_and_in_a_changing_order(folder):
    experiments = {"mine": GRID | {"batch_size": [2, 3, 4], "start": "cold"}}
    output = folder.configure(**SMALL, repetitions=2, experiments=experiments).run("summarise", "--verbose")
    # The scheduler runs when a job ends, and never beside a timed one.
    assert 6 <= output.count("Resources before job selection") <= output.count("Finished jobid") + 1
    rows = sorted(folder.table(), key=lambda row: row["started_at"])
    assert [row["repetition"] for row in rows] == ["1"] * 3 + ["2"] * 3
    assert [row["batch_size"] for row in rows[:3]] != [row["batch_size"] for row in rows[3:]]


def test_a_changed_added_or_removed_image_concerns_its_own_cells_alone(folder):
    coco.write_standin(folder.path / "signs", "train", 4, seed=0)
    datasets = SMALL["datasets"] | {"signs": {"kind": "coco", "path": "signs"}}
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
