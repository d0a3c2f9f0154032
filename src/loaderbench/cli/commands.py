"""Run each subcommand. Each imports what it needs, so that the others start at once."""

import argparse
import json
import posixpath
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from loaderbench.files import check_writable


class CommandOutput(NamedTuple):
    text: str
    status: int = 0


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


def inspect_command(arguments: argparse.Namespace) -> CommandOutput:
    from loaderbench.datasets import inspection

    findings = inspection.inspect_path(_dataset_entry(arguments), opens_all=arguments.all)
    return CommandOutput(json.dumps(findings, indent=2) if arguments.json else inspection.describe(findings))


def advise_command(arguments: argparse.Namespace) -> CommandOutput:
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


def export_command(arguments: argparse.Namespace) -> CommandOutput:
    from loaderbench.advise.export import export

    keys = ("library", "decoder", "store_size", "store_format", "store_keyframe_interval")
    changes = {key: value for key in keys if (value := getattr(arguments, key)) is not None}
    return CommandOutput(export(arguments.name, arguments.to, changes))


def check_command(arguments: argparse.Namespace) -> CommandOutput:
    from loaderbench.check.command import run_command

    check_writable(Path(tempfile.gettempdir()))  # on a full disk, no loader would be seen
    report = run_command(arguments, arguments.script)
    return CommandOutput(report.as_json() if arguments.json else str(report), report.exit_status)


def libraries_command(arguments: argparse.Namespace) -> CommandOutput:
    from loaderbench.plan import catalogue

    return CommandOutput(
        json.dumps(catalogue.catalogue(), indent=2) if arguments.json else catalogue.as_text()
    )


def report_command(arguments: argparse.Namespace) -> CommandOutput:
    from loaderbench.jobs.rules.publish import redraw

    return CommandOutput(f"Report: {redraw(arguments.folder).absolute()}")


def compare_command(arguments: argparse.Namespace) -> CommandOutput:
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


def gate_command(arguments: argparse.Namespace) -> CommandOutput:
    from loaderbench.gate.question import ask
    from loaderbench.gate.rounds import run_rounds
    from loaderbench.gate.ruling import rule
    from loaderbench.jobs.launch import check_snakemakes_folder

    check_snakemakes_folder(Path())
    versions, limits = [arguments.before, arguments.after], (arguments.fail_slower, arguments.minutes)
    question = ask(versions, arguments.library, arguments.configfile, *limits)
    status, text = rule(question, *run_rounds(question))
    return CommandOutput(text, status)


def clean_command(arguments: argparse.Namespace) -> CommandOutput:
    from loaderbench.jobs.cleaning import clean, list_disk_use

    removes = arguments.unused or arguments.all
    return CommandOutput(clean(only_unused=arguments.unused) if removes else list_disk_use())
