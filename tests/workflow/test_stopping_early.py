"""Runs that must end before anything is measured."""

import os
import re
import signal
import subprocess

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
    assert "000000000000.jpg, for one: it is damaged" in "".join(output.splitlines()[-8:])
    assert re.search(
        r"1 job failed:\n  Ingest coco\n    Log: results/test/logs/ingest/.*\nFix the cause", output
    )
    assert "Error" not in output
    assert folder.records() == {}


def test_a_dry_run_of_the_paper_lists_its_grid_and_writes_nothing(folder):
    folder.config_file = PROJECT / "config" / "paper.yaml"
    output = folder.run("--dry-run", "--quiet", "rules")
    jobs = dict(line.split() for line in output.splitlines() if len(line.split()) == 2)
    assert int(jobs["measure"]) >= 3 * 567
    assert jobs["fetch"] == "2"
    assert {path.name for path in folder.path.iterdir()} <= {".snakemake"}


def test_a_config_that_snakemake_would_hang_on_is_refused_first(folder):
    lines = ["a0: &a0 [x, x]", *(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 60))]
    folder.configure().config_file.write_text("\n".join(lines))
    assert "100,000 values" in folder.run(succeeds=False)


def test_output_that_cannot_be_written_ends_a_command_without_a_traceback(folder):
    command = [*folder.command, "libraries"]
    with open("/dev/full", "w") as full:  # noqa: PTH123
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (ended.returncode, len(ended.stderr.strip().splitlines())) == (1, 1)
    assert "No space left" in ended.stderr
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()  # as `head` does
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGPIPE)


def test_sigterm_ends_a_command_without_a_traceback(folder):
    (folder.path / "sent").mkdir()
    os.mkfifo(plan := folder.path / "sent" / "plan.json")
    (folder.path / "sent" / "measurements.csv").touch()
    # Opening the pipe returns once the command has opened it too.
    with folder.start("sent", verb="report", stdout=subprocess.PIPE, text=True) as process, plan.open("w"):
        process.terminate()
        assert (
            process.communicate()[0].strip() == "Interrupted by SIGTERM. Run the command again to start over."
        )
    assert process.returncode == 128 + signal.SIGTERM
