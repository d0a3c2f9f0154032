"""Parse the `loaderbench` command's arguments, and run the subcommand."""

import argparse
import contextlib
import importlib.util
import json
import os
import posixpath
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from loaderbench.errors import UserError, exit_on_user_error
from loaderbench.files import PROJECT, check_writable
from loaderbench.jobs import DEFAULT_CORES
from loaderbench.jobs.interruption import CARRIES_ON, STARTS_OVER, exit_on_signals, hold_signals
from loaderbench.logs import log_to_console, printable
from loaderbench.workload import DECODERS, GUARANTEES

KINDS = (
    *("imagefolder", "unlabelled", "table", "parquet", "webdataset", "coco", "voc", "yolo", "cifar10"),
    *("videos", "unlabelled_videos", "text"),
)
RUN_HELP = f"""\
Every other argument goes to Snakemake, with --cores {DEFAULT_CORES} unless you say otherwise.
It exits 0 when the workflow has finished, whatever the cells' statuses.

  loaderbench run                                  every figure at a small size
  loaderbench run fig7                             one experiment
  loaderbench run --configfile mine.yaml           a config of yours
  loaderbench run --configfile config/paper.yaml   one that the package carries
  loaderbench run --config retry=true              measure again what did not finish
  loaderbench run --config refresh=true            measure outdated cells again
  loaderbench run --forcerun measure               measure all again, keeping the old records
  loaderbench run --profile profiles/slurm         on a cluster
  loaderbench run -n                               name the cells, and estimate time and disk
  loaderbench run --list-target-rules              describe the targets
  loaderbench run envs download                    prepare for work without a network

The package's configs, profiles and batch script are in {PROJECT}"""
ADVISE_HELP = """\
It writes data/ and results/NAME/ in the current folder, and carries on after an interruption.

  loaderbench advise ~/pets --consumer h100 --batch-size 128 --minutes 20"""
EXPORT_HELP = """\
It opens every file, lists those that are sound in loader/, and measures nothing. It writes use_loader.py
only where there is none, or for another library, decoder or copy. An edited script is never touched.

  loaderbench export --to ~/project"""
COMPARE_HELP = """\
With --fail-slower it exits 0 only if the intervals rule such a slowdown out, and 1 if a cell is that much
slower or crashes in B. It exits 2 if it cannot tell, or cannot compare.

  loaderbench compare results/before results/after --fail-slower 10"""
CLEAN_HELP = """\
With no option it removes nothing. It never touches records, results or your data, and a run makes
again what it needs. All working folders share the cache, but only this folder's plans count as using it.
Objects in real buckets are removed by `loaderbench run clean_remote`."""


class CommandOutput(NamedTuple):
    text: str
    status: int = 0


