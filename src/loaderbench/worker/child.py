"""The library's side of a job: a small supervisor and the processes that it forks. Standard library only."""

import contextlib
import faulthandler
import gc
import importlib
import io
import json
import multiprocessing
import os
import pickle
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, NamedTuple

from loaderbench.api import Library
from loaderbench.errors import UserError
from loaderbench.libraries import adapter_in, built_in
from loaderbench.records import CellError
from loaderbench.system import proctree
from loaderbench.system.failures import describe_exception, describe_exit
from loaderbench.system.gate import PassGate
from loaderbench.system.imports import track_imports
from loaderbench.system.scratch import journal_processes, remove_scratch, track_shared_memory

PLUGIN_MODULE = "loaderbench_plugin"
SHOW_STACKS = signal.SIGUSR2
COMPILED = "compiled"  # the folder of a server's scratch that outlasts a job

_loaded: dict[str, Library] = {}  # a server's jobs inherit the adapter that it loaded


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
        if not (library := _loaded.get(repr(self))):
            library = self.find()(**self.options)
            library.load()
            _loaded[repr(self)] = library
        for module in library.s3_modules if for_s3 else ():
            importlib.import_module(module)
        return library


class Job(NamedTuple):
    """Describes the processes of one job: each runs `work` with its index."""

    work: Callable[[int], Any]
    processes: int = 1


class Preload(Enum):
    """Says what a server imports before it forks."""

    LIBRARY = "library"
    TORCH = "torch"
    NOTHING = "nothing"


@dataclass(frozen=True)
class ServerTask:
    code: AdapterCode
    listener: int  # a socket's file descriptor
    run: int  # the pid of the process that the server must not outlive
    folders: list[Path]  # to remove at its end


class _Packer(pickle.Pickler):
    """Paths go as text, since Python 3.13 pickles them under a name that 3.11 lacks."""

    def persistent_id(self, value: Any) -> str | None:
        return str(value) if isinstance(value, Path) else None


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, text: str) -> Path:
        return Path(text)


def pack(scratch: Path, task: Any) -> bytes:
    _Packer(packed := io.BytesIO(), protocol=5).dump((scratch, task))
    return packed.getvalue()


def unpack(packed: bytes) -> tuple[Path, Any]:
    scratch, task = _Unpacker(io.BytesIO(packed)).load()
    return scratch, task


def receive() -> tuple[Path, Any]:
    """Read the scratch folder and the task. They come through a pipe, since a task may hold credentials."""
    scratch, task = _Unpacker(sys.stdin.buffer).load()
    return scratch, task


def supervise(scratch: Path, work: Callable[[int], Any], processes: int = 1) -> None:
    """Run `work(index)` in each process, and exit."""
    become_supervisor(scratch)
    if (status := run_children(scratch, Job(work, processes), sys.stdin.fileno())) is None:
        remove_scratch(scratch)
    os._exit(1 if status is None else status)


def become_supervisor(scratch: Path) -> None:
    """Prepare this process to fork a job's processes, and to learn of all that they leave behind."""
    faulthandler.enable()
    faulthandler.register(SHOW_STACKS)
    proctree.adopt_orphans()
    track_shared_memory(scratch)
    track_imports(scratch)
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))  # each shared tensor is an open file


def track_spawned_process() -> None:
    """Do the same in a worker that was spawned, and so inherits nothing."""
    track_shared_memory(Path.home().parent)
    track_imports(Path.home().parent)


def run_children(scratch: Path, job: Job, host: int) -> int | None:
    """Run a job's processes until one fails, and return an exit status, or None if the host died."""
    context, gate = multiprocessing.get_context("fork"), PassGate(scratch)
    children = [
        context.Process(target=_work_and_exit, args=(scratch, job.work, index))
        for index in range(job.processes)
    ]
    gc.freeze()  # or a child's first collection would copy every page
    for child in children:
        child.start()

    running, failed, is_orphaned = dict(enumerate(children)), False, False
    while running and not (failed or is_orphaned):
        # A child's own workers inherit its sentinel, so its death has to be polled for too.
        is_orphaned = host in wait([*(child.sentinel for child in running.values()), host], timeout=0.1)
        if gate.paused_by and proctree.is_stopped(gate.paused_by):  # as by Ctrl-Z in the yardstick's turn
            proctree.send(proctree.descendants(os.getpid()), signal.SIGCONT)
        for index, child in list(running.items()):
            if (status := child.exitcode) is not None:
                del running[index]
                child.close()
                if status or not (scratch / f"result-{index}").exists():
                    failed = True
                    _note_failure(scratch, index, describe_exit(status), is_death=True)
    journal_processes(scratch, proctree.kill_descendants(os.getpid()))
    return None if is_orphaned else int(failed)


def _work_and_exit(scratch: Path, work: Callable[[int], Any], index: int) -> None:
    """Leave the work's result, or its error, in the scratch folder."""
    # The host stops this group and not the supervisor. If both die, the kernel hangs up on a stopped group.
    os.setpgid(0, 0)
    proctree.die_with_parent()
    _reseed()
    with contextlib.suppress(OSError):  # if memory runs out, the kernel is to take this and no other program
        Path("/proc/self/oom_score_adj").write_text("1000")
    status = 0
    try:
        (scratch / f"result-{index}").write_bytes(pickle.dumps(work(index), protocol=5))
    except (UserError, CellError) as error:
        (scratch / f"raised-{index}").write_bytes(pickle.dumps(error))
        status = 1
    except BaseException as error:
        _note_failure(scratch, index, describe_exception(error))
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # a library's leftover threads must not hold the job


def _reseed() -> None:
    """Give this process draws of its own, where it inherited the generators of a server."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()


def _note_failure(scratch: Path, index: int, cause: str, *, is_death: bool = False) -> None:
    with (scratch / "failures").open("a") as file:
        file.write(json.dumps([index, cause, is_death]) + "\n")


def first_failure(scratch: Path) -> tuple[int, str] | None:
    """Return which process failed, and why. One that died in silence caused the others' errors."""
    path = scratch / "failures"
    notes = [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []
    raised = {index for index, _, is_death in notes if not is_death}
    notes.sort(key=lambda note: note[0] in raised)
    return (notes[0][0], notes[0][1]) if notes else None
