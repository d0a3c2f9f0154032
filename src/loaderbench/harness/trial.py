"""One run of the ranks, from the host: prepare the page cache, watch, check, and report."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from loaderbench.harness.checks import Verdict, check_delivery
from loaderbench.harness.memory import MemoryWatch
from loaderbench.harness.processes import run_in_library
from loaderbench.harness.redaction import redacted
from loaderbench.harness.traffic import count_traffic
from loaderbench.records import Costs, Pass, RankTimings, RunFacts, TrafficByPhase
from loaderbench.samples import StoredSamples
from loaderbench.storage import page_cache
from loaderbench.storage.location import DataLocation
from loaderbench.system.heartbeat import Phase
from loaderbench.system.limits import usable_cores
from loaderbench.worker.task import MeasureTask, RankReport


@dataclass(frozen=True)
class Trial:
    verdict: Verdict
    timings: list[RankTimings]
    run: RunFacts
    versions: dict[str, str]
    costs: Costs
    traffic: TrafficByPhase | None


def run_trial(
    python: Path,
    task: MeasureTask,
    data: DataLocation,
    samples: StoredSamples,
    *,
    log: Path,
    timeout_s: float,
    imported: dict[str, str] | None = None,
) -> Trial:
    """Run the ranks once, and check what they delivered. `imported` is as in `run_in_library`."""
    evicted = None
    if data.on_disk and task.warm:
        page_cache.warm(data.on_disk)
    elif data.on_disk:
        evicted = page_cache.evict(data.on_disk)

    # Numba refuses more threads than this, which it reads on import.
    variables = {"NUMBA_NUM_THREADS": str(max(task.workers, usable_cores()))}
    secrets = []
    if s3 := data.s3:
        secrets = list(filter(None, (s3.secret_key, s3.session_token)))
        variables |= dict.fromkeys(("AWS_CA_BUNDLE", "SSL_CERT_FILE"), s3.ca_bundle) if s3.ca_bundle else {}
    memory = MemoryWatch()

    def watch(root: int, phase: Phase, stalled_s: float) -> None:
        memory(root, phase)
        if phase != Phase.IMPORT:
            data.on_stall(stalled_s)

    with redacted(secrets, log):
        reports: list[RankReport] = run_in_library(
            python,
            task.code,
            "loaderbench.worker.ranks",
            replace(task, helpers={"host": str(os.getpid()), **data.helpers}),
            log=log,
            timeout_s=timeout_s,
            variables=variables,
            watch=watch,
            imported=imported,
        )

    busy = [report.busy_workers for report in reports if report.busy_workers is not None]
    idle_workers = task.workers - min(busy) if busy else None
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
        run={**reports[0].run, "evicted": evicted, "idle_workers": idle_workers},
        versions=reports[0].versions,
        costs=_costs(reports[0].cpu_s, memory),
        traffic=count_traffic(data.link, reports) if data.link else None,
    )


def _costs(cpu_s: dict[str, float], memory: MemoryWatch) -> Costs:
    costs = Costs(
        cpu_s=cpu_s["loader"] or None,  # under one clock tick
        # The link is a thread of the host's.
        other_cpu_s=max(0, cpu_s["machine"] - cpu_s["loader"] - cpu_s["host"] - cpu_s.get("server", 0)),
        peak_pss_bytes=memory.peak_pss_bytes,
        peak_shm_bytes=memory.peak_shm_bytes,
    )
    if "server" in cpu_s:
        costs["server_cpu_s"], costs["link_cpu_s"] = cpu_s["server"], cpu_s["link"]
    return costs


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
