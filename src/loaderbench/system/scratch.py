"""Give a job a temporary folder and track its shared memory, so that both go even if it is killed."""

import contextlib
import fcntl
import importlib
import multiprocessing
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from loaderbench.files import digest
from loaderbench.system import proctree

SHARED_MEMORY = Path("/dev/shm")
JOURNAL = "shared-memory"


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a temporary folder, and remove it with the shared memory that its processes left."""
    folder, lock = new_scratch(parent)
    try:
        yield folder
    finally:
        remove_scratch(folder)
        os.close(lock)


def new_scratch(parent: Path | None = None) -> tuple[Path, int]:
    """Make a temporary folder, and return it with its lock. Once no process holds that, it is abandoned."""
    parent = parent or Path(tempfile.gettempdir())
    # A shared file system may not carry locks between nodes, so each node sweeps only what it made.
    prefix = f"loaderbench-{digest(os.uname().nodename)[:6]}-"
    for lock in parent.glob(f"{prefix}*.lock"):
        with contextlib.suppress(OSError), lock.open("r+") as file:
            if os.fstat(file.fileno()).st_uid == os.getuid():
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove_scratch(lock.with_suffix(""))

    while True:
        handle, name = tempfile.mkstemp(".lock", prefix, parent)
        fcntl.flock(handle, fcntl.LOCK_EX)
        if Path(name).exists():  # or another job swept it before it was locked
            folder = Path(name).with_suffix("")
            folder.mkdir(0o700)
            return folder, handle
        os.close(handle)


def memory_folder_of(scratch: Path) -> Path:
    """Return a place for a scratch folder's files that must lie in memory. It is removed with the folder."""
    return (SHARED_MEMORY if os.access(SHARED_MEMORY, os.W_OK) else scratch) / f"{scratch.name}-memory"


def _make_removable(top: Path) -> None:
    """Open the folders that a job has made read-only, as by copying one."""
    for parent, names, _ in os.walk(top):
        for folder in (Path(parent, name) for name in names):
            with contextlib.suppress(OSError):
                if not folder.is_symlink():
                    folder.chmod(0o700)


def remove_scratch(scratch: Path) -> None:
    remove_shared_memory(scratch)
    for folder in (memory_folder_of(scratch), scratch):
        shutil.rmtree(folder, ignore_errors=True)
        if os.path.lexists(folder):
            _make_removable(folder)
            shutil.rmtree(folder, ignore_errors=True)
    scratch.with_suffix(".lock").unlink(missing_ok=True)


def track_shared_memory(scratch: Path) -> None:
    """Record from now on which files in /dev/shm are this job's, here and in forked processes."""
    posix: Any = importlib.import_module("_posixshmem")
    shm_open = posix.shm_open

    def journaling_open(path: str, flags: int, mode: int = 0o777) -> Any:
        handle = shm_open(path, flags, mode)
        if flags & os.O_CREAT:
            _append_to_journal(scratch, f"{os.fstat(handle).st_ino} {path.lstrip('/')}")
        return handle

    posix.shm_open = journaling_open
    vars(multiprocessing.current_process())["_config"]["semprefix"] = f"/{scratch.name}"
    journal_processes(scratch, [os.getpid()])
    os.register_at_fork(after_in_child=lambda: journal_processes(scratch, [os.getpid()]))


def journal_processes(scratch: Path, pids: Iterable[int]) -> None:
    """Record the job's processes, since torch names its shared memory after the process."""
    _append_to_journal(scratch, *map(str, pids))


def _append_to_journal(scratch: Path, *lines: str) -> None:
    with contextlib.suppress(OSError), (scratch / JOURNAL).open("a") as journal:
        journal.writelines(f"{line}\n" for line in lines)


def remove_shared_memory(scratch: Path) -> None:
    """Remove only what the journal proves to be this job's: other programs keep data in /dev/shm too."""
    try:
        journaled = set((scratch / JOURNAL).read_text().splitlines())
        entries = list(os.scandir(SHARED_MEMORY))
    except OSError:
        return
    for entry in entries:
        pid = entry.name.split("_")[1] if entry.name.startswith("torch_") else None
        if (
            f"{entry.inode()} {entry.name}" in journaled
            or entry.name.startswith(f"sem.{scratch.name}-")
            or (pid and pid in journaled and not proctree.is_alive(int(pid)))
        ):
            with contextlib.suppress(OSError):
                Path(entry.path).unlink()
