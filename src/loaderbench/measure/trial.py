"""One run of the ranks, from the host: prepare the page cache, watch, check, and report."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from loaderbench.measure.checks import Verdict, check_delivery
from loaderbench.measure.memory import MemoryWatch
from loaderbench.measure.task import MeasureTask, RankReport
from loaderbench.records import Pass, RankTimings
from loaderbench.runtime.processes import run_in_library
from loaderbench.samples import StoredSamples
from loaderbench.storage import page_cache
from loaderbench.storage.serving import Served


@dataclass(frozen=True)
class Trial:
    verdict: Verdict
    timings: list[RankTimings]
    run: dict[str, Any]
    versions: dict[str, str]
    costs: dict[str, float | None]


def run_trial(
    python: Path, task: MeasureTask, served: Served, samples: StoredSamples, *, log: Path, timeout_s: float
) -> Trial:
    evicted = None
    if task.warm:
        page_cache.warm(served.on_disk)
    else:
        evicted = page_cache.evict(served.on_disk)

    memory = MemoryWatch()
    helpers = tuple(filter(None, (os.getpid(), served.server_pid)))
    reports: list[RankReport] = run_in_library(
        python,
        task.code,
        "loaderbench.measure.ranks",
        replace(task, helper_pids=helpers),
        log=log,
        timeout_s=timeout_s,
        # Numba refuses more threads than this, which it reads on import.
        variables={"NUMBA_NUM_THREADS": str(max(task.workers, len(os.sched_getaffinity(0))))},
        watch=memory,
    )

    busy = [report.busy_workers for report in reports if report.busy_workers is not None]
    origin = min(report.began for report in reports)
    return Trial(
        verdict=check_delivery(task, samples, reports),
        timings=[
            RankTimings(
                setup_s=report.setup_s,
                warmup=report.warmup and _since(origin, report.warmup),
                timed=_since(origin, report.timed),
            )
            for report in reports
        ],
        run=reports[0].run | {"evicted": evicted, "idle_workers": task.workers - min(busy) if busy else None},
        versions=reports[0].versions,
        costs={
            "cpu_s": reports[0].cpu_s or None,  # under one clock tick
            "other_cpu_s": max(0, reports[0].other_cpu_s),
            "peak_pss_bytes": memory.peak_pss_bytes,
            "peak_shm_bytes": memory.peak_shm_bytes,
            **_traffic(served, reports),
        },
    )


def _traffic(served: Served, reports: list[RankReport]) -> dict[str, float | None]:
    """What crossed the emulated link during the timed pass, and during set-up."""
    if served.link is None:
        return {}
    start = min(report.timed["start"] for report in reports)
    opened = max(report.began + report.setup_s for report in reports)
    return {
        "setup_bytes_fetched": sum(size for when, size in served.link.deliveries if when < opened),
        "bytes_fetched": sum(size for when, size in served.link.deliveries if when >= start),
        "requests": sum(when >= start for when in served.link.requests),
    }


def _since(origin: float, timings: Pass) -> Pass:
    def shifted(times: list[float]) -> list[float]:
        return [round(time - origin, 6) for time in times]

    return Pass(
        start=round(timings["start"] - origin, 6),
        epoch=timings["epoch"],
        size=timings["size"],
        requested=shifted(timings["requested"]),
        arrived=shifted(timings["arrived"]),
        ended=shifted(timings["ended"]),
    )
