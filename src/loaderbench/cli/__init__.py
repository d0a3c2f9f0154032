"""Start the `loaderbench` command, and print what its subcommand answers."""

import importlib.util
import os
import signal
import sys

from loaderbench.cli.commands import CommandOutput
from loaderbench.cli.parser import build_parser
from loaderbench.errors import UserError, exit_on_user_error
from loaderbench.jobs.interruption import CARRIES_ON, STARTS_OVER, exit_on_signals, hold_signals
from loaderbench.logs import log_to_console, printable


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
    # As with diff, 1 is an answer of these.
    with exit_on_user_error(2 if arguments.command in ("compare", "gate", "check") else 1):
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


def _require_dependencies() -> None:
    if sys.version_info < (3, 11) or not importlib.util.find_spec("snakemake"):
        raise UserError(
            "Only `loaderbench check` works in this environment. The other commands need Python 3.11 or "
            "newer, and loaderbench installed with its dependencies."
        )
