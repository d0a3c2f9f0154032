"""Serve jobs in a library's environment: import the library once, and fork each job's processes from here.

This is the only program that the host starts there.
"""

import faulthandler
import gc
import importlib
import os
import resource
import socket
import sys
from multiprocessing.connection import Connection, wait
from pathlib import Path

from loaderbench.system import proctree
from loaderbench.system.imports import track_imports
from loaderbench.system.scratch import remove_scratch, track_shared_memory
from loaderbench.worker import protocol
from loaderbench.worker.protocol import AdapterCode, JobRequest, Preload, ServerSettings
from loaderbench.worker.supervisor import run_job
from loaderbench.workload import WORKLOADS

POLL_S = 0.25
# With this, asking torch for a GPU does not start CUDA, which a forked process could then not use.
NVML_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"
SHARED_MODULES = ("loop", "ranks", "rehearsal")


def serve(settings: ServerSettings) -> None:
    """Run jobs one at a time, until the server's owner ends or a job's host dies."""
    scratch, variables = settings.folders[0], dict(os.environ)
    _track_process(scratch)
    faulthandler.enable()
    faulthandler.register(protocol.SHOW_STACKS)
    proctree.adopt_orphans()
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))  # each shared tensor is an open file
    if not _preload(settings.code, settings.preload):
        _restart_with_fewer_imports(settings, variables)
    if settings.preload == Preload.LIBRARY:
        (scratch / protocol.COMPILED).mkdir()

    listener = socket.socket(fileno=settings.listener)
    while proctree.is_alive(settings.owner):
        if not wait([listener], POLL_S):
            continue
        try:
            with Connection(listener.accept()[0].detach()) as host:
                _serve_job(scratch, host)
        except (EOFError, ConnectionError):  # the host has died
            break
    for folder in settings.folders:
        remove_scratch(folder)
    os._exit(0)


def _serve_job(scratch: Path, host: Connection) -> None:
    host.send("ready")
    request: JobRequest = protocol.unpack(host.recv_bytes())
    with request.log.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    job = importlib.import_module(f"{__package__}.{request.module}").job(scratch, request.task)
    host.send(run_job(scratch, job, host))


def _track_process(scratch: Path) -> None:
    """Let the host learn which shared memory this process and its forks make, and which files they import."""
    track_shared_memory(scratch)
    track_imports(scratch)


def _preload(code: AdapterCode, preload: Preload) -> bool:
    """Import what the jobs share, and return whether this process can then be forked safely."""
    if preload == Preload.NOTHING:
        return True
    was_set = NVML_CHECK in os.environ
    os.environ.setdefault(NVML_CHECK, "1")
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", LOCAL_WORLD_SIZE="1")
    gc.disable()  # collecting among the imports only takes time
    try:
        if preload == Preload.LIBRARY:
            code.load()
        for module in SHARED_MODULES:
            importlib.import_module(f"{__package__}.{module}")
        for workload in WORKLOADS.values():
            workload.part("timed")
    except Exception:  # each job will meet the same error, and report it as its own
        return False
    gc.freeze()
    gc.enable()
    if not was_set:
        del os.environ[NVML_CHECK]
    # A fork copies no thread, and the end of a job would take a helper process with it.
    return len(proctree.threads(os.getpid())) == 1 and not proctree.descendants(os.getpid())


def _restart_with_fewer_imports(settings: ServerSettings, variables: dict[str, str]) -> None:
    code, preload = settings.code, Preload.NOTHING
    if settings.preload == Preload.LIBRARY and not code.file and not code.find().loads_before_torch:
        preload = Preload.TORCH
    proctree.kill_descendants(os.getpid())
    reader, writer = os.pipe()
    os.write(writer, protocol.pack(settings._replace(preload=preload)))
    os.dup2(reader, sys.stdin.fileno())
    os.execve(sys.executable, [sys.executable, "-m", protocol.SERVER_MODULE], variables)


if __name__ == "__mp_main__":  # a loader's worker that was spawned, and so inherits nothing
    _track_process(Path.home().parent)
elif __name__ == "__main__":
    serve(protocol.unpack(sys.stdin.buffer.read()))
