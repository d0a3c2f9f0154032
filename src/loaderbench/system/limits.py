"""Find the cores and memory that this process may use, within its affinity and its cgroups."""

import math
import os
import re
from functools import cache
from itertools import product
from pathlib import Path

from .proctree import read_kilobyte_fields, read_or_empty

PROC = Path("/proc")
# For each version of cgroups: the limit, the use, and the parts of the use that the kernel can give back.
MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file", "slab_reclaimable")),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)


def usable_cores(proc: Path = PROC) -> int:
    cores = [len(os.sched_getaffinity(0))]
    for group in _cgroups("cpu", proc):
        version1_files = group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"
        words = _read_words(group / "cpu.max") or _read_words(*version1_files)
        if words and words[0].isdigit():
            cores.append(math.ceil(int(words[0]) / int(words[1])))
    return min(cores)


class SystemMemory:
    def __init__(self, proc: Path = PROC) -> None:
        self._meminfo = proc / "meminfo"
        installed = read_kilobyte_fields(self._meminfo, "MemTotal")
        self._limits = []
        for group, (limit, use, reclaimable) in product(_cgroups("memory", proc), MEMORY_FILES):
            words = _read_words(group / limit)
            if words and words[0].isdigit() and int(words[0]) < installed:
                self._limits.append((int(words[0]), group / use, reclaimable))
        self.total = min([installed, *(limit for limit, _, _ in self._limits)])

    def available(self) -> int:
        free_bytes = [read_kilobyte_fields(self._meminfo, "MemAvailable")]
        for limit, use, reclaimable in self._limits:
            words = _read_words(use.with_name("memory.stat"))
            parts = dict(zip(words[::2], words[1::2], strict=False))
            cached = sum(int(parts.get(name, 0)) for name in reclaimable)
            free_bytes.append(limit - sum(map(int, _read_words(use))) + cached)
        return min(free_bytes)


def out_of_memory_kills() -> int:
    """Return how many processes the kernel has killed for lack of memory since it started."""
    words = _read_words(PROC / "vmstat")
    return int(words[words.index("oom_kill") + 1]) if "oom_kill" in words else 0


def unescape_mount(field: str) -> Path:
    return Path(re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field))


@cache
def _cgroups(controller: str, proc: Path) -> list[Path]:
    """Return this process's cgroups and those above them, since the limit of each one holds."""
    memberships = [line.split(":", 2) for line in read_or_empty(proc / "self" / "cgroup").splitlines()]
    groups = []
    for line in read_or_empty(proc / "self" / "mountinfo").splitlines():
        mount_fields, _, source = (part.split(" ") for part in line.partition(" - "))
        if source[0] == "cgroup2" or (source[0] == "cgroup" and controller in source[-1].split(",")):
            wanted = "" if source[0] == "cgroup2" else controller
            root, mount = map(unescape_mount, mount_fields[3:5])
            for _, controllers, path in memberships:
                if wanted in controllers.split(","):
                    # A container's mount shows the container's group as the root.
                    below = Path(path).relative_to(root) if Path(path).is_relative_to(root) else Path()
                    groups += [mount / part for part in (below, *below.parents)]
    return groups


def _read_words(*paths: Path) -> list[str]:
    return [word for path in paths for word in read_or_empty(path).split()]
