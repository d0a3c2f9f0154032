"""Measure a process tree's CPU time and memory through /proc, and end the tree."""

import contextlib
import ctypes
import os
import signal
import time
from pathlib import Path

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
KILL_TIMEOUT_S = 10
TICK_S = 1 / os.sysconf("SC_CLK_TCK")
# The fields of /proc/PID/stat, after the name.
_STATE, _PARENT, _GROUP, _SESSION, _CPU_TIMES, _THREADS, _STARTED = 0, 1, 2, 3, slice(11, 15), 17, 19

_start_times: dict[tuple[str, int], int] = {}  # by pid and inode, since a pid may be used again


def _stat(pid: int | str) -> list[bytes]:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:  # noqa: PTH123  # a Path is slow to make
            return file.read(1024).rpartition(b")")[2].split()
    except OSError:
        return []


def _stats_since(root: int) -> dict[int, list[bytes]]:
    """Return the fields of at least those processes that are no older than `root`.

    Reading all would take each turn of the loader 5 ms on an empty machine, and far more on a desktop.
    """
    stats, own = {}, _stat(root)
    since = int(own[_STARTED]) if own else 0
    for entry in os.scandir("/proc"):
        key = entry.name, entry.inode()
        may_be_younger = entry.name.isdigit() and _start_times.get(key, since) >= since
        if may_be_younger and (fields := _stat(entry.name)):
            stats[int(entry.name)], _start_times[key] = fields, int(fields[_STARTED])
    return stats


def _tree(root: int) -> dict[int, list[bytes]]:
    """Return the fields of `root`, of the processes below it, and of those in the session that it leads."""
    stats = _stats_since(root)
    members = [root, *(pid for pid, fields in stats.items() if int(fields[_SESSION]) == root != pid)]
    for member in members:
        members += [
            pid for pid, fields in stats.items() if int(fields[_PARENT]) == member and pid not in members
        ]
    return {pid: stats[pid] for pid in members if pid in stats}


def adopt_orphans() -> None:
    """Keep a library's daemons, such as torch's shared-memory manager, in this process's tree."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def is_alive(pid: int) -> bool:
    """Tell whether a process has a live thread.

    A worker that exits shows as a zombie while its last thread is still busy freeing its memory.
    """
    fields = _stat(pid)
    return bool(fields) and (fields[_STATE] != b"Z" or int(fields[_THREADS]) > 1)


def descendants(root: int) -> list[int]:
    """Return the live processes below `root` or in the session that it leads."""
    return [pid for pid in _tree(root) if pid != root and is_alive(pid)]


def groups_below(root: int) -> set[int]:
    """Return the process groups of the descendants, other than that of `root`."""
    return {int(fields[_GROUP]) for fields in _tree(root).values()} - {root}


def threads(pid: int) -> list[str]:
    """Return a process's threads, each as `PID/task/TID`."""
    try:
        return [f"{pid}/task/{entry.name}" for entry in os.scandir(f"/proc/{pid}/task")]
    except OSError:
        return []


def is_runnable(thread: str) -> bool:
    return _stat(thread)[:1] == [b"R"]


def sleeps_on_a_timer(pid: int) -> bool:
    """Tell whether a process's main thread is in a call such as `time.sleep`."""
    return "nanosleep" in read_or_empty(Path(f"/proc/{pid}/wchan"))


def is_stopped(pid: int) -> bool:
    return _stat(pid)[:1] == [b"T"]


def has_stopped_descendant(root: int) -> bool:
    return any(fields[_STATE] == b"T" for pid, fields in _tree(root).items() if pid != root)


def reap_children() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def send(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def kill_descendants(root: int) -> set[int]:
    """Kill the descendants until none is left, since one may fork meanwhile, and return their pids."""
    killed, deadline = set(), time.monotonic() + KILL_TIMEOUT_S
    while (pids := descendants(root)) and time.monotonic() < deadline:
        send(pids, signal.SIGKILL)
        killed.update(pids)
        time.sleep(0.01)
    return killed


def wait_for_exit(pid: int) -> None:
    deadline = time.monotonic() + KILL_TIMEOUT_S
    while is_alive(pid) and time.monotonic() < deadline:
        time.sleep(0.01)


def works_in(pid: int, folder: Path) -> bool:
    """Tell whether a live process has its working directory below the folder."""
    try:
        return Path(f"/proc/{pid}/cwd").readlink().is_relative_to(folder.resolve())
    except OSError:
        return False


def wait_for_pending_signal() -> None:
    """Pause before blaming a child for its death: what ended it may be about to end this process too."""
    time.sleep(0.5)


def waits_for_disk(root: int) -> bool:
    return any(fields[_STATE] == b"D" for fields in _tree(root).values())


def cpu_seconds(root: int) -> float:
    """Return the user and system time of a tree's live processes, and of the children that they reaped."""
    return TICK_S * sum(int(ticks) for fields in _tree(root).values() for ticks in fields[_CPU_TIMES])


def process_cpu_seconds(pid: str) -> float:
    """Return the CPU time of one process, or of one thread given as `PID/task/TID`."""
    return TICK_S * sum(map(int, _stat(pid)[_CPU_TIMES]))


def cpu_seconds_by_core() -> dict[int, float]:
    """Return the busy time of each core of this process, including what a hypervisor gave to other guests."""
    cores = {f"cpu{core}": core for core in os.sched_getaffinity(0)}
    rows = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    return {cores[row[0]]: TICK_S * sum(map(int, (*row[1:4], row[8]))) for row in rows if row[0] in cores}


def machine_cpu_seconds() -> float:
    return sum(cpu_seconds_by_core().values())


def read_kilobyte_fields(path: Path, *names: str) -> int:
    """Return the sum of the named `name: N kB` lines in bytes, or 0 if the process is gone."""
    lines = read_or_empty(path).splitlines()
    return sum(1024 * int(line.split()[1]) for line in lines if line.partition(":")[0] in names)


def read_or_empty(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