def build_parser() -> argparse.ArgumentParser:
    from importlib import metadata

    from loaderbench.check import command as check_command

    version = f"loaderbench {metadata.version('loaderbench')}"
    parser = argparse.ArgumentParser(prog="loaderbench", description="Checked benchmarks of data loaders.")
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        subparser = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        subparser.add_argument("--version", action="version", version=version)
        return subparser

    run = add_command("run", "run the workflow in the current folder", RUN_HELP)
    run.usage = "loaderbench run [-h] [--version] [TARGET ...] [SNAKEMAKE OPTION ...]"

    inspect = add_command("inspect", "say what a run would read from a folder or a bucket")
    _add_data_arguments(inspect)
    add = inspect.add_argument
    add("--limit", type=int, metavar="N", help="take a sample of N files, as a config's would")
    add("--all", action="store_true", help="read every label and open every file, however long it takes")
    add("--json", action="store_true", help="print JSON")
    inspect.set_defaults(handler=_inspect)

    advise = add_command("advise", "measure loaders on your data, and recommend one", ADVISE_HELP)
    _add_data_arguments(advise)
    add = advise.add_argument
    add("--consumer", default="auto", help="none, model, a100, h100 or ms a sample (model on GPU, else none)")
    add("--batch-size", type=int, metavar="N", help="on each rank (64; 16 with boxes; 8 for video and text)")
    add("--size", type=int, metavar="PIXELS", help="of the images after the transform (224; 640 with boxes)")
    add("--transform", help="imagenet, paper or file.py:function (imagenet; paper with boxes)")
    add("--tokenizer", metavar="NAME", help="for text: a model on the Hub, or a tokenizer.json (a stand-in)")
    add("--end-token", metavar="TOKEN", help="what ends a document, if the tokenizer has no usual one")
    add("--length", type=int, metavar="TOKENS", help="of a row of text (1024)")
    add("--packing", choices=("blocks", "online"), help="cut the rows once, or in the loader (blocks)")
    add("--needs", nargs="+", choices=GUARANTEES, metavar="GUARANTEE", help=f"of {', '.join(GUARANTEES)}")
    add(
        "--ranks",
        type=int,
        metavar="N",
        help="training processes (the visible GPUs, or 1; for text at least 2)",
    )
    add("--storage", default="local", help="a folder, s3://bucket/prefix, or emulated: s3, minio (local)")
    add("--libraries", nargs="+", metavar="NAME", help="those to try beside pytorch (all maintained ones)")
    add("--device", choices=("auto", "cpu", "cuda"), help="auto takes a GPU if there is one (auto)")
    add("--pins", nargs="+", metavar="REQUIREMENT", help="override the libraries' locks, as torch==2.9.1")
    add("--name", default="advice", help="results go to results/NAME/ (%(default)s)")
    add("--minutes", type=float, default=10, help="the budget, apart from building environments (10)")
    advise.set_defaults(handler=_advise)

    export = add_command("export", "write an advice's loader again, for your data as it is now", EXPORT_HELP)
    add = export.add_argument
    add("--name", default="advice", help="the advice in results/NAME/ (%(default)s)")
    add("--to", metavar="FOLDER", help="where use_loader.py and loader/ go (results/NAME/)")
    add("--library", metavar="NAME", help="another than the advised one")
    add("--decoder", choices=DECODERS, metavar="NAME", help=f"likewise: {', '.join(DECODERS)}")
    add("--store-size", type=int, metavar="PIXELS", help="train on copies with so short a side")
    add("--store-keyframe-interval", type=int, metavar="N", help="train on videos with a key frame every N")
    add("--store-format", choices=("jpeg",), help="train on copies in this format")
    export.set_defaults(handler=_export)

    check = add_command(
        "check", "check what your own PyTorch loader delivers, and time it", check_command.HELP
    )
    check_command.add_arguments(check)
    check.set_defaults(handler=_check)

    libraries = add_command("libraries", "list the built-in libraries, and what each can do")
    libraries.add_argument("--json", action="store_true", help="print JSON, with options and reasons")
    libraries.set_defaults(handler=_libraries)

    report = add_command("report", "redraw a results folder's tables, figures and report, measuring nothing")
    report.add_argument("folder", type=Path, metavar="FOLDER", help="such as results/quick")
    report.set_defaults(handler=_report)

    compare = add_command("compare", "compare the cells that two results folders share", COMPARE_HELP)
    add = compare.add_argument
    add("before", type=Path, metavar="A", help="the results folder to compare with")
    add("after", type=Path, metavar="B", help="the one to judge")
    add("--fail-slower", type=_percent, metavar="PERCENT", help="exit 1 if a cell is slower in B by more")
    add("--csv", type=Path, metavar="FILE", help="also write each cell's comparison there")
    compare.set_defaults(handler=_compare)

    clean = add_command("clean", "list what takes disk in the cache and in data/, or remove it", CLEAN_HELP)
    add = clean.add_mutually_exclusive_group().add_argument
    add("--unused", action="store_true", help="remove what no plan in this folder's results/ uses")
    add("--all", action="store_true", help="remove all that a run can make again")
    clean.set_defaults(handler=_clean)
    return parser


