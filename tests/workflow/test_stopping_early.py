"""Runs that must end before anything is measured."""

import pytest

from loaderbench.datasets import coco
from loaderbench.files import PROJECT

TWO_DATASETS = {"libraries": ["pytorch"], "experiments": {"mine": {"dataset": ["random", "coco"]}}}


@pytest.mark.parametrize(
    ("config", "arguments", "message"),
    [
        ({"libraries": ["pytroch"]}, [], "Did you mean 'pytorch'?"),
        ({}, ["--configfile", "config/smoke.yaml"], "--configfile is given twice"),
        ({"datasets": {"cifar10": {"filter": ["dogs"]}}}, [], "Did you mean 'dog'?"),
        ({"datasets": {"coco": {"if_missing": "fail"}}}, [], "there is no data at"),
        ({"libraries": ["pytorch"]}, ["fig10"], "fig10 has no cells"),
    ],
)
def test_a_bad_config_stops_the_run(folder, config, arguments, message):
    assert message in folder.configure(**config).run(*arguments, succeeds=False)
    assert not (folder.path / "data").exists()


def test_a_low_limit_on_open_files_stops_the_run(folder):
    folder.configure(libraries=["pytorch"])
    assert "ulimit -Hn" in folder.run("fig6", succeeds=False, wrapper=["prlimit", "--nofile=256:256"])
    assert not (folder.path / "data").exists()


def test_data_without_a_sound_image_stops_the_cells_of_other_data_too(folder):
    coco.write_standin(folder.path / "coco", "val", 1, seed=0)
    image = folder.path / "coco" / "val2017" / "000000000000.jpg"
    image.write_bytes(image.read_bytes()[:5000])
    datasets = {"random": {"count": 10}, "coco": {"path": "coco"}}
    output = folder.configure(**TWO_DATASETS, datasets=datasets).run(succeeds=False)
    assert "000000000000.jpg, for one: it is damaged" in "".join(output.splitlines()[-6:])
    assert folder.records() == {}


def test_a_dry_run_of_the_paper_lists_its_grid_and_writes_nothing(folder):
    folder.config_file = PROJECT / "config" / "paper.yaml"
    output = folder.run("--dry-run", "--quiet", "rules")
    jobs = dict(line.split() for line in output.splitlines() if len(line.split()) == 2)
    assert int(jobs["measure"]) >= 3 * 567
    assert jobs["fetch"] == "2"
    assert {path.name for path in folder.path.iterdir()} <= {".snakemake"}
