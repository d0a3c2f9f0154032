"""Define the `loaderbench` command's arguments and their help."""

import argparse
import contextlib
from pathlib import Path
from typing import Any

from loaderbench.cli import commands
from loaderbench.files import PROJECT
from loaderbench.jobs import DEFAULT_CORES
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
GATE_HELP = """\
The two versions take turns in one run, which repeats the cells that are undecided. It exits 0 if the
intervals rule the slowdown out, 1 if a cell is that much slower or breaks, and 2 if it cannot tell.

  loaderbench gate --library webdataset ../main .
  loaderbench gate --configfile mine.yaml old_loader new_loader"""
CLEAN_HELP = """\
With no option it removes nothing. It never touches records, results or your data, and a run makes
again what it needs. All working folders share the cache, but only this folder's plans count as using it.
Objects in real buckets are removed by `loaderbench run clean_remote`."""


class ShowVersion(argparse.Action):
    """Looks the version up only when asked, since `check` may run from a checkout, which has none."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib import metadata

        print(f"loaderbench {metadata.version('loaderbench')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    from loaderbench.check import command as check_command

    parser = argparse.ArgumentParser(prog="loaderbench", description="Checked benchmarks of data loaders.")
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        subparser.add_argument("--version", action=ShowVersion, nargs=0, help="show the version and exit")
        return subparser

    run = add_command("run", "run the workflow in the current folder", RUN_HELP)
    run.usage = "loaderbench run [-h] [--version] [TARGET ...] [SNAKEMAKE OPTION ...]"

    inspect = add_command("inspect", "say what a run would read from a folder or a bucket")
    _add_data_arguments(inspect)
    add = inspect.add_argument
    add("--limit", type=int, metavar="N", help="take a sample of N files, as a config's would")
    add("--all", action="store_true", help="read every label and open every file, however long it takes")
    add("--json", action="store_true", help="print JSON")
    inspect.set_defaults(handler=commands.inspect_command)

    advise = add_command("advise", "measure loaders on your data, and recommend one", ADVISE_HELP)
    _add_data_arguments(advise)
    add = advise.add_argument
    add("--consumer", default="auto", help="none, model, a100, h100 or ms a sample (model on GPU, else none)")
    add("--batch-size", type=int, metavar="N", help="on each rank (64; 8 with boxes, video or text)")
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
    advise.set_defaults(handler=commands.advise_command)

    export = add_command("export", "write an advice's loader again, for your data as it is now", EXPORT_HELP)
    add = export.add_argument
    add("--name", default="advice", help="the advice in results/NAME/ (%(default)s)")
    add("--to", metavar="FOLDER", help="where use_loader.py and loader/ go (results/NAME/)")
    add("--library", metavar="NAME", help="another than the advised one")
    add("--decoder", choices=DECODERS, metavar="NAME", help=f"likewise: {', '.join(DECODERS)}")
    add("--store-size", type=int, metavar="PIXELS", help="train on copies with so short a side")
    add("--store-keyframe-interval", type=int, metavar="N", help="train on videos with a key frame every N")
    add("--store-format", choices=("jpeg",), help="train on copies in this format")
    export.set_defaults(handler=commands.export_command)

    check = add_command(
        "check", "check what your own PyTorch loader delivers, and time it", check_command.HELP
    )
    check_command.add_arguments(check)
    check.set_defaults(handler=commands.check_command)

    libraries = add_command("libraries", "list the built-in libraries, and what each can do")
    libraries.add_argument("--json", action="store_true", help="print JSON, with options and reasons")
    libraries.set_defaults(handler=commands.libraries_command)

    report = add_command("report", "redraw a results folder's tables, figures and report, measuring nothing")
    report.add_argument("folder", type=Path, metavar="FOLDER", help="such as results/quick")
    report.set_defaults(handler=commands.report_command)

    compare = add_command("compare", "compare the cells that two results folders share", COMPARE_HELP)
    add = compare.add_argument
    add("before", type=Path, metavar="A", help="the results folder to compare with")
    add("after", type=Path, metavar="B", help="the one to judge")
    add("--fail-slower", type=_percent, metavar="PERCENT", help="exit 1 if a cell is slower in B by more")
    add("--csv", type=Path, metavar="FILE", help="also write each cell's comparison there")
    compare.set_defaults(handler=commands.compare_command)

    gate = add_command("gate", "fail if a change makes a loader slower, as a step in CI", GATE_HELP)
    add = gate.add_argument
    add("before", metavar="BEFORE", help="a name in the config's `adapters`, or a built-in library")
    add("after", metavar="AFTER", help="likewise: the one to judge")
    add("--library", metavar="NAME", help="the two are then checkouts or releases of this built-in library")
    add(
        "--configfile",
        type=Path,
        metavar="FILE",
        help="your adapters, data and cells (four on generated data)",
    )
    add("--fail-slower", type=_percent, default=10, metavar="PERCENT", help="the slowdown that fails (10)")
    add("--minutes", type=float, default=10, help="the time limit, apart from building environments (10)")
    gate.set_defaults(handler=commands.gate_command)

    clean = add_command("clean", "list what takes disk in the cache and in data/, or remove it", CLEAN_HELP)
    add = clean.add_mutually_exclusive_group().add_argument
    add("--unused", action="store_true", help="remove what no plan in this folder's results/ uses")
    add("--all", action="store_true", help="remove all that a run can make again")
    clean.set_defaults(handler=commands.clean_command)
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