def _percent(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (percent := float(text.removesuffix("%"))) < 100:
            return percent
    raise argparse.ArgumentTypeError(f"give a number from 0 to under 100, not {text!r}")


def _source(text: str) -> tuple[str, float]:
    part, _, weight = text.rpartition("=")
    with contextlib.suppress(ValueError):
        if part and float(weight) > 0:
            return part, float(weight)
    raise argparse.ArgumentTypeError(f"give a folder or a file with its weight, such as wiki=3, not {text!r}")


def _add_data_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "path",
        metavar="PATH",
        help="a folder, zip, tar or Parquet file, on disk or at s3://; it is only read",
    )
    kinds = ", ".join(KINDS)
    add("--kind", choices=KINDS, metavar="KIND", help=f"found from the files, unless you say: {kinds}")
    add("--split", help="by default the training split, else the only one")
    add("--images", metavar="FOLDER", help="the folder below PATH that holds the images, if that is in doubt")
    add("--labels", metavar="FILE", help="the table of labels, or YOLO's data.yaml, if there are several")
    add("--image-column", metavar="NAME", help="of a table or of Parquet, or a field of the shards' samples")
    add("--label-column", metavar="NAME", help="likewise")
    add("--frames", type=int, metavar="N", help="in a clip of a video (8)")
    add("--stride", type=int, metavar="N", help="from one of those frames to the next (4)")
    add("--pattern", metavar="GLOB", help="the text files to take, such as '*.py' (the usual kinds)")
    add("--text-column", metavar="NAME", help="of JSONL or Parquet (text)")
    add("--encoding", metavar="NAME", help="of text files and JSONL (utf-8)")
    add(
        "--source",
        action="append",
        type=_source,
        metavar="PART=WEIGHT",
        help="mix text below PATH; repeat it",
    )
    add("--endpoint-url", metavar="URL", help="for an S3 service other than AWS (AWS_ENDPOINT_URL)")
    add("--anonymous", action="store_true", default=None, help="read a public bucket without credentials")
    add("--requester-pays", action="store_true", default=None, help="agree to pay for reading the bucket")


