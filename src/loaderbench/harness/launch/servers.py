"""Keep a server for each library while a run lasts, so that its jobs need not each import torch.

A job is forked from the server into the server's scratch folder, which is put back as it was afterwards.
"""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from loaderbench.files import digest, read_json, remove, write_json
from loaderbench.harness.launch.isolation import isolated_variables, needs_shorter_temporary_folder
from loaderbench.system import proctree
from loaderbench.system.heartbeat import Heartbeat, Phase
from loaderbench.system.imports import JOURNAL
from loaderbench.system.limits import Memory
from loaderbench.system.scratch import new_scratch, remove_scratch, remove_shared_memory
from loaderbench.worker.child import COMPILED, AdapterCode, Preload, ServerTask, pack

RUN_VARIABLE = "LOADERBENCH_SERVERS_END_WITH"  # a pid
NOTES = Path("results", ".servers")
PRISTINE, SOCKET = "pristine", "socket"
# An idle server holds some 300 MB, which a loader or the page cache may need.
LEAST_AVAILABLE_SHARE = 0.6


@dataclass(frozen=True)
class LibraryProcess:
    """The supervisor of a job's processes."""

    pid: int
    scratch: Path
    poll: Callable[[], int | None]  # returns the job's exit status, once it has one


@dataclass(frozen=True)
class _Server:
    note: Path
    pid: int
    folders: list[Path]  # its scratch folder, and its TMPDIR if that lies elsewhere

    @property
    def scratch(self) -> Path:
        return self.folders[0]

    def stop(self) -> None:
        self.note.unlink(missing_ok=True)
        if proctree.works_in(self.pid, self.scratch):  # or the pid is another's by now
            proctree.kill_descendants(self.pid)
            proctree.send([self.pid], signal.SIGKILL)
            proctree.wait_for_exit(self.pid)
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
        kept = {"home", "path", "tmp", PRISTINE, SOCKET, COMPILED}
        for path in self.scratch.iterdir():
            if path.name not in kept:
                remove(path)
        for name, folder in self._private_folders().items():
            for path in folder.iterdir():
                remove(path)
            shutil.copytree(self.scratch / PRISTINE / name, folder, symlinks=True, dirs_exist_ok=True)
        shutil.copy(self.scratch / PRISTINE / JOURNAL, self.scratch)

    def _private_folders(self) -> dict[str, Path]:
        return {"home": self.scratch / "home", "tmp": (self.folders[1:] or [self.scratch / "tmp"])[0]}


def keep_for_this_run() -> None:
    """Let the jobs of this process keep servers, which end when it does."""
    remove(NOTES)
    os.environ[RUN_VARIABLE] = str(os.getpid())


def are_kept() -> bool:
    return RUN_VARIABLE in os.environ


def stop_all() -> None:
    if are_kept():  # or they are those of the run that holds the folder
        for note in NOTES.glob("*.json"):
            _read(note).stop()
        remove(NOTES)


@contextlib.contextmanager
def forked(
    name: str, python: Path, code: AdapterCode, module: str, task: Any, log: Path, variables: dict[str, str]
) -> Iterator[LibraryProcess]:
    """Run a module's `job` in the named server. After any failure the next job gets a new server."""
    note, process = NOTES / f"{digest(name, str(python), repr(code), variables)}.json", None
    if note.exists() and not proctree.is_alive((server := _read(note)).pid):
        server.stop()
    if not note.exists():
        server, process = _start(note, python, code, log, variables)

    def poll() -> int | None:
        try:
            if proctree.is_alive(server.pid) and not connection.poll():
                return None
            if not connection.poll():  # a worker that outlives the server holds its end open
                raise EOFError
            if isinstance(answer := connection.recv(), int):
                return answer
            if process:  # it has just finished importing
                server.save_state()
                if Preload(answer) == Preload.LIBRARY:
                    (server.scratch / COMPILED).mkdir()
            connection.send_bytes(pack(server.scratch, (module, task, log.absolute())))
            return None
        except (EOFError, ConnectionError):
            return (process and process.wait()) or -signal.SIGKILL

    try:
        Heartbeat(server.scratch).beat(Phase.IMPORT)
        with _socket(server.scratch) as (client, address):
            with contextlib.suppress(ConnectionRefusedError):  # `poll` will say how it died
                client.connect(address)
            connection = Connection(client.detach())
        yield LibraryProcess(server.pid, server.scratch, poll)
        server.restore_state()
    except BaseException:
        server.stop()
        raise
    if (memory := Memory()).available() < LEAST_AVAILABLE_SHARE * memory.total:
        server.stop()


def _read(note: Path) -> _Server:
    content = read_json(note)
    return _Server(note, content["pid"], list(map(Path, content["folders"])))


def _start(
    note: Path, python: Path, code: AdapterCode, log: Path, variables: dict[str, str]
) -> tuple[_Server, subprocess.Popen[bytes]]:
    """Start a server, and hand it the locks of its folders."""
    scratch, lock = new_scratch()
    locks, temporary = {scratch: lock}, None
    if needs_shorter_temporary_folder(scratch):
        temporary, locks[temporary] = new_scratch(Path("/tmp"))
    with _socket(scratch) as (listener, address), log.open("ab") as output:
        listener.bind(address)
        listener.listen()
        task = ServerTask(code, listener.fileno(), int(os.environ[RUN_VARIABLE]), list(locks))
        process = subprocess.Popen(
            [python, "-m", "loaderbench.worker.server", Preload.LIBRARY.value],
            env=isolated_variables(scratch, temporary, code) | variables,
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
        process.stdin.write(pack(scratch, task))
    for lock in locks.values():
        os.close(lock)
    write_json(note, {"pid": process.pid, "folders": list(map(str, locks))})
    return _read(note), process


@contextlib.contextmanager
def _socket(scratch: Path) -> Iterator[tuple[socket.socket, str]]:
    """Yield a new socket, and an address for the server's that is short however long its folder's path is."""
    folder = os.open(scratch, os.O_PATH)
    try:
        with socket.socket(socket.AF_UNIX) as new:
            yield new, f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)
