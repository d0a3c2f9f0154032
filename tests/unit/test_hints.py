"""Every command, option, target and config key that one of our messages names is one that we accept."""

import contextlib
import html
import io
import re
import shlex
import sys
from functools import cache
from pathlib import Path

import jsonschema
import pytest
import yaml
from messages import config_keys, messages_in
from snakemake.cli import get_argument_parser

from loaderbench import cli
from loaderbench.analysis.tables.raw_tables import COLUMNS
from loaderbench.config.experiments import RULES, Experiments
from loaderbench.config.loading import load_config, read_overrides
from loaderbench.errors import UserError, own_command
from loaderbench.files import PACKAGE, PROJECT, python_files
from loaderbench.jobs.launch import workflow_command
from loaderbench.jobs.output import console

FILLER = "1"  # it passes for a number, a name and a path
# The commands that can follow a module's hints, by the start of its path. For all others it is `run`.
FOLLOWED_WITH = {
    "check": ["check"],
    "advise/export.py": ["export"],
    "advise/modules.py": ["export"],
    "advise": ["advise"],
    "workloads/text/advice/export.py": ["export"],
    **{f"workloads/{name}/advice": ["advise"] for name in ("images", "video", "text")},
    "workloads/video/data/inspecting.py": ["inspect"],
    "workloads/text/data": ["inspect"],
    "datasets": ["inspect"],
    "jobs/cleaning": ["clean"],
    "analysis/compare/slowdown.py": ["run", "compare"],
    "gate": ["gate"],
    "cli": ["run", "advise", "compare", "gate"],
}
# Notes on the libraries' own settings, and tools for contributors.
NO_HINTS = ("libraries", "plan/fingerprints.py", "plan/reference.py")
OF_OTHER_PROGRAMS = re.compile(r"--(shm-size|ulimit|nproc-per-node|index-url|gpus|gres|format)")
# Words in backticks that are no key and no target: values, statuses, and names in the user's code.
OTHER_WORDS = {
    *("ok", "none", "model", "paper", "imagenet"),
    *("main", "open_loader", "open_validation", "state_dict", "annotations", "names", "unsupported"),
    "input_ids",
}

# A command stands in backticks, on an indented line, or alone with its options. Brackets mark a usage line.
COMMAND = re.compile(r"(?m)(?:`|^  +|^(?=[^[\n]* --\w))loaderbench ([a-z_]+(?: [^`\n]*?)?)(?:`|  |$)")
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")
ADDITION = re.compile(r"--config \w+=[\w/]+|--forcerun \w+")
QUOTED = re.compile(r"`([a-z][a-z0-9_]*)(?:: ([^`]+))?`")

snakemakes_parser, our_parser, keys = map(cache, (get_argument_parser, cli.build_parser, config_keys))


def messages():
    """Yield the place and the text of everything in the source that has several words."""
    for path in python_files(PACKAGE):
        if not (place := str(path.relative_to(PACKAGE))).startswith(NO_HINTS):
            yield from ((place, text) for text in messages_in(path, FILLER))
    for path in PACKAGE.rglob("*.html"):
        for code in re.findall(r"<code>([^{<]*)</code>", path.read_text()):
            yield path.name, f"`{html.unescape(code)}`" * (" " in code)
    for path in (PROJECT / "workflow" / "Snakefile", *PROJECT.glob("workflow/rules/*.smk")):
        yield from ((path.name, text) for text in re.findall(r'"([^"\n]* [^"\n]*)"', path.read_text()))


@cache
def targets():
    return {*RULES, *Experiments(*load_config()).cells}


def parse(parser, words):
    with contextlib.redirect_stderr(errors := io.StringIO()):
        try:
            return parser.parse_args(words)
        except SystemExit:
            raise UserError(errors.getvalue().splitlines()[-1]) from None


def accept_run(words):
    """Read the arguments of `loaderbench run` as a run would, and return them."""
    command = workflow_command(words)
    if command.count("--config") > 1:
        raise UserError("--config is given twice")
    given = parse(snakemakes_parser(), command[command.index("loaderbench.jobs.launch") + 1 :])
    if unknown := {*given.targets, *(given.forcerun or ())} - targets():
        raise UserError(f"unknown target {unknown}")
    files = [Path(file) for file in given.configfile or () if Path(file).name != "mine.yaml"]
    load_config(files, read_overrides(given.config or ()))
    return given


def accept_command(command):
    verb, *words = shlex.split(command)
    if verb == "run":
        accept_run(words)
    elif words:
        words = words[: words.index("--")] if "--" in words else words
        # A message may leave out the data's path, which its reader has just given.
        needs_path = verb in ("inspect", "advise") and words[0].startswith("-")
        parse(our_parser(), [verb, *["pets"] * needs_path, *words])
    else:
        options_of(verb)


