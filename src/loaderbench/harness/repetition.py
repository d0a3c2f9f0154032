"""Measure one repetition of a cell: prepare the page cache, run the ranks, and check what they delivered."""

import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from loaderbench.harness.checks import check_delivery
from loaderbench.harness.launch.isolation import NUMBA_THREADS
from loaderbench.harness.launch.launcher import POLL_S, Launcher, Watch
from loaderbench.harness.launch.servers import RunningJob
from loaderbench.harness.resuming import stop_and_resume
from loaderbench.harness.timing.disturbance import PULSE_S, THROTTLED, Monitor
from loaderbench.harness.timing.memory import MemoryWatch
from loaderbench.harness.timing.passes import Conductor, MadePass, Policy, passes_that_count, watching
from loaderbench.harness.timing.slicing import Pauses
from loaderbench.harness.timing.throttling import Refusals
from loaderbench.harness.timing.traffic import count_epochs, count_traffic
from loaderbench.harness.timing.yardstick import Yardstick
from loaderbench.hints import retry_hint
from loaderbench.records import (
    CellError,
    Checks,
    Costs,
    Pass,
    PassCosts,
    RankTimings,
    Resumed,
    RunFacts,
    TimedPass,
    TrafficByPhase,
)
from loaderbench.samples import Targets
from loaderbench.storage import page_cache
from loaderbench.storage.link import EmulatedLink
from loaderbench.storage.location import DataLocation
from loaderbench.system.heartbeat import JobPhase
from loaderbench.system.limits import usable_cores
from loaderbench.worker.task import MeasureTask, PieceReport, RankReport


@dataclass
class Measurement:
    """Holds what a repetition adds to its record. Any fault makes the record invalid."""

    checks: Checks
    faults: list[str]
    timings: list[RankTimings]
    passes: list[TimedPass]
    run: RunFacts
    versions: dict[str, str]
    costs: Costs
    traffic: TrafficByPhase | None
    resumed: Resumed | None = None


def run_repetition(
    launcher: Launcher,
    task: MeasureTask,
    policy: Policy,
    data: DataLocation,
    samples: Targets,
    refusals: Refusals,
) -> Measurement:
    """Run the ranks and check them. If their start was disturbed, run them again in new processes."""
    task = replace(task, refusal_notes=refusals.notes)
    abandoned: list[TimedPass] = []
    with watching(policy, data.helpers, refusals) as (monitor, yardstick):
        while True:
            measured, disturbance = _measure(launcher, task, policy, data, samples, monitor, yardstick)
            if measured.faults or not disturbance or not monitor.may_try_again(disturbance):
                break
            abandoned += [timed | {"counted": False} for timed in measured.passes]
        in_counted_passes = [timed["disturbance"] for timed in measured.passes if timed["counted"]]
        if THROTTLED in (disturbance, *in_counted_passes):
            raise CellError("failed", "every try was held up, so no speed would be the library's")
        measured.passes = abandoned + measured.passes
        if task.resumes and not measured.faults:
            measured.resumed, measured.faults = stop_and_resume(
                lambda piece: _run_piece(launcher, piece, data, monitor), task, samples
            )
    return measured


def _measure(
    launcher: Launcher,
    task: MeasureTask,
    policy: Policy,
    data: DataLocation,
    samples: Targets,
    monitor: Monitor,
    yardstick: Yardstick | None,
) -> tuple[Measurement, str]:
    """Run the ranks once. Also return what disturbed their start, if anything did."""
    evicted = page_cache.prepare(data.on_disk, is_warm=task.warm)
    memory = MemoryWatch(task.ranks)
    conductor = Conductor(policy, monitor, yardstick, memory, is_cold=not task.warm)
    reports: list[RankReport] = run_ranks(launcher, task, data, conductor)

    began = min(report.began for report in reports)
    made, pauses = conductor.made, conductor.pauses
    disturbance = monitor.interruption(began, made[0].before.when)
    if not task.warm:  # a cold start's set-up is part of its one pass, so what disturbs either disturbs both
        if not disturbance or made[0].disturbance == THROTTLED:
            disturbance = made[0].disturbance
        made[0].disturbance = disturbance

    counted = passes_that_count(made)
    passes = []
    for one, *by_rank in zip(made, *(report.passes for report in reports), strict=True):
        passes.append(_describe_pass(one, list(by_rank), pauses, began, data.link, is_counted=one in counted))
    first = next(timed for timed in passes if timed["counted"])
    timings = []
    for report, timed in zip(reports, first["ranks"], strict=True):
        warmup = report.warmup and _on_loader_clock(report.warmup, pauses, began)
        timings.append(RankTimings(setup_s=report.setup_s, warmup=warmup, timed=timed))

    traffic = None
    if data.link:
        set_up_at = max(report.began + report.setup_s for report in reports)
        in_setup = count_traffic(data.link, began, set_up_at)
        traffic = TrafficByPhase(setup=in_setup, epochs=first["traffic"] or [])
    busy = [report.busy_workers for report in reports if report.busy_workers is not None]
    idle_workers = task.workers - min(busy) if busy else None
    checks, faults = check_delivery(task, samples, reports)
    measured = Measurement(
        checks=checks,
        faults=faults,
        timings=timings,
        passes=passes,
        run={**reports[0].run, "evicted": evicted, "idle_workers": idle_workers},
        versions=reports[0].versions,
        costs={
            **first["costs"],
            "peak_pss_bytes": memory.peak_pss_bytes,
            "peak_shm_bytes": memory.peak_shm_bytes,
        },
        traffic=traffic,
    )
    return measured, disturbance


