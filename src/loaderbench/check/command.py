"""The arguments of `loaderbench check`."""

import argparse
import logging
import os
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from loaderbench.check.page import page_of
from loaderbench.check.report import Report
from loaderbench.check.runs import check, factory_command
from loaderbench.check.settings import CheckSettings
from loaderbench.errors import UserError
from loaderbench.files import check_writable, user_path, write_text

logger = logging.getLogger(__name__)

HELP = """\
It runs your code unchanged in your own environment, for a few batches an epoch, and discards what it writes.
It exits 0 without a fault, 1 with one, and 2 if it saw no loader or could not finish.

  loaderbench check -- python train.py --epochs 90
  loaderbench check -- torchrun --nproc-per-node 2 train.py
  loaderbench check train.py:make_loader --ranks 2 --consumer 0.5"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "loaderbench check [OPTION ...] (FILE.py:FUNCTION | -- COMMAND ...)"
    usual, add = CheckSettings(), parser.add_argument
    add("factory", nargs="?", metavar="FILE.py:FUNCTION", help="takes no arguments, and returns the loader")
    add("--ranks", type=int, default=1, metavar="N", help="processes to start, as torchrun would (1)")
    add(
        "--nodes", type=int, default=1, metavar="N", help="pretend that the ranks run on so many machines (1)"
    )
    add("--report", metavar="FILE.html", help="write a page with the findings and real batches")
    add("--ignore", action="extend", nargs="+", default=[], metavar="KIND", help="make these findings notes")
    add("--epochs", type=int, default=usual.epochs, metavar="N", help="to watch (%(default)s)")
    add("--validation", action="store_true", help="the loader is not for training")
    add("--consumer", type=float, default=0, metavar="MS", help="emulate a step of so many ms a sample")
    add("--python", metavar="PATH", help="the interpreter that has your packages (the active one)")
    add(
        "--stream-seconds",
        type=float,
        default=usual.stream_s,
        metavar="S",
        help="to read a stream's epoch (30)",
    )
    add("--timeout", type=float, default=usual.timeout_s, metavar="S", help="idle for so long is a hang (60)")
    add("--writable", action="append", default=[], metavar="FOLDER", help="let your code really write there")
    add("--allow", action="append", default=[], metavar="PROGRAM", help="let your code start this program")
    add("--uncut", action="store_true", help="give the script whole epochs, for a limited time")
    add("--json", action="store_true", help="print JSON")


def run_command(arguments: argparse.Namespace, command: list[str]) -> Report:
    """Check the factory in the arguments, or the command that came after `--`."""
    if not arguments.factory and arguments.ignore[1:] and ":" in arguments.ignore[-1]:
        arguments.factory = arguments.ignore.pop()  # which took all the words after it
    if bool(arguments.factory) == bool(command):
        raise UserError(
            "Give either FILE.py:FUNCTION, or a command after `--`, such as `-- python train.py`."
        )
    if max(arguments.ranks, arguments.nodes) > 1 and any(
        Path(word).name in ("torchrun", "torch.distributed.run") for word in command[:3]
    ):
        raise UserError("torchrun starts the ranks itself. Leave out --ranks and --nodes, or torchrun.")
    page = _page_path(arguments.report)
    python, given = _interpreter(arguments.python), list(command) or [arguments.factory]
    if not command:
        command = factory_command(arguments.factory, python or _usual_interpreter())
    elif python:
        os.environ["PATH"] = f"{Path(python).parent}{os.pathsep}{os.environ.get('PATH', '')}"
        command[0] = python if command[0] in ("python", "python3") else command[0]
    settings = CheckSettings(
        epochs=arguments.epochs,
        validation=arguments.validation,
        consumer_ms=arguments.consumer,
        stream_s=arguments.stream_seconds,
        timeout_s=arguments.timeout,
        writable=tuple(arguments.writable),
        allowed=tuple(arguments.allow),
        cuts_epochs=not arguments.uncut,
        is_factory=bool(arguments.factory),
        nodes=arguments.nodes,
        ignored=tuple(kind for kinds in arguments.ignore for kind in kinds.split(",")),
        keeps_samples=bool(page),
    )
    report = check(command, arguments.ranks, settings)
    if page:
        write_text(page, page_of(report, shlex.join(given)), errors="backslashreplace")
        logger.info(f"Wrote {page}")
    return report


def _page_path(given: str | None) -> Path | None:
    """Refuse now a page that could not be written later, or that would replace a script."""
    if given is None:
        return None
    path = user_path(given)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise UserError(f"--report takes the name of a page, such as check.html, and {given} is none.")
    check_writable(path.parent)
    return path


def _interpreter(given: str | None) -> str | None:
    """Return the interpreter that was named, by itself or by its environment's folder."""
    if given is None:
        return None
    path = user_path(given)
    if not (found := shutil.which(path / "bin" / "python" if path.is_dir() else path)):
        raise UserError(f"{given} is not an interpreter. Give one such as .venv/bin/python.")
    return str(Path(found).absolute())


def _usual_interpreter() -> str:
    """Return this interpreter if it has torch, and otherwise the one that `python` means."""
    return sys.executable if find_spec("torch") else shutil.which("python") or sys.executable
