"""A process that imports a library once, and forks the processes of each job that needs that library."""

import gc
import importlib
import os
import socket
import sys
from multiprocessing.connection import Connection, wait
from pathlib import Path

from loaderbench.system import proctree
from loaderbench.system.scratch import remove_scratch
from loaderbench.worker.child import (
    AdapterCode,
    Preload,
    ServerTask,
    become_supervisor,
    pack,
    receive,
    run_children,
    track_spawned_process,
    unpack,
)

POLL_S = 0.25
# With this, asking torch for a GPU does not start CUDA, which a forked process could then not use.
NVML_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"
SHARED_MODULES = ("worker.transforms", "worker.loop", "worker.ranks")


def serve(scratch: Path, task: ServerTask, preload: Preload) -> None:
    """Run jobs one at a time, until the run is over or a job's host dies."""
    become_supervisor(scratch)
    listener = socket.socket(fileno=task.listener)
    if not _preload(task.code, preload):
        listener.detach()
        _start_again(scratch, task, preload)
    while proctree.is_alive(task.run):
        if not wait([listener], POLL_S):
            continue
        try:
            with Connection(listener.accept()[0].detach()) as host:
                host.send(preload.value)
                _, (module, job_task, log) = unpack(host.recv_bytes())
                _write_to(log)
                job = importlib.import_module(module).job(scratch, job_task)
                if (status := run_children(scratch, job, host.fileno())) is None:
                    break
                proctree.reap_children()
                host.send(status)
        except (EOFError, ConnectionError):
            break
    for folder in task.folders:
        remove_scratch(folder)
    os._exit(0)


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
            importlib.import_module(f"loaderbench.{module}")
    except Exception:  # each job will meet the same error, and report it as its own
        return False
    gc.freeze()
    gc.enable()
    if not was_set:
        del os.environ[NVML_CHECK]
    # A fork copies no thread, and the end of a job would take a helper process with it.
    return len(proctree.threads(os.getpid())) == 1 and not proctree.descendants(os.getpid())


def _start_again(scratch: Path, task: ServerTask, failed: Preload) -> None:
    """Replace this process by one that imports less."""
    may_import_torch = (
        failed == Preload.LIBRARY and not task.code.file and not task.code.find().loads_before_torch
    )
    proctree.kill_descendants(os.getpid())
    reader, writer = os.pipe()
    os.write(writer, pack(scratch, task))
    os.dup2(reader, sys.stdin.fileno())
    preload = Preload.TORCH if may_import_torch else Preload.NOTHING
    os.execve(sys.executable, [sys.executable, "-m", "loaderbench.worker.server", preload.value], VARIABLES)


def _write_to(log: Path) -> None:
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())


if __name__ == "__mp_main__":
    track_spawned_process()
elif __name__ == "__main__":
    VARIABLES = dict(os.environ)
    serve(*receive(), Preload(sys.argv[1]))
