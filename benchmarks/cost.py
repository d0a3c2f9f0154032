"""Measures the time and the memory of a command."""

import contextlib
import re
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from result import Result

from loaderbench.plan.plan import Plan
from loaderbench.system.proctree import descendants


class Cost(NamedTuple):
    seconds: float
    cpu_s: float
    peak_bytes: int


def cost_of(*command: object) -> Cost:
    """Run a command, and return the cost of its whole process tree."""
    before, start, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic(), 0
    with Path("printed").open("w") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        while True:
            peak = max(peak, _memory_of(process.pid))
            try:
                if process.wait(0.1 + (time.monotonic() - start) / 100):
                    sys.exit(Path("printed").read_text())
                break
            except subprocess.TimeoutExpired:
                continue
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(time.monotonic() - start, sum(after[:2]) - sum(before[:2]), peak)


def _memory_of(root: int) -> int:
    """Return the PSS of a process tree, or its first process's peak RSS if that is more."""

    def kilobytes(pid: int, file: str, field: str) -> int:
        with contextlib.suppress(OSError):
            return sum(
                map(int, re.findall(rf"(?m)^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text()))
            )
        return 0

    shared = sum(kilobytes(pid, "smaps_rollup", "Pss") for pid in (root, *descendants(root)))
    return 1024 * max(shared, kilobytes(root, "status", "VmHWM"))


def cost_of_job(rule: str, plan: Plan, key: str) -> Cost:
    return cost_of(sys.executable, "-m", "loaderbench.jobs", rule, plan.results.running_plan, "log", key)


def growth(what: str, few: Cost, many: Cost, *, items: str = "images") -> Iterator[Result]:
    """Set the cost of ten times the data against the cost of a little."""
    seconds = f"{few.seconds:.1f} to {many.seconds:.1f} s"
    yield Result(f"{what}: time, for ten times the {items}", many.seconds / few.seconds, 0, 12, seconds)
    megabytes = f"{few.peak_bytes / 1e6:,.0f} to {many.peak_bytes / 1e6:,.0f} MB"
    yield Result(f"{what}: memory", many.peak_bytes / few.peak_bytes, 0, 1.5, megabytes)
