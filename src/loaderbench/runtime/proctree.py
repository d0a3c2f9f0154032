"""CPU time and memory of a session's processes, from /proc. Standard library only."""

import os
from collections.abc import Iterator
from pathlib import Path

TICK_S = 1 / os.sysconf("SC_CLK_TCK")
_SESSION, _CPU_TIMES = 3, slice(11, 15)  # in /proc/PID/stat, after the name


def _stat(pid: int) -> list[bytes]:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return []


def _stats(session: int) -> Iterator[tuple[int, list[bytes]]]:
    for pid in (int(entry.name) for entry in os.scandir("/proc") if entry.name.isdigit()):
        if (fields := _stat(pid)) and int(fields[_SESSION]) == session:
            yield pid, fields


def members(session: int) -> list[int]:
    return [pid for pid, _ in _stats(session)]


def cpu_seconds(session: int) -> float:
    """User and system time of the live processes, and of the children that they have reaped."""
    return TICK_S * sum(int(ticks) for _, fields in _stats(session) for ticks in fields[_CPU_TIMES])


def process_cpu_seconds(pid: int) -> float:
    return TICK_S * sum(map(int, _stat(pid)[_CPU_TIMES]))


def machine_cpu_seconds() -> float:
    """Busy time of the cores that this process may use."""
    cores = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    rows = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    return TICK_S * sum(int(ticks) for row in rows if row[0] in cores for ticks in row[1:4])


def pss_bytes(session: int) -> int:
    return sum(kilobytes_field(Path(f"/proc/{pid}/smaps_rollup"), "Pss") for pid in members(session))


def kilobytes_field(path: Path, name: str) -> int:
    """A `name: N kB` line in bytes; 0 if the process is gone."""
    try:
        lines = path.read_text().splitlines()
    except OSError:
        return 0
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))
