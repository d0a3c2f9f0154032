"""The rule that recommends a loader, and the tutorial that leads a user to it."""

import json
import os
import re
import subprocess

import pytest
from support import Folder, write_image_folder
from tables import made_up

from loaderbench.advise.choice import Candidate, candidates_of, choose, fairest_baseline
from loaderbench.advise.search import worker_counts
from loaderbench.analysis.spread import Spread
from loaderbench.files import PROJECT
from loaderbench.harness.environments import Environment


def cell(library, speed, cpu=1.0, **more):
    usual = {"consumer": "none", "utilisation": 0, "peak_pss_bytes": 500, "shuffle_score": 1}
    return usual | {"library": library, "samples_per_s": speed, "cpu_s_per_1k": cpu, **more}


def fed(library, speed, cpu, utilisation):
    return cell(library, speed, cpu, consumer="h100", utilisation=utilisation)


@pytest.mark.parametrize(
    ("cells", "choice"),
    [
        ([cell("pytorch", 500), cell("ffcv", 1000), cell("hub", 890, cpu=0.1)], "ffcv"),
        ([cell("pytorch", 500), cell("ffcv", 1000), cell("hub", 910, cpu=0.5)], "hub"),
        ([cell("pytorch", 500), cell("ffcv", 1000), cell("hub", 950, 1.02, peak_pss_bytes=99)], "hub"),
        ([cell("pytorch", 970, cpu=2), cell("ffcv", 1000)], "pytorch"),
        ([cell("pytorch", 920, cpu=2), cell("ffcv", 1000)], "ffcv"),
        ([cell("pytorch", 500), cell("ffcv", 999), cell("ffcv", 9, workers=2, status="invalid")], "pytorch"),
        ([cell("pytorch", 500), cell("ffcv", 9999, status="failed")], "pytorch"),
        ([fed("pytorch", 700, 0.1, 0.7), fed("ffcv", 990, 2, 0.99), fed("hub", 850, 1, 0.91)], "hub"),
        ([fed("pytorch", 300, 0.1, 0.3), fed("ffcv", 600, 2, 0.6)], "ffcv"),
    ],
    ids=[
        "fastest",
        "cpu",
        "memory",
        "no gain",
        "a gain",
        "invalid",
        "failed",
        "utilisation",
        "none feeds it",
    ],
)
def test_the_rule(cells, choice):
    assert choose(candidates_of(made_up(*cells))).library == choice


def test_worker_counts_go_up_to_a_ranks_share_of_the_cores():
    assert (worker_counts("pytorch", 12), worker_counts("ffcv", 2)) == ([12, 6, 3, 1, 0], [2, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["pets", "--libraries", "webdatset"], "Did you mean 'webdataset'?"),
        (["pets", "--consumer", "h10"], "Did you mean 'h100'?"),
        (["pets", "--storage", "pets/cat"], "inside the data"),
        (["pets", "--minutes", "0"], "must be above 0"),
        ([".", "--split", "pets"], "inside the data"),
    ],
)
def test_a_bad_question_writes_nothing(folder, arguments, message):
    write_image_folder(folder.path / "pets", 3)
    assert message in folder.run(*arguments, verb="advise", succeeds=False)
    assert [path.name for path in folder.path.iterdir()] == ["pets"]


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """Runs each command after the installation, as a user with a folder `pets` would."""
    folder = Folder(tmp_path_factory.mktemp("tutorial"))
    write_image_folder(folder.path / "pets" / "train", 300)
    blocks = re.findall(r"```sh\n(.*?)```", (PROJECT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    path = f"{Folder.COMMAND[0].parent}:{os.environ['PATH']}"
    folder.outputs = []
    for block in blocks[1:]:
        if "use_loader.py" in block:  # by now the user has installed the library
            library = json.loads((folder.path / "results" / "advice" / "advice.json").read_text())["library"]
            path = f"{Environment.from_lock(library).ensure().parent}:{path}"
        done = subprocess.run(
            ["bash", "-ec", block],
            cwd=folder.path,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        folder.outputs.append(done.stdout)
    folder.results = folder.path / "results" / "advice"
    return folder


def test_the_tutorial_leads_from_a_folder_to_advice_and_code(tutorial):
    inspection, advice, training = tutorial.outputs
    assert "Images:    300" in inspection
    assert "train/cat/broken.jpg" in inspection
    for words in ("Choice:", "Ties:", "Gain:", "the emulated H100 would", "extrapolated", "under ten times"):
        assert words in advice
    assert training.splitlines() == ["Epoch 1: 300 samples", "Epoch 2: 300 samples"]


def test_the_advice_is_what_the_finals_measured(tutorial):
    advice = json.loads((tutorial.results / "advice.json").read_text())
    finals = [row for row in tutorial.table("summary.csv") if row["max_seconds"] == ""]
    speeds = {(row["library"], int(row["workers"])): float(row["median"]) for row in finals}
    assert advice["samples_per_s"] == pytest.approx(speeds[advice["library"], advice["workers"]])
    assert pytest.approx(advice["baseline_samples_per_s"]) in [
        speeds[own] for own in speeds if "pytorch" in own
    ]
    assert (advice["batch_size"], advice["ranks"], type(advice["ties"])) == (32, 1, list)
    assert f"WORKERS = {advice['workers']}\n" in (tutorial.results / "use_loader.py").read_text()


def test_a_round_is_an_ordinary_run(tutorial):
    assert "Nothing to be done" in tutorial.run("--configfile", tutorial.results / "rounds" / "finals.yaml")


@pytest.mark.parametrize(
    ("speeds", "utilisation", "workers"),
    [((255, 250), None, 2), ((300, 250), None, 0), ((250, 251), 0.95, 0)],
)
def test_the_baseline_is_the_dataloader_at_its_best(speeds, utilisation, workers):
    plain = [
        Candidate("pytorch", count, Spread.of([speed]), utilisation, 4 + count, 0, 1)
        for count, speed in zip((0, 2), speeds, strict=True)
    ]
    assert fairest_baseline(plain).workers == workers