@cache
def options_of(verb):
    if verb == "run":
        return set(OPTION.findall(snakemakes_parser().format_usage()))
    with contextlib.redirect_stdout(shown := io.StringIO()), contextlib.suppress(SystemExit):
        our_parser().parse_args([verb, "--help"])
    if not shown.getvalue():
        raise UserError(f"there is no command {verb}")
    return set(re.findall(rf"(?m)^  ({OPTION.pattern})", shown.getvalue()))


def accept_quoted(word, value):
    if word not in keys():
        if value or word not in {*targets(), *COLUMNS, *OTHER_WORDS}:
            raise UserError(f"`{word}` is no key, target or column")
    elif value and value != FILLER:
        validators = map(jsonschema.Draft202012Validator, keys()[word])
        if not any(validator.is_valid(yaml.safe_load(value)) for validator in validators):
            raise UserError(f"`{word}` cannot be {value}")


def accept_message(place, text):
    """Raise a UserError if the message names something that its reader would be refused."""
    for command in COMMAND.findall(text):
        accept_command(command)
    text = OF_OTHER_PROGRAMS.sub("", COMMAND.sub("", text))
    verbs = next((verbs for start, verbs in FOLLOWED_WITH.items() if place.startswith(start)), ["run"])
    if unknown := set(OPTION.findall(text)).difference(*map(options_of, verbs)):
        raise UserError(f"{' and '.join(verbs)} cannot take {unknown}")
    for addition in ADDITION.findall(text):
        accept_run(["fig7", "--config", "repetitions=2", *addition.split()])
    if not place.startswith("check"):  # it speaks of the user's code
        for word, value in QUOTED.findall(text):
            accept_quoted(word, value)


def test_no_message_names_what_we_would_refuse():
    refused = []
    for place, text in messages():
        try:
            accept_message(place, text)
        except UserError as error:
            refused.append(f"{place}: {error} in {text!r}")
    assert not refused, "\n".join(refused)


def test_the_search_finds_hints_of_each_kind():
    texts = "\n".join(text for _, text in messages())
    assert {"clean", "clean --unused", "run envs download"} <= set(COMMAND.findall(texts))
    assert {"--config retry=true", "--config refresh=true", "--forcerun measure"} <= set(
        ADDITION.findall(texts)
    )
    assert {("timeout_s", ""), ("if_missing", "standin"), ("download", "")} <= set(QUOTED.findall(texts))


@pytest.mark.parametrize(
    ("place", "text"),
    [
        ("errors.py", "See `loaderbench tidy`."),
        ("errors.py", "See `loaderbench clean --everything`."),
        ("check/runs.py", "loaderbench advise 1 --batch 1"),
        ("jobs/output/console.py", "Try `loaderbench run fig77`."),
        ("jobs/output/console.py", "Try `loaderbench run --configfile config/none.yaml`."),
        ("jobs/output/console.py", "Add --config retries=true."),
        ("jobs/output/console.py", "Add --config repetitions=many."),
        ("jobs/output/console.py", "Add --forcerun measuring."),
        ("jobs/output/console.py", "Raise --minutes."),
        ("workloads/images/advice/caveats.py", "To measure again, add --forcerun measure."),
        ("harness/launch/watchdog.py", "Raise `timeout_seconds`."),
        ("worker/device.py", "Set `device: gpu`."),
    ],
)
def test_a_wrong_hint_would_be_found(place, text):
    with pytest.raises(UserError):
        accept_message(place, text)


def test_an_option_that_a_hint_adds_joins_the_one_that_the_command_has():
    given = accept_run(shlex.split("fig7 -C name=a -R ceiling -n --config=retry=true --forcerun measure"))
    assert (given.targets, given.dryrun) == (["fig7"], True)
    assert (given.config, set(given.forcerun)) == (["name=a", "retry=true"], {"ceiling", "measure"})


def test_the_hint_to_download_keeps_the_runs_config_and_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["snakemake", "--directory", "somewhere"])
    (config := tmp_path / "my own.yaml").write_text("name: mine")
    assignments = ["datasets={coco: {path: elsewhere}}"]
    _, verb, *words = shlex.split(console._download_command([config], assignments))
    given = accept_run(words)
    assert (verb, given.targets, given.config) == ("run", ["download"], assignments)
    assert (Path(given.directory), list(map(Path, given.configfile))) == (tmp_path, [config])


def test_a_hint_names_the_program_by_its_path_where_the_shell_would_not_find_it(monkeypatch):
    program = Path(sys.executable).with_name("loaderbench")
    monkeypatch.setenv("PATH", "/nowhere")
    assert shlex.split(own_command()) == [str(program)]
    monkeypatch.setenv("PATH", str(program.parent))
    assert own_command() == "loaderbench"
