"""One repetition, from the host: prepare the page cache, run the ranks, check them, and report."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from loaderbench.harness.checks import Verdict, check_delivery
from loaderbench.harness.launch.isolation import NUMBA_THREADS
from loaderbench.harness.launch.processes import POLL_S, run_in_library
from loaderbench.harness.launch.redaction import redacted
from loaderbench.harness.launch.servers import LibraryProcess
from loaderbench.harness.resuming import stop_and_resume
from loaderbench.harness.timing.disturbance import PULSE_S, THROTTLED, Monitor
from loaderbench.harness.timing.memory import MemoryWatch
from loaderbench.harness.timing.passes import Conductor, MadePass, Policy, passes_that_count, watching
from loaderbench.harness.timing.throttling import Refusals
from loaderbench.harness.timing.traffic import count_epochs, count_traffic
from loaderbench.harness.timing.yardstick import Yardstick
from loaderbench.hints import retry_hint
from loaderbench.records import (
    CellError,
    Costs,
    Pass,
    PassCosts,
    RankTimings,
    Resumed,
    RunFacts,
    TimedPass,
    TrafficByPhase,
)
from loaderbench.samples import StoredSamples
from loaderbench.storage import page_cache
from loaderbench.storage.location import DataLocation
from loaderbench.system.heartbeat import Phase
from loaderbench.system.limits import usable_cores
from loaderbench.worker.task import MeasureTask, PieceReport, RankReport


@dataclass(frozen=True)
class Trial:
    verdict: Verdict
    timings: list[RankTimings]
    passes: list[TimedPass]
    run: RunFacts
    versions: dict[str, str]
    costs: Costs
    traffic: TrafficByPhase | None
    resumed: Resumed | None = None


@dataclass(frozen=True)
class Launch:
    """Says how to start the ranks. The fields are those of `run_in_library`."""

    python: Path
    log: Path
    timeout_s: float
    imported: dict[str, str] | None = None
    server: str | None = None


def run_trial(
    launch: Launch,
    task: MeasureTask,
    policy: Policy,
    data: DataLocation,
    samples: StoredSamples,
    refusals: Refusals,
) -> Trial:
    """Run the ranks, and check what they delivered. A start that was disturbed is made again, anew."""
    task, abandoned = replace(task, refusal_notes=refusals.notes), list[TimedPass]()
    with watching(policy, data.helpers, refusals) as (monitor, yardstick):
        while True:
            trial, disturbance = _run_ranks(launch, task, policy, data, samples, monitor, yardstick)
            if trial.verdict.faults or not disturbance or not monitor.may_try_again(disturbance):
                break
            abandoned += [timed | {"counted": False} for timed in trial.passes]
        if THROTTLED in (disturbance, *(timed["disturbance"] for timed in trial.passes if timed["counted"])):
            raise CellError("failed", "every try was held up, so no speed would be the library's")
        trial = replace(trial, passes=abandoned + trial.passes)
        if not task.resumes or trial.verdict.faults:
            return trial
        resumed, faults = stop_and_resume(partial(_run_piece, launch, data, monitor), task, samples)
    return replace(trial, resumed=resumed, verdict=replace(trial.verdict, faults=faults))


def _run_piece(launch: Launch, data: DataLocation, monitor: Monitor, piece: MeasureTask) -> list[PieceReport]:
    """Run one piece of a resumed epoch. The second is timed to its first batch, which nothing may hold up."""

    def watch(process: LibraryProcess, *_: object) -> None:
        time.sleep(POLL_S)
        monitor.look_for_stops(process.pid)

    while True:
        _prepare_page_cache(piece, data)
        reports: list[PieceReport] = _start_ranks(launch, piece, data, watch)
        began = min(report.began for report in reports)
        # The host may learn of its own suspension a moment after the rank has gone on.
        ended = max(report.began + (report.first_batch_s or 0) for report in reports) + PULSE_S
        if not (piece.saved_states and (interruption := monitor.interruption(began, ended))):
            return reports
        if not monitor.may_try_again(interruption):
            raise CellError("failed", f"it was {interruption} while it resumed. {retry_hint().capitalize()}")


def _prepare_page_cache(task: MeasureTask, data: DataLocation) -> bool | None:
    """Fill or empty the page cache. For a cold start on a disk, return whether the emptying worked."""
    if data.on_disk and task.warm:
        page_cache.warm(data.on_disk)
    elif data.on_disk:
        return page_cache.evict(data.on_disk)
    return None


def _start_ranks(
    launch: Launch,
    task: MeasureTask,
    data: DataLocation,
    conduct: Callable[[LibraryProcess, Phase, float], None],
) -> list[Any]:
    """Run the ranks to their end, and return their reports."""
    variables = {NUMBA_THREADS: str(task.workers)} if task.workers > usable_cores() else {}
    secrets = []
    if s3 := data.s3:
        secrets = list(filter(None, (s3.secret_key, s3.session_token)))
        variables |= dict.fromkeys(("AWS_CA_BUNDLE", "SSL_CERT_FILE"), s3.ca_bundle) if s3.ca_bundle else {}

    def watch(process: LibraryProcess, phase: Phase, stalled_s: float) -> None:
        conduct(process, phase, stalled_s)
        if phase != Phase.IMPORT:
            data.on_stall(stalled_s)

    with redacted(secrets, launch.log):
        return run_in_library(
            code=task.code,
            module="loaderbench.worker.ranks",
            task=task,
            variables=variables,
            watch=watch,
            **vars(launch),
        )


def _run_ranks(
    launch: Launch,
    task: MeasureTask,
    policy: Policy,
    data: DataLocation,
    samples: StoredSamples,
    monitor: Monitor,
    yardstick: Yardstick | None,
) -> tuple[Trial, str]:
    """Run the ranks once. Also return what disturbed the start, which only new processes can repeat."""
    evicted, memory = _prepare_page_cache(task, data), MemoryWatch(task.ranks)
    conductor = Conductor(policy, monitor, yardstick, memory, is_cold=not task.warm)
    reports: list[RankReport] = _start_ranks(launch, task, data, conductor)

    began, made = min(report.began for report in reports), conductor.made
    disturbance = monitor.interruption(began, made[0].before.when)
    if not task.warm:  # its set-up is part of its time
        is_throttled = made[0].disturbance == THROTTLED
        disturbance = made[0].disturbance = THROTTLED if is_throttled else disturbance or made[0].disturbance

    def own_time(when: float) -> float:
        return round(conductor.pauses.own_time(when) - began, 6)

    counted = passes_that_count(made)
    passes = [
        _describe(one, list(timings), conductor, data, own_time) | {"counted": one in counted}
        for one, *timings in zip(made, *(report.passes for report in reports), strict=True)
    ]
    first = next(timed for timed in passes if timed["counted"])
    busy = [report.busy_workers for report in reports if report.busy_workers is not None]
    set_up_at = max(report.began + report.setup_s for report in reports)
    traffic = None
    if data.link:
        traffic = TrafficByPhase(
            setup=count_traffic(data.link, began, set_up_at), epochs=first["traffic"] or []
        )
    trial = Trial(
        verdict=check_delivery(task, samples, reports),
        timings=[
            RankTimings(
                setup_s=report.setup_s,
                warmup=report.warmup and _convert(report.warmup, own_time),
                timed=timed,
            )
            for report, timed in zip(reports, first["ranks"], strict=True)
        ],
        passes=passes,
        run={
            **reports[0].run,
            "evicted": evicted,
            "idle_workers": task.workers - min(busy) if busy else None,
        },
        versions=reports[0].versions,
        costs={
            **first["costs"],
            "peak_pss_bytes": memory.peak_pss_bytes,
            "peak_shm_bytes": memory.peak_shm_bytes,
        },
        traffic=traffic,
    )
    return trial, disturbance


def _describe(
    made: MadePass,
    ranks: list[Pass],
    conductor: Conductor,
    data: DataLocation,
    own_time: Callable[[float], float],
) -> TimedPass:
    cpu_s = made.after.since(made.before)
    # None stands for less than one tick of the clock.
    costs = PassCosts(cpu_s=cpu_s["loader"] or None, other_cpu_s=cpu_s["other"])
    if "server" in cpu_s:
        costs["server_cpu_s"], costs["link_cpu_s"] = cpu_s["server"], cpu_s["link"]
    turn = conductor.pauses.mean_turn(made.span) if made.is_sliced else None
    return TimedPass(
        started_at=_date(min(timings["start"] for timings in ranks)),
        ended_at=_date(max(when for timings in ranks for when in (timings["start"], *timings["ended"][-1:]))),
        ranks=[_convert(timings, own_time) for timings in ranks],
        counted=True,
        disturbance=made.disturbance,
        yardstick_per_s=turn.together if turn else None,
        yardstick_alone_per_s=turn.alone if turn else None,
        other_cores=made.after.other_cores(made.before),
        costs=costs,
        traffic=count_epochs(data.link, ranks, made.after.when) if data.link else None,
    )


def _date(when: float) -> str:
    return datetime.fromtimestamp(time.time() - time.monotonic() + when, UTC).isoformat(
        timespec="microseconds"
    )


def _convert(timings: Pass, own_time: Callable[[float], float]) -> Pass:
    return Pass(
        start=own_time(timings["start"]),
        epoch=timings["epoch"],
        size=timings["size"],
        requested=list(map(own_time, timings["requested"])),
        arrived=list(map(own_time, timings["arrived"])),
        ended=list(map(own_time, timings["ended"])),
    )