def _dataset_entry(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the arguments that describe the data, as an entry of the config's `datasets`."""
    keys = (
        *("path", "kind", "split", "images", "labels", "image_column", "label_column"),
        *("endpoint_url", "anonymous", "requester_pays", "limit", "size", "transform", "frames", "stride"),
        *("tokenizer", "end_token", "length", "packing", "pattern", "text_column", "encoding"),
    )
    entry = {key: value for key in keys if (value := getattr(arguments, key, None)) is not None}
    if arguments.source:
        root = entry.pop("path")
        sources = [
            {"path": posixpath.join(root, part), "weight": weight} for part, weight in arguments.source
        ]
        entry = {"kind": "text", **entry, "sources": sources}
    return entry


# Each command imports what it needs, so that the others start at once.
def _inspect(arguments: argparse.Namespace) -> CommandOutput:
    from loaderbench.datasets import inspection

    findings = inspection.inspect_path(_dataset_entry(arguments), opens_all=arguments.all)
    return CommandOutput(json.dumps(findings, indent=2) if arguments.json else inspection.describe(findings))


def _advise(arguments: argparse.Namespace) -> CommandOutput:
    started = time.monotonic()
    from loaderbench.advise.question import ask
    from loaderbench.advise.workload import advising_for
    from loaderbench.jobs.launch import check_snakemakes_folder

    check_snakemakes_folder(Path())
    keys = ("name", "libraries", "storage", "consumer", "batch_size", "ranks", "minutes", "device", "pins")
    question = ask(
        _dataset_entry(arguments), needs=arguments.needs, **{key: getattr(arguments, key) for key in keys}
    )
    return CommandOutput(advising_for(question.found.settings).advise(question, started))


def _export(arguments: argparse.Namespace) -> CommandOutput:
    from loaderbench.advise.export import export

    keys = ("library", "decoder", "store_size", "store_format", "store_keyframe_interval")
    changes = {key: value for key in keys if (value := getattr(arguments, key)) is not None}
    return CommandOutput(export(arguments.name, arguments.to, changes))


def _check(arguments: argparse.Namespace) -> CommandOutput:
    from loaderbench.check.command import run_command

    check_writable(Path(tempfile.gettempdir()))  # on a full disk, no loader would be seen
    report = run_command(arguments, arguments.script)
    return CommandOutput(report.as_json() if arguments.json else str(report), report.exit_status)


def _require_dependencies() -> None:
    if sys.version_info < (3, 11) or not importlib.util.find_spec("snakemake"):
        raise UserError(
            "Only `loaderbench check` works in this environment. The other commands need Python 3.11 or "
            "newer, and loaderbench installed with its dependencies."
        )


def _libraries(arguments: argparse.Namespace) -> CommandOutput:
    from loaderbench.plan import catalogue

    return CommandOutput(
        json.dumps(catalogue.catalogue(), indent=2) if arguments.json else catalogue.as_text()
    )


def _report(arguments: argparse.Namespace) -> CommandOutput:
    from loaderbench.jobs.rules.publish import redraw

    return CommandOutput(f"Report: {redraw(arguments.folder).absolute()}")


def _compare(arguments: argparse.Namespace) -> CommandOutput:
    from loaderbench.analysis.compare.comparison import Comparison
    from loaderbench.analysis.compare.slowdown import rule_on
    from loaderbench.analysis.tables.csv_files import write_csv
    from loaderbench.analysis.tables.folder import ResultsFolder

    comparison = Comparison(ResultsFolder(arguments.before), ResultsFolder(arguments.after))
    if arguments.csv:
        write_csv(comparison.as_table(), arguments.csv)
    if arguments.fail_slower is None:
        return CommandOutput(comparison.as_text())
    status, text = rule_on(comparison, arguments.fail_slower)
    return CommandOutput(f"{comparison.as_text()}\n\n{text}", status)


def _clean(arguments: argparse.Namespace) -> CommandOutput:
    from loaderbench.jobs.cleaning import clean, list_disk_use

    removes = arguments.unused or arguments.all
    return CommandOutput(clean(only_unused=arguments.unused) if removes else list_disk_use())


def main() -> None:
    words = sys.argv[1:]
    log_to_console()
    with exit_on_signals(CARRIES_ON if words[:1] in (["run"], ["advise"]) else STARTS_OVER):
        if words[:1] == ["run"] and {"-h", "--help", "--version"}.isdisjoint(words):
            _become_workflow(words[1:])
        sys.exit(_run_subcommand(words))


@exit_on_user_error()
def _become_workflow(arguments: list[str]) -> None:
    _require_dependencies()
    from loaderbench.jobs.launch import workflow_command, workflow_variables

    command, variables = workflow_command(arguments), workflow_variables(arguments)
    hold_signals()
    os.execve(command[0], command, variables)


def _run_subcommand(words: list[str]) -> int:
    own = words.index("--") if words[:1] == ["check"] and "--" in words else len(words)
    arguments = build_parser().parse_args(words[:own])
    arguments.script = words[own + 1 :]
    # As with diff, 1 is an answer of these two.
    with exit_on_user_error(2 if arguments.command in ("compare", "check") else 1):
        if arguments.command != "check":
            _require_dependencies()
        outcome: CommandOutput = arguments.handler(arguments)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # as when piped into `head`
        with open(
            sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, errors="backslashreplace", closefd=False
        ) as output:
            # Names need not fit the locale, and a full disk shows here.
            print(printable(outcome.text, keeps_layout=True), file=output)
    return outcome.status