def _run_piece(
    launcher: Launcher, piece: MeasureTask, data: DataLocation, monitor: Monitor
) -> list[PieceReport]:
    """Run one piece of an epoch. A resumed one is timed to its first batch, which nothing may hold up."""

    def watch(job: RunningJob, *_: object) -> None:
        time.sleep(POLL_S)
        monitor.look_for_stops(job.pid)

    while True:
        page_cache.prepare(data.on_disk, is_warm=piece.warm)
        reports: list[PieceReport] = run_ranks(launcher, piece, data, watch)
        began = min(report.began for report in reports)
        # The host may learn of its own suspension a moment after the rank has gone on.
        ended = max(report.began + (report.first_batch_s or 0) for report in reports) + PULSE_S
        interruption = monitor.interruption(began, ended) if piece.piece and piece.piece.states else None
        if not interruption:
            return reports
        if not monitor.may_try_again(interruption):
            raise CellError("failed", f"it was {interruption} while it resumed. {retry_hint().capitalize()}")


def run_ranks(launcher: Launcher, task: MeasureTask, data: DataLocation, watch: Watch) -> list[Any]:
    """Run the ranks to their end, and return their reports."""
    variables = {NUMBA_THREADS: str(task.workers)} if task.workers > usable_cores() else {}
    if data.s3 and data.s3.ca_bundle:
        variables |= dict.fromkeys(("AWS_CA_BUNDLE", "SSL_CERT_FILE"), data.s3.ca_bundle)
    secrets = (data.s3.secret_key, data.s3.session_token) if data.s3 else ()

    def watch_storage_too(job: RunningJob, phase: JobPhase, stalled_s: float) -> None:
        watch(job, phase, stalled_s)
        if phase != JobPhase.IMPORT:
            data.on_stall(stalled_s)

    return launcher.run("ranks", task, watch=watch_storage_too, variables=variables, secrets=secrets)


def _describe_pass(
    made: MadePass,
    ranks: list[Pass],
    pauses: Pauses,
    began: float,
    link: EmulatedLink | None,
    *,
    is_counted: bool,
) -> TimedPass:
    cpu_s = made.after.since(made.before)
    # None stands for less than one tick of the clock.
    costs = PassCosts(cpu_s=cpu_s["loader"] or None, other_cpu_s=cpu_s["other"])
    if "server" in cpu_s:
        costs["server_cpu_s"], costs["link_cpu_s"] = cpu_s["server"], cpu_s["link"]
    turn = pauses.mean_turn(made.span) if made.is_sliced else None
    starts = [timings["start"] for timings in ranks]
    ends = [timings["ended"][-1] for timings in ranks if timings["ended"]]
    return TimedPass(
        started_at=_date(min(starts)),
        ended_at=_date(max(starts + ends)),
        ranks=[_on_loader_clock(timings, pauses, began) for timings in ranks],
        counted=is_counted,
        disturbance=made.disturbance,
        yardstick_per_s=turn.together if turn else None,
        yardstick_alone_per_s=turn.alone if turn else None,
        other_cores=made.after.other_cores(made.before),
        costs=costs,
        traffic=count_epochs(link, ranks, made.after.when) if link else None,
    )


def _date(when: float) -> str:
    timestamp = time.time() - time.monotonic() + when
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="microseconds")


def _on_loader_clock(timings: Pass, pauses: Pauses, began: float) -> Pass:
    """Give a pass's times in seconds since set-up began, less those for which the loader was paused."""

    def convert(when: float) -> float:
        return round(pauses.own_time(when) - began, 6)

    return Pass(
        start=convert(timings["start"]),
        epoch=timings["epoch"],
        size=timings["size"],
        requested=list(map(convert, timings["requested"])),
        arrived=list(map(convert, timings["arrived"])),
        ended=list(map(convert, timings["ended"])),
    )
