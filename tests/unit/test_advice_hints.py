"""Every hint that `advise` prints or passes on is one that its user can follow."""

import ast
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
from messages import config_keys, is_hint, messages_in
from support import write_image_folder
from tables import made_up

from loaderbench import cli, hints
from loaderbench.advise import question
from loaderbench.advise.choice import Setup, candidates_of
from loaderbench.errors import UserError
from loaderbench.files import PACKAGE, python_files
from loaderbench.libraries import built_in, built_in_names
from loaderbench.system.failures import explain_failure
from loaderbench.workloads.images import advice
from loaderbench.workloads.images.advice import caveats
from loaderbench.workloads.images.advice.script import ImageScript
from loaderbench.workloads.images.advice.search import SearchResult

# All other modules are searched, so that a new message is tested unless someone says why it need not be.
NEVER_SHOWN = {
    "other commands": (
        *(
            "advise/export.py",
            "advise/modules.py",
            "cli",
            "gate",
            "workloads/video/data/inspecting.py",
            "workloads/text/advice/export.py",
            "check",
            "report",
            "jobs/cleaning",
            "jobs/rules/transfer.py",
            "plan/catalogue.py",
        ),
        *(
            "analysis/compare/comparison.py",
            "analysis/compare/slowdown.py",
            "plan/fingerprints.py",
            "plan/reference.py",
        ),
    ),
    "a round's log alone has them": (
        "jobs/output/console.py",
        "analysis/claims",
        "analysis/tables/versions.py",
    ),
    "they need a config of the user's": (
        *("config/experiments.py", "config/schema.py", "config/yaml_files.py", "plan/adapters.py"),
        *("datasets/download.py", "jobs/launch.py", "jobs/run.py", "worker/resuming.py"),
    ),
    "only their reasons for unsupported cells are shown": ("libraries",),
    "they run in the user's own training": ("training",),
}
NO_HINTS_FOR_ADVISE = (
    "The file of labels below `path`",  # it describes a key
    "--config X",  # it names the source of a user's YAML
    "`jitter_ms` needs",  # it sets no jitter
    *("`container`", "`length`"),  # nor does it generate videos
    "either `path` or `sources`",  # it gives one of them
    "Correct `archives`",  # nor any archives
    "with `images` and `annotations`",  # the keys of a COCO file
    "--all opens every one",  # only `inspect` says these two
    "--all reads it.",
)
OF_OTHER_PROGRAMS = re.compile(r"--(shm-size|ulimit|nproc-per-node|gpus|gres|format)|`loaderbench [^`]*`")


@pytest.fixture(autouse=True)
def under_advise():
    with hints.naming_options():
        yield


def messages():
    """Yield the source's texts that have several words, with an X for each value."""
    skipped = python_files(*(PACKAGE / name for names in NEVER_SHOWN.values() for name in names))
    for path in sorted(set(python_files(PACKAGE)) - set(skipped)):
        yield from messages_in(path)
    for library in built_in_names():
        yield from built_in(library).unsupported.values()


def parsed(*words):
    return cli.build_parser().parse_args(["advise", "pets", *words])


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """Return a function that gives the question of a command line, and measures nothing."""
    monkeypatch.chdir(tmp_path)
    write_image_folder(tmp_path / "pets", 3)
    monkeypatch.setattr(advice, "ADVICE", replace(advice.ADVICE, advise=lambda asked, _: asked))
    return lambda *words: (arguments := parsed(*words)).handler(arguments).text


def test_no_message_keeps_a_key_of_the_config_or_an_option_of_another_command():
    keys, options = set(config_keys()), {f"--{name.replace('_', '-')}" for name in vars(parsed())}
    assert {"timeout_s", "workers", "profile", "limit"} <= keys
    unusable = {}
    for text in (text for text in messages() if not any(part in text for part in NO_HINTS_FOR_ADVISE)):
        shown = OF_OTHER_PROGRAMS.sub("", text)
        named_keys = set(re.findall(r"`(\w+)(?::[^`]*)?`", shown)) & keys
        if words := named_keys | set(re.findall(r"(?<![\w-])--[a-z][\w-]*", shown)) - options:
            unusable[text] = words
    assert unusable == {}, "word these through hints.py"


def test_every_option_exists():
    assert set(hints.OPTIONS) <= set(vars(parsed()))


def test_no_hint_is_worded_when_its_module_is_imported():
    for path in python_files(PACKAGE):
        constants = [node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.Assign)]
        assert not any(is_hint(node) for constant in constants for node in ast.walk(constant)), path


def test_the_hints_about_a_gpu_can_be_followed(ask, monkeypatch):
    monkeypatch.setattr(question, "visible_gpus", lambda: 2)
    assert ask().grid["ranks"] == 2
    on_cpu = ask(*hints.setting("device", "cpu").split())
    assert (on_cpu.config.device, on_cpu.shared["device"], on_cpu.grid["ranks"]) == ("cpu", "cpu", 1)
    pinned = ask(*hints.setting("pins", "torch==2.9.1").split(), "torchvision==0.24.1")
    assert [pin.partition("==")[0] for pin in pinned.config.pins] == ["torch", "torchvision"]
    install = ImageScript(pinned, Setup("pytorch", 1, "stock", "torchvision")).install_line().split()
    assert [word for word in install if word.startswith("torch")] == pinned.config.pins


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--batch-size 0", "the options are not valid:\n  --batch-size: should be greater"),
        ("--size 3", "--size: should be greater"),
        ("--split val", "Leave --split out."),
        ("--storage s3://", "--storage: s3:// names no bucket."),
        ("--storage s3://bucket/a%b", "--storage: 'a%b' cannot be a prefix."),
        ("--kind imagefolder --labels a.csv", "--kind imagefolder takes no --labels. Leave it out."),
        ("--images nowhere", "--images: pets/nowhere is no folder of images."),
        ("--kind coco", "with `images` and `annotations`"),
    ],
)
def test_a_refusal_names_the_option(ask, words, message):
    with pytest.raises(UserError, match=re.escape(message)):
        ask(*words.split())


def test_an_unknown_column_is_refused_by_its_option(ask, tmp_path):
    image = next((tmp_path / "pets").rglob("*.jpg"))
    (tmp_path / "pets" / "labels.csv").write_text(f"file,label\n{image.parent.name}/{image.name},cat\n")
    with pytest.raises(UserError, match="--label-column: unknown column 'lable'"):
        _ = ask("--label-column", "lable").image_count


def test_an_option_that_a_message_names_in_both_ways_is_named_once():
    assert hints.setting_or_option("anonymous", "true") == "--anonymous"
    assert hints.setting_or_option("kind", "voc") == "--kind voc"


def test_the_remarks_pass_on_warnings_and_faults_with_the_advices_options(ask):
    speed = {"samples_per_s": 100, "samples": 640, "wait_share": 1, "first_wait_share": 0, "consumer": "none"}
    disturbed = {"library": "pytorch", "dataset": "yours", "disturbed": True, "disturbed_passes": 2, **speed}
    failed = {"library": "webdataset", "status": "failed", "reason": explain_failure("MemoryError")}
    rows = made_up(disturbed, failed | {"experiments": "libraries"})
    [choice] = candidates_of(rows)
    outcome = SearchResult(rows, [choice], choice, ladder=(SimpleNamespace(candidate=choice),))
    remarks = "\n".join(caveats.caveat_lines(ask("--libraries", "webdataset"), outcome))
    assert "MemoryError. Lower --batch-size\nOnce you have fixed a cause, run it under another" in remarks
    assert "the interval is wide, in the choice's jobs." in remarks
    assert "To measure again, run it under another --name." in remarks
