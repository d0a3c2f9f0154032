"""`advise` replaces and removes only files that it wrote, and that nobody has edited since."""

import math
import sys

import pytest
import yaml
from support import write_image_folder

from loaderbench.advise import rounds
from loaderbench.advise.advice_text import code_lines
from loaderbench.advise.choice import Setup
from loaderbench.advise.export import write_export
from loaderbench.advise.question import ask
from loaderbench.advise.script_run import ScriptRun
from loaderbench.errors import UserError
from loaderbench.files import digest, files_in, write_json
from loaderbench.plan.layout import Results

RESULTS = Results.named("advice")
USUAL = RESULTS.advice[1]


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    """Change to a folder with a few images, in which a round's workflow does nothing."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "loaderbench.jobs.rounds.workflow_command", lambda _: [sys.executable, "-S", "-c", ""]
    )
    monkeypatch.setattr(rounds, "build_environments", lambda *_: 0)
    write_image_folder(tmp_path / "pets", 3)


def begin(batch_size=2):
    options = {"libraries": ["pytorch"], "storage": "local", "consumer": "none", "ranks": 1, "minutes": 1}
    return rounds.Rounds(ask({"path": "pets"}, name="advice", batch_size=batch_size, **options))


def advise(batch_size=2):
    """Write what one `advise` does, and return the path of its script."""
    advice, setup = begin(batch_size), Setup("pytorch", 1)
    advice.measure("dataloader", [{"workers": 0}], deadline=math.inf)
    return write_export(advice.question, setup, RESULTS.folder).path


def edit(path):
    path.write_bytes(edited := path.read_bytes() + b"\n# mine, in Latin-1: \xe9\n")
    return edited


@pytest.mark.parametrize("batch_size", [2, 3], ids=["the same question", "another"])
def test_an_edited_script_is_kept_and_the_new_one_lies_beside_it(batch_size):
    edited = edit(advise())
    script = advise(batch_size)
    assert (USUAL.read_bytes(), script.name) == (edited, "use_loader_2.py")
    assert f"BATCH_SIZE = {batch_size}\n" in script.read_text()
    assert "`python use_loader_2.py`" in script.read_text()
    assert advise(batch_size) == script
    edit(script)
    assert advise(batch_size) == script.with_name("use_loader_3.py")


def test_the_advice_says_where_the_new_script_is_and_why():
    def said():
        return code_lines(write_export(begin().question, Setup("pytorch", 1), RESULTS.folder), ScriptRun())[
            "Code"
        ]

    assert said() == "results/advice/use_loader.py, with loader/ beside it.\n"
    edit(USUAL)
    assert said().startswith("results/advice/use_loader_2.py, with loader/ beside it.\nuse_loader.py is left")


def test_unedited_files_go_with_their_question_and_copies_of_them_stay():
    script = advise()
    config = RESULTS.folder / "rounds" / "dataloader.yaml"
    copies = {path.with_stem(f"{path.stem}_2"): path.read_bytes() for path in (script, config)}
    for path, content in copies.items():
        path.write_bytes(content)
    begin(batch_size=3)
    assert {*RESULTS.folder.glob("*.py"), *config.parent.glob("*.yaml")} == set(copies)
    assert advise(batch_size=3) == USUAL


@pytest.mark.parametrize("batch_size", [2, 3], ids=["the same question", "another"])
def test_an_edited_config_of_a_round_is_kept_and_not_obeyed(batch_size):
    advise()
    config = RESULTS.folder / "rounds" / "dataloader.yaml"
    config.write_text(edited := config.read_text().replace("repetitions: 1", "repetitions: 50"))
    advise(batch_size)
    assert config.read_text() == edited
    assert yaml.safe_load(config.with_stem("dataloader_2").read_text())["repetitions"] == 1


@pytest.mark.parametrize("target", ["train.py", "nowhere.py"])
def test_a_link_is_the_users(tmp_path, target):
    begin()
    (tmp_path / "train.py").write_text("mine")
    USUAL.symlink_to(tmp_path / target)
    assert advise(batch_size=3).name == "use_loader_2.py"
    assert (USUAL.readlink().name, (tmp_path / "train.py").read_text()) == (target, "mine")


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_script_of_format_2_is_replaced_only_if_it_is_as_it_was_tried(is_edited):
    begin()
    text, record = '"""A script without a seal."""\n', "yours-pytorch-0123456789ab-r1"
    USUAL.write_text(text + "model = Mine()\n" * is_edited)
    write_json(RESULTS.record(record), {})
    write_json(RESULTS.folder / "rounds" / "trial.json", {"key": digest(text, record), "trial": {}})
    assert advise(batch_size=3).name == ("use_loader_2.py" if is_edited else "use_loader.py")
    assert ("model = Mine()" in USUAL.read_text()) == is_edited


@pytest.mark.parametrize("name", ["plan.json", "report.html", "summary.csv", "advice.json", "figures/a.png"])
def test_a_folder_with_other_results_is_refused_and_left_as_it_is(name):
    (path := RESULTS.folder / name).parent.mkdir(parents=True)
    path.write_text("mine")
    with pytest.raises(UserError, match="Choose another --name"):
        begin()
    assert (files_in(RESULTS.folder), path.read_text()) == ([path], "mine")


def test_a_folder_that_holds_only_the_users_script_is_used_and_the_script_kept():
    RESULTS.folder.mkdir(parents=True)
    USUAL.write_text("mine")
    assert (advise().name, USUAL.read_text()) == ("use_loader_2.py", "mine")


@pytest.mark.parametrize("text", ["", '{"key": ', '{"key": "another", "sizing": 1}', "[]"])
def test_damaged_notes_of_the_rounds_are_made_again(text):
    sizing = begin().sizing
    advise()
    edit(USUAL)
    for name in ("sizing.json", "trial.json"):
        (RESULTS.folder / "rounds" / name).write_text(text)
    assert begin().sizing.samples == sizing.samples
    assert begin().sizing == begin().sizing
