"""Start and stop the servers that fork each job's processes in a library's environment.

A local run keeps one server for each library, so that its jobs need not each import torch. A kept server's
scratch folder is put back as it was after each job. Any other job, as on a cluster, has a server to itself.
"""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple, Self

from loaderbench.files import digest, read_json, remove, write_json
from loaderbench.harness.launch.isolation import isolated_variables
from loaderbench.system import proctree
from loaderbench.system.imports import JOURNAL
from loaderbench.system.limits import SystemMemory
from loaderbench.system.scratch import new_scratch, remove_scratch, remove_shared_memory
from loaderbench.worker import protocol
from loaderbench.worker.protocol import AdapterCode, JobRequest, Preload, ServerSettings

RUN_VARIABLE = "LOADERBENCH_SERVERS_END_WITH"  # a pid
NOTES = Path("results", ".servers")
PRISTINE, SOCKET = "pristine", "socket"
# An idle server holds some 300 MB, which a loader or the page cache may need.
LEAST_AVAILABLE_SHARE = 0.6
LONGEST_TMPDIR = 64  # workers pass tensors through a socket there, whose path must be short


class ServerCommand(NamedTuple):
    python: Path
    code: AdapterCode
    variables: dict[str, str]


@dataclass
class LibraryServer:
    pid: int
    folders: list[Path]  # its scratch folder, and its TMPDIR if that lies elsewhere
    note: Path | None  # the file through which later jobs find a kept server
    process: subprocess.Popen[bytes] | None = None  # only in the job that started it

    @classmethod
    def read(cls, note: Path) -> Self:
        content = read_json(note)
        return cls(content["pid"], list(map(Path, content["folders"])), note)

    @property
    def scratch(self) -> Path:
        return self.folders[0]

    def stop(self) -> None:
        if self.note:
            self.note.unlink(missing_ok=True)
        if proctree.works_in(self.pid, self.scratch):  # or the pid is another's by now
            proctree.kill_descendants(self.pid)
            proctree.send([self.pid], signal.SIGKILL)
            proctree.wait_for_exit(self.pid)
        if self.process:
            self.process.kill()
            self.process.wait()
        for folder in self.folders:
            remove_scratch(folder)

    def save_state(self) -> None:
        """Copy the files that importing the library has left, which each job is to find."""
        for name, folder in self._private_folders().items():
            shutil.copytree(folder, self.scratch / PRISTINE / name, symlinks=True)
        (self.scratch / JOURNAL).touch()
        shutil.copy(self.scratch / JOURNAL, self.scratch / PRISTINE)

    def restore_state(self) -> None:
        remove_shared_memory(self.scratch)
        kept = {"home", "path", "tmp", PRISTINE, SOCKET, protocol.COMPILED}
        for path in self.scratch.iterdir():
            if path.name not in kept:
                remove(path)
        for name, folder in self._private_folders().items():
            for path in folder.iterdir():
                remove(path)
            shutil.copytree(self.scratch / PRISTINE / name, folder, symlinks=True, dirs_exist_ok=True)
        shutil.copy(self.scratch / PRISTINE / JOURNAL, self.scratch)

    def _private_folders(self) -> dict[str, Path]:
        temporary = self.folders[1] if len(self.folders) > 1 else self.scratch / "tmp"
        return {"home": self.scratch / "home", "tmp": temporary}


class RunningJob:
    """Hands a job to a server once that is ready, and learns how the job ended."""

    def __init__(self, server: LibraryServer, request: JobRequest) -> None:
        self.pid, self.scratch = server.pid, server.scratch  # the job's processes are all below this pid
        self._server, self._request = server, request
        self._connection: Connection | None = None  # without one, `poll` will say how the server died
        with _socket(server.scratch) as (client, address), contextlib.suppress(ConnectionRefusedError):
            client.connect(address)
            self._connection = Connection(client.detach())

    def poll(self) -> int | None:
        """Return the job's exit status, once it has one."""
        server = self._server
        with contextlib.suppress(EOFError, ConnectionError):
            is_alive = proctree.is_alive(server.pid)
            if self._connection and self._connection.poll():
                answer: str | int = self._connection.recv()
                if isinstance(answer, int):
                    return answer
                if server.note and server.process:  # a kept server that has just finished importing
                    server.save_state()
                self._connection.send_bytes(protocol.pack(self._request))
                return None
            if is_alive:  # a worker that outlives the server would hold the connection open
                return None
        status = server.process.wait() if server.process else None
        return status or -signal.SIGKILL


def keep_for_this_run() -> None:
    """Let the jobs of this process keep servers, which end when it does."""
    remove(NOTES)
    os.environ[RUN_VARIABLE] = str(os.getpid())


def stop_all() -> None:
    if RUN_VARIABLE in os.environ:  # or they are those of the run that holds the folder
        for note in NOTES.glob("*.json"):
            LibraryServer.read(note).stop()
        remove(NOTES)


@contextlib.contextmanager
def server_for_job(
    command: ServerCommand, log: Path, name: str | None, preload: Preload
) -> Iterator[LibraryServer]:
    """Yield the run's server of that name, or else a new one that imports only `preload`."""
    if name and RUN_VARIABLE in os.environ:
        server = _kept_server(command, log, name)
    else:
        server = _start(command, log, preload, owner=os.getpid())
    is_reusable = False  # after any failure the next job gets a new server
    try:
        yield server
        if server.note:
            server.restore_state()
            memory = SystemMemory()
            is_reusable = memory.available() >= LEAST_AVAILABLE_SHARE * memory.total
    finally:
        if not is_reusable:
            server.stop()


def _kept_server(command: ServerCommand, log: Path, name: str) -> LibraryServer:
    note = NOTES / f"{digest(name, str(command.python), repr(command.code), command.variables)}.json"
    if note.exists():
        server = LibraryServer.read(note)
        if proctree.is_alive(server.pid):
            return server
        server.stop()
    server = _start(command, log, Preload.LIBRARY, owner=int(os.environ[RUN_VARIABLE]))
    server.note = note
    write_json(note, {"pid": server.pid, "folders": list(map(str, server.folders))})
    return server


def _start(command: ServerCommand, log: Path, preload: Preload, owner: int) -> LibraryServer:
    """Start a server, and hand it the locks of its folders."""
    scratch, lock = new_scratch()
    locks, temporary = {scratch: lock}, None
    if len(bytes(scratch)) > LONGEST_TMPDIR:
        temporary, locks[temporary] = new_scratch(Path("/tmp"))
    with _socket(scratch) as (listener, address), log.open("ab") as output:
        listener.bind(address)
        listener.listen()
        settings = ServerSettings(command.code, preload, listener.fileno(), owner, list(locks))
        process = subprocess.Popen(
            [command.python, "-m", protocol.SERVER_MODULE],
            env=isolated_variables(scratch, temporary, command.code) | command.variables,
            cwd=scratch / "home",
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[listener.fileno(), *locks.values()],
            bufsize=0,
            start_new_session=True,
        )
    assert process.stdin
    with contextlib.suppress(BrokenPipeError), process.stdin:
        process.stdin.write(protocol.pack(settings))
    for lock in locks.values():
        os.close(lock)
    return LibraryServer(process.pid, list(locks), None, process)


@contextlib.contextmanager
def _socket(scratch: Path) -> Iterator[tuple[socket.socket, str]]:
    """Yield a new socket, and an address for the server's that is short however long its folder's path is."""
    folder = os.open(scratch, os.O_PATH)
    try:
        with socket.socket(socket.AF_UNIX) as new:
            yield new, f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)
