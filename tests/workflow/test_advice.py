"""These tests follow the tutorial from a folder of images to advice. They share its one run."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from advised import listed
from support import Folder, write_image_folder

from loaderbench.files import PROJECT
from loaderbench.harness.install.addons import addon_folders
from loaderbench.harness.install.environments import Environment

# Every process of loaderbench's own imports this, and then notes each listing of one class's folder.
NOTING_LISTINGS = """
import sys

def note(event, arguments):
    if event in ("os.scandir", "os.listdir") and str(arguments[0]).endswith("train/cat"):
        with open({notes!r}, "a") as file:
            print(*sys.argv[1:2], file=file)

sys.addaudithook(note)
"""


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """Run each command after the installation, as a user with a folder `pets` would."""
    folder = Folder(tmp_path_factory.mktemp("tutorial"))
    write_image_folder(folder.path / "pets" / "train", 300)
    write_image_folder(folder.path / "pets" / "val", 30)
    blocks = re.findall(r"```sh\n(.*?)```", (PROJECT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    path = f"{Folder.COMMAND[0].parent}:{os.environ['PATH']}"
    folder.listings = (hooks := tmp_path_factory.mktemp("hooks")) / "listings"
    (hooks / "sitecustomize.py").write_text(NOTING_LISTINGS.format(notes=str(folder.listings)))
    folder.outputs, folder.progress, addons = [], "", str(hooks)
    for block in blocks[1:]:
        if "use_loader.py" in block:  # by now the user has installed the library
            advice = json.loads((folder.path / "results" / "advice" / "advice.json").read_text())
            path = f"{(environment := Environment.from_lock(advice['library'])).ensure().parent}:{path}"
            addons = os.pathsep.join(map(str, addon_folders([advice["decoder"]], environment)))
        done = subprocess.run(
            ["bash", "-ec", block],
            cwd=folder.path,
            env=os.environ | {"PATH": path, "PYTHONPATH": addons},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        folder.outputs.append(done.stdout)
        folder.progress += done.stderr
    folder.results = folder.path / "results" / "advice"
    [folder.last_round] = json.loads((folder.results / "plan.json").read_text())["requested"]
    return folder


def test_the_tutorial_leads_from_a_folder_to_advice_and_code(tutorial):
    inspection, advice, training = tutorial.outputs
    assert "Images:    300" in inspection
    assert "train/cat/broken.jpg" in inspection
    for words in ("Choice:", "Gain:", "the emulated H100 needs 1,786", "pip install", "under ten times"):
        assert words in advice
    assert training.count(": 300 samples in ") == 3


def test_the_report_begins_with_the_terminals_advice_and_judges_no_claims(tutorial):
    page = html.unescape((tutorial.results / "report.html").read_text())
    top = page.partition('<section id="advice">')[2].partition('<section id="leaderboard">')[0]
    numbers = re.compile(r"\b\d[\d,.]*")
    assert numbers.findall(re.sub("<.*?>", " ", top)) == numbers.findall(tutorial.outputs[1])
    assert "paper's claims" not in page


def test_the_advice_is_what_the_rounds_measured(tutorial):
    advice = json.loads((tutorial.results / "advice.json").read_text())

    def setup(row):
        return row["library"], int(row["workers"]), row["tuning"], row["decoder"]

    cells = (row for row in tutorial.table("summary.csv") if row["dataset"] == "yours")
    speeds = {setup(row): float(row["median"]) for row in cells}
    for step in (advice, *advice["ladder"]):
        assert step["samples_per_s"] == pytest.approx(speeds[setup(step)])
    assert setup(advice["ladder"][-1]) == setup(advice)
    assert setup(advice["ladder"][0])[2:] == ("stock", "torchvision")
    assert advice["baseline_samples_per_s"] == advice["ladder"][0]["samples_per_s"]
    assert (advice["script_samples_per_s"] > 0, advice["smaller"]) == (True, None)
    assert "jpeg" in [offer.get("store_format") for offer in advice["offers"]]
    assert (advice["batch_size"], advice["ranks"], type(advice["ties"])) == (32, 1, list)
    assert round(advice["demand_samples_per_s"]) == 1786
    assert (advice["waiting_share"] is None) == ("no verdict" in tutorial.outputs[1])
    assert advice["library"] not in [entry["library"] for entry in advice["left_out"]]
    assert f"WORKERS = {advice['workers']}\n" in (tutorial.results / advice["script"]).read_text()


def test_the_advice_lists_the_data_once(tutorial):
    assert tutorial.listings.read_text().split() == ["inspect", "advise"]


def test_the_progress_has_the_names_and_the_gains_of_the_advice(tutorial):
    for words in ("Read the sample: 300 images", "Skipped 1", "Measuring the DataLoader", "[1 of "):
        assert words in tutorial.progress
    assert not re.search(r"yours|[Rr]ound \d|pytorch,", tutorial.progress)
    shown = json.loads((tutorial.results / "advice.json").read_text())["shown"]
    for step in shown["ladder"]:
        name = step["Step"].partition(" ")[2]
        gain = step["Over step 1"].partition("(")[0]
        assert re.search(rf"(?m)^  {name}, {step['Workers']} workers?: {gain}step 1$", tutorial.progress)
    assert shown["own_code"] in tutorial.outputs[1]


def test_a_round_is_an_ordinary_run_and_cleaning_leaves_it_nothing_to_do(tutorial, tmp_path):
    folder, cache = Folder(shutil.copytree(tutorial.path, tmp_path / "copy")), tmp_path / "cache"
    folder.results = folder.path / "results" / "advice"
    folder.variables["LOADERBENCH_CACHE"] = str(cache)  # never the one that other tests use
    assert "which freed" in folder.run("--all", verb="clean")
    assert not list(folder.path.glob("data/*/*"))
    config = folder.results / "rounds" / f"{tutorial.last_round}.yaml"
    assert "Nothing to be done" in folder.run("--configfile", config)
    assert (folder.records(), folder.table()) == (tutorial.records(), tutorial.table())
    assert not (cache / "envs").exists()


def test_export_lists_changed_data_measures_nothing_and_leaves_an_edited_script(tutorial, tmp_path):
    folder = Folder(shutil.copytree(tutorial.path, tmp_path / "copy"))
    folder.results = folder.path / "results" / "advice"
    script = folder.results / "use_loader.py"
    script.write_text(edited := script.read_text() + "model = Mine()\n")
    shutil.copy(folder.path / "pets/train/cat/3.jpg", folder.path / "pets/train/dog/new.jpg")
    said = folder.run(verb="export")
    assert "301 in train, 30 in val" in said and "train/cat/broken.jpg" in said
    assert ("train/dog/new.jpg", 1) in listed(folder.results)
    assert (list(folder.results.glob("*.py")), script.read_text()) == ([script], edited)

    said = folder.run("--to", "project", "--library", "WebDataset", "--store-format", "jpeg", verb="export")
    assert "webdataset==" in said and "WebDataset()" in (folder.path / "project/use_loader.py").read_text()
    folder.run("--to", "project", verb="export")
    assert {name.rpartition(".")[2] for name, _ in listed(folder.path / "project")} == {"jpg"}
    assert folder.records() == tutorial.records()
    for words, message in (("--to pets/code", "inside your data"), ("--name other", "holds no advice")):
        assert message in folder.run(*words.split(), verb="export", succeeds=False)


def test_the_command_refuses_without_a_traceback(folder):
    assert "nowhere does not exist" in folder.run("nowhere", verb="advise", succeeds=False)
    assert not list(folder.path.iterdir())
