"""The library's side of a job: a small supervisor and the processes that it forks. Standard library only."""

import faulthandler
import importlib
import multiprocessing
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from loaderbench.api import Library
from loaderbench.errors import UserError
from loaderbench.libraries import adapter_in, built_in
from loaderbench.records import CellError
from loaderbench.runtime.proctree import adopt_orphans

PLUGIN_MODULE = "loaderbench_plugin"


@dataclass(frozen=True)
class AdapterCode:
    """Where an adapter's class is, and its options."""

    built_in: str | None = None
    file: str | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def find(self) -> type[Library]:
        return (
            built_in(self.built_in) if self.built_in else adapter_in(importlib.import_module(PLUGIN_MODULE))
        )

    def load(self, *, for_s3: bool = False) -> Library:
        library = self.find()(**self.options)
        library.load()
        for module in library.s3_modules if for_s3 else ():
            importlib.import_module(module)
        return library


def receive() -> tuple[Path, Any]:
    """The scratch folder and the task. They come through a pipe, since a task may hold credentials."""
    scratch, task = pickle.load(sys.stdin.buffer)
    return scratch, task


def supervise(scratch: Path, work: Callable[[int], Any], processes: int = 1) -> None:
    """Run `work(index)` in each process, and stop at the first that fails or when the host dies."""
    adopt_orphans()
    context = multiprocessing.get_context("fork")
    children = [context.Process(target=_report, args=(scratch, work, index)) for index in range(processes)]
    for child in children:
        child.start()
    running = {child.sentinel: child for child in children}
    while running:
        # A child's own workers inherit its sentinel, so its death has to be polled for too.
        if sys.stdin.fileno() in wait([*running, sys.stdin.fileno()], timeout=0.2):
            os.killpg(0, signal.SIGKILL)
        for sentinel, child in list(running.items()):
            status = child.exitcode
            if status == 0:
                del running[sentinel]
            elif status is not None:
                _note_failure(scratch, _describe_signal(-status) if status < 0 else f"exit status {status}")
                os._exit(1)


def _report(scratch: Path, work: Callable[[int], Any], index: int) -> None:
    faulthandler.enable()
    status = 0
    try:
        (scratch / f"result-{index}").write_bytes(pickle.dumps(work(index), protocol=5))
    except (UserError, CellError) as error:
        (scratch / f"raised-{index}").write_bytes(pickle.dumps(error))
        status = 1
    except BaseException as error:
        traceback.print_exc()
        # A DataLoader puts its worker's whole traceback in the message, with the cause last.
        lines = str(error).strip().splitlines() or [""]
        cause = lines[-1] if any("Traceback" in line for line in lines) else lines[0]
        name = type(error).__name__
        _note_failure(scratch, cause if cause.startswith(name) else f"{name}: {cause}")
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # a library's leftover threads must not hold the job


def _note_failure(scratch: Path, cause: str) -> None:
    with (scratch / "failure").open("a") as file:
        file.write(cause[:400] + "\n")


def _describe_signal(number: int) -> str:
    hint = ", perhaps for lack of memory" if number == signal.SIGKILL else ""
    return f"killed by {signal.Signals(number).name}{hint}"
