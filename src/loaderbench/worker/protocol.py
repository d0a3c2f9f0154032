"""Define what the host sends to a library's server, and what a job's processes leave for the host.

Both sides import this module, so it uses the standard library only.
"""

import importlib
import io
import json
import pickle
import signal
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from loaderbench.api import Library
from loaderbench.libraries import adapter_in, built_in

SERVER_MODULE = "loaderbench.worker.server"
PLUGIN_MODULE = "loaderbench_plugin"
SHOW_STACKS = signal.SIGUSR2
COMPILED = "compiled"  # the folder of a server's scratch that outlasts a job

_loaded: dict[str, Library] = {}  # a server's jobs inherit the adapter that it loaded


@dataclass(frozen=True)
class AdapterCode:
    """Says where an adapter's class is, and gives its options."""

    built_in: str | None = None
    file: str | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def find(self) -> type[Library]:
        if self.built_in:
            return built_in(self.built_in)
        return adapter_in(importlib.import_module(PLUGIN_MODULE))

    def load(self, *, for_s3: bool = False) -> Library:
        if not (library := _loaded.get(repr(self))):
            library = self.find()(**self.options)
            library.load()
            _loaded[repr(self)] = library
        if for_s3:
            for module in library.s3_modules:
                importlib.import_module(module)
        return library


class Preload(Enum):
    """Says what a server imports before it forks."""

    LIBRARY = "library"
    TORCH = "torch"
    NOTHING = "nothing"


class ServerSettings(NamedTuple):
    code: AdapterCode
    preload: Preload
    listener: int  # a socket's file descriptor
    owner: int  # the pid of the process that the server must not outlive
    folders: list[Path]  # its scratch folder, and its TMPDIR if that lies elsewhere


class JobRequest(NamedTuple):
    module: str  # in this package; its function `job(scratch, task)` returns a `Job`
    task: Any
    log: Path


class Job(NamedTuple):
    """Describes the processes of one job: each runs `work` with its index."""

    work: Callable[[int], Any]
    processes: int = 1


class _Packer(pickle.Pickler):
    """Paths go as text, since Python 3.13 pickles them under a name that 3.11 lacks."""

    def persistent_id(self, value: Any) -> str | None:
        return str(value) if isinstance(value, Path) else None


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, text: str) -> Path:
        return Path(text)


def pack(message: Any) -> bytes:
    """Serialise a message for a pipe or a socket. It may hold credentials, so it never goes into a file."""
    packed = io.BytesIO()
    _Packer(packed, protocol=5).dump(message)
    return packed.getvalue()


def unpack(packed: bytes) -> Any:
    return _Unpacker(io.BytesIO(packed)).load()


class ProcessFailure(NamedTuple):
    process: int
    exception: str = ""  # empty if the server only saw the process end
    status: int = 0


@dataclass(frozen=True)
class JobFiles:
    """Holds the result or the failure of each of a job's processes, in the scratch folder."""

    scratch: Path

    def save_result(self, process: int, result: Any) -> None:
        (self.scratch / f"result-{process}").write_bytes(pickle.dumps(result, protocol=5))

    def has_result(self, process: int) -> bool:
        return (self.scratch / f"result-{process}").exists()

    def results(self) -> list[Any]:
        count = len(list(self.scratch.glob("result-*")))
        return [pickle.loads((self.scratch / f"result-{process}").read_bytes()) for process in range(count)]

    def save_error(self, process: int, error: Exception) -> None:
        """Keep one of our own errors, which the host is to raise as it is."""
        (self.scratch / f"raised-{process}").write_bytes(pickle.dumps(error))

    def raise_saved_error(self) -> None:
        for path in self.scratch.glob("raised-*"):
            if content := path.read_bytes():
                raise pickle.loads(content)

    def note_failure(self, failure: ProcessFailure) -> None:
        with (self.scratch / "failures").open("a") as file:
            file.write(json.dumps(failure) + "\n")

    def first_failure(self) -> ProcessFailure | None:
        """Return the failure to report. A process that died with no exception caused those of the others."""
        path = self.scratch / "failures"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        failures = [ProcessFailure(*json.loads(line)) for line in lines]
        raised = {failure.process for failure in failures if failure.exception}
        return min(failures, key=lambda failure: failure.process in raised, default=None)
