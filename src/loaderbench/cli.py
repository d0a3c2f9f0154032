"""The `loaderbench` command."""

import argparse
import importlib.metadata
import os
import sys

from loaderbench.errors import exit_on_user_error
from loaderbench.files import PROJECT
from loaderbench.launch import DEFAULT_CORES, workflow_command, workflow_variables

RUN_HELP = f"""\
Every other argument goes to Snakemake, with --cores {DEFAULT_CORES} unless you say otherwise.
It exits 0 when the workflow has finished, whatever the cells' statuses.

  loaderbench run                                  every figure at a small size
  loaderbench run fig7                             one experiment
  loaderbench run --configfile mine.yaml           your own config
  loaderbench run --configfile config/paper.yaml   one that the package carries
  loaderbench run --config retry=true              measure again what did not finish
  loaderbench run --profile profiles/slurm         on a cluster
  loaderbench run --dry-run                        list the jobs
  loaderbench run envs download                    prepare for work without a network

The package's configs, profiles and batch script are in {PROJECT}"""


def build_parser() -> argparse.ArgumentParser:
    version = f"loaderbench {importlib.metadata.version('loaderbench')}"
    parser = argparse.ArgumentParser(prog="loaderbench", description="Checked benchmarks of data loaders.")
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, epilog: str | None = None) -> argparse.ArgumentParser:
        own = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        own.add_argument("--version", action="version", version=version)
        return own

    run = command("run", "run the workflow in the current folder", RUN_HELP)
    run.usage = "loaderbench run [-h] [--version] [TARGET ...] [SNAKEMAKE OPTION ...]"
    return parser


def main() -> None:
    parser, words = build_parser(), sys.argv[1:]
    with exit_on_user_error():
        if words[:1] == ["run"] and {"-h", "--help", "--version"}.isdisjoint(words):
            command = workflow_command(words[1:])
            os.execve(command[0], command, workflow_variables())
        parser.parse_known_args(words)
