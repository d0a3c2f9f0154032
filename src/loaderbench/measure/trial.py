"""One run of the ranks, from the host: prepare the page cache, watch, check, and report."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from loaderbench.measure.checks import Verdict, check_delivery
from loaderbench.measure.memory import MemoryWatch
from loaderbench.measure.task import MeasureTask, RankReport
from loaderbench.measure.traffic import count_traffic
from loaderbench.records import Pass, RankTimings, TrafficByPhase
from loaderbench.runtime.heartbeat import Phase
from loaderbench.runtime.limits import usable_cores
from loaderbench.runtime.processes import run_in_library
from loaderbench.runtime.redaction import redacted
from loaderbench.samples import StoredSamples
from loaderbench.storage import page_cache
from loaderbench.storage.served import Served


@dataclass(frozen=True)
class Trial:
    verdict: Verdict
    timings: list[RankTimings]
    run: dict[str, Any]
    versions: dict[str, str]
    costs: dict[str, float | None]
    traffic: TrafficByPhase | None


def run_trial(
    python: Path, task: MeasureTask, served: Served, samples: StoredSamples, *, log: Path, timeout_s: float
) -> Trial:
    evicted = None
    if served.on_disk and task.warm:
        page_cache.warm(served.on_disk)
    elif served.on_disk:
        evicted = page_cache.evict(served.on_disk)

    # Numba refuses more threads than this, which it reads on import.
    variables = {"NUMBA_NUM_THREADS": str(max(task.workers, usable_cores()))}
    secrets = []
    if s3 := served.s3:
        secrets = list(filter(None, (s3.secret_key, s3.session_token)))
        variables |= dict.fromkeys(("AWS_CA_BUNDLE", "SSL_CERT_FILE"), s3.ca_bundle) if s3.ca_bundle else {}
    memory = MemoryWatch()

    def watch(root: int, phase: Phase, stalled_s: float) -> None:
        memory(root, phase)
        if phase != Phase.IMPORT:
            served.on_stall(stalled_s)

    with redacted(secrets, log):
        reports: list[RankReport] = run_in_library(
            python,
            task.code,
            "loaderbench.measure.ranks",
            replace(task, helpers={"host": str(os.getpid()), **served.helpers}),
            log=log,
            timeout_s=timeout_s,
            variables=variables,
            watch=watch,
        )

    cpu_s = reports[0].cpu_s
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
            "cpu_s": cpu_s["own"] or None,  # under one clock tick
            # The link is a thread of the host's.
            "other_cpu_s": max(0, cpu_s["machine"] - cpu_s["own"] - cpu_s["host"] - cpu_s.get("server", 0)),
            **{f"{name}_cpu_s": cpu_s[name] for name in served.helpers},
            "peak_pss_bytes": memory.peak_pss_bytes,
            "peak_shm_bytes": memory.peak_shm_bytes,
        },
        traffic=count_traffic(served.link, reports) if served.link else None,
    )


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
