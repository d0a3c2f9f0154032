"""Compute the statistics of one record from its raw timings, with the standard library alone."""

import math
from collections import Counter
from itertools import pairwise, zip_longest
from statistics import fmean, median, stdev
from typing import Any

from loaderbench.analysis.statistics.feeding import BusyShare
from loaderbench.records import Pass, RankTimings, Record, TimedPass, seconds_of
from loaderbench.worker.task import WARMUP_BATCHES

COUNTS = ("samples", "bytes_fetched", "requests", "setup_bytes_fetched")


def statistics_of(record: Record) -> dict[str, Any]:
    """Return a record's speed, times and costs, as means over the passes that count."""
    counted = [timed for timed in record["passes"] if timed["counted"]]
    has_cpu = any(timed["costs"]["cpu_s"] for timed in counted)  # a short pass may take under one clock tick
    each = [
        _statistics_of_pass(record, timed, has_cpu=has_cpu) | _traffic_of(record, timed) for timed in counted
    ]
    mean: dict[str, Any] = {name: _mean([one[name] for one in each]) for name in each[0]}
    busy = BusyShare.of(1 - mean["wait_share"], mean["first_wait_share"], mean.pop("batches"))
    mean["utilisation"] = mean["utilisation"] if busy.is_known else None
    yardstick, speeds = _yardstick_of(record, counted)
    corrected = [math.log(one["samples_per_s"] / speed) for one, speed in zip(each, speeds, strict=True)]
    mean |= {name: round(mean[name]) for name in COUNTS if name in mean}
    return mean | {
        "samples_per_s": mean["samples"] / mean["timed_s"],
        "yardstick_per_s": None,
        **yardstick,
        "busy_cores": _busy_cores(counted),
        "passes": len(counted),
        "pass_deviation": stdev(corrected) if len(counted) > 1 else None,
        "sliced": counted[0]["yardstick_per_s"] is not None,
        "disturbed": any(timed["disturbance"] for timed in counted),
        "disturbed_passes": sum(bool(timed["disturbance"]) for timed in record["passes"]),
    }


def _yardstick_of(record: Record, passes: list[TimedPass]) -> tuple[dict[str, float], list[float]]:
    """Return the columns of the yardstick's mean speeds, and its effective speed in each pass."""
    seconds = [seconds_of(timed["ranks"]) for timed in passes]
    together = list(filter(None, (timed["yardstick_per_s"] for timed in passes)))
    alone = list(filter(None, (timed["yardstick_alone_per_s"] for timed in passes)))
    if not together:
        return {}, [1] * len(passes)
    means = {"yardstick_per_s": fmean(together, seconds)}
    if not alone:
        return means, together
    means["yardstick_alone_per_s"] = fmean(alone, seconds)
    job = _busy_cores(passes), record["machine"]["cores"], fmean(together) / fmean(alone)
    return means, [effective_yardstick(*turn, *job) for turn in zip(together, alone, strict=True)]


def effective_yardstick(
    together: float, alone: float, busy_cores: float, cores: float, usual_ratio: float
) -> float:
    """Return the speed of the yardstick that applies to a loader which keeps so many cores busy.

    The yardstick runs on all cores `together`, and on one `alone`. Two cores that share a physical one slow
    a loader only while it uses both. `usual_ratio` is the usual `together / alone` on that machine.
    """
    crowded_share = min(max(busy_cores - 1, 0) / max(cores - 1, 1), 1)
    return crowded_share * together + (1 - crowded_share) * usual_ratio * alone


def _busy_cores(passes: list[TimedPass]) -> float:
    cpu_s = sum(timed["costs"]["cpu_s"] or 0 for timed in passes)
    return cpu_s / sum(seconds_of(timed["ranks"]) for timed in passes)


def _mean(values: list[Any]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def _statistics_of_pass(record: Record, one: TimedPass, *, has_cpu: bool) -> dict[str, Any]:
    ranks = record["timings"]
    passes, costs = one["ranks"], one["costs"]
    nonempty = [timed for timed in passes if timed["size"]]
    start = min(timed["start"] for timed in passes)
    timed_s = seconds_of(passes)
    samples = sum(sum(timed["size"]) for timed in passes)
    setup_s = max(rank["setup_s"] for rank in ranks)
    consuming_s = fmean(sum(timed["ended"]) - sum(timed["arrived"]) for timed in passes)
    return {
        "samples": samples,
        "samples_per_s": samples / timed_s,
        "paper_samples_per_s": paper_speed(ranks, record["cell"]["batch_size"]),
        "setup_s": setup_s,
        "first_batch_s": max(timed["arrived"][0] for timed in nonempty) - start,
        "timed_s": timed_s,
        "first_step_ratio": first_step_ratio(ranks[0]),
        "total_s": setup_s + timed_s,
        "wait_share": 1 - consuming_s / timed_s,
        "first_wait_share": fmean(map(first_waits_s, nonempty)) / timed_s,
        "utilisation": fmean(map(utilisation, nonempty)),
        "batches": fmean(len(timed["size"]) / len(set(timed["epoch"])) for timed in nonempty),
        "cpu_s_per_1k": 1000 * (costs["cpu_s"] or 0) / samples if has_cpu else None,
        "other_cores": one["other_cores"],
        "server_cpu_s": costs.get("server_cpu_s"),
        "link_cpu_s": costs.get("link_cpu_s"),
    }


def first_waits_s(timed: Pass) -> float:
    """Return how long a rank waited for the first batch of each epoch, together."""
    epochs, free_since = [0, *timed["epoch"]], [timed["start"], *timed["ended"]]
    steps = zip(pairwise(epochs), free_since, timed["arrived"], strict=False)
    return sum(arrived - ended for (earlier, later), ended, arrived in steps if earlier != later)


def utilisation(timed: Pass) -> float:
    """Return the consumer's share of the time, without each epoch's first wait, as MLPerf Storage does."""
    working = sum(timed["ended"]) - sum(timed["arrived"])
    steps = zip(pairwise(timed["epoch"]), timed["ended"], timed["arrived"][1:], strict=False)
    waiting = sum(arrived - ended for (earlier, later), ended, arrived in steps if earlier == later)
    return working / (working + waiting) if working > 0 else 0


def _traffic_of(record: Record, timed: TimedPass) -> dict[str, Any]:
    traffic, epochs = record.get("traffic"), timed["traffic"]
    if not (traffic and epochs):
        return {}
    fetched = sum(epoch["bytes_fetched"] for epoch in epochs)
    share = fetched / len(epochs) / record["data"]["stored_bytes"]
    return {
        "bytes_fetched": fetched,
        "requests": sum(epoch["requests"] for epoch in epochs),
        "setup_bytes_fetched": traffic["setup"]["bytes_fetched"],
        "share_of_stored_bytes": share if record["checks"]["checked"] == "full" else None,
    }


def by_pass(record: Record) -> list[dict[str, Any]]:
    """Return a row for each timed pass, with those that do not count."""
    rows = []
    for number, timed in enumerate(record["passes"], 1):
        samples = sum(sum(rank["size"]) for rank in timed["ranks"])
        seconds = seconds_of(timed["ranks"])
        row = {name: value for name, value in timed.items() if name not in ("ranks", "costs", "traffic")}
        row.update(samples=samples, timed_s=seconds, samples_per_s=samples / seconds)
        row.update(sliced=timed["yardstick_per_s"] is not None, disturbed=bool(timed["disturbance"]))
        rows.append(row | {"pass": number, "busy_cores": _busy_cores([timed])})
    return rows


def by_epoch(record: Record) -> list[dict[str, Any]]:
    """Return a row for each epoch, with its means over the passes that count."""
    passes = [_epochs_of(timed) for timed in record["passes"] if timed["counted"]]
    rows = []
    for alike in zip_longest(*passes):  # a time limit may end some passes an epoch sooner
        present = list(filter(None, alike))
        mean = {name: fmean(epoch[name] for epoch in present) for name in present[0]}
        counts = {name: round(value) for name, value in mean.items() if name != "seconds"}
        rows.append(mean | counts | {"samples_per_s": mean["samples"] / mean["seconds"]})
    return rows


def _epochs_of(one: TimedPass) -> list[dict[str, Any]]:
    """Return a pass's epochs, each timed from the end of the one before so that they add up to it."""
    samples: Counter[int] = Counter()
    ends = {0: min(timed["start"] for timed in one["ranks"])}
    for timed in one["ranks"]:
        for epoch, size, ended in zip(timed["epoch"], timed["size"], timed["ended"], strict=True):
            samples[epoch] += size
            ends[epoch] = max(ended, ends.get(epoch, 0))
    return [
        {
            "epoch": epoch,
            "samples": samples[epoch],
            "seconds": ends[epoch] - ends[epoch - 1],
            **(one["traffic"][epoch - 1] if one["traffic"] else {}),
        }
        for epoch in sorted(samples)
    ]


def first_batches(rank: RankTimings) -> Pass:
    """Return the run's first 11 batches, as far as its first epoch goes."""
    first = rank["warmup"] or rank["timed"]
    count = min(WARMUP_BATCHES, first["epoch"].count(first["epoch"][0])) if first["epoch"] else 0
    return Pass(
        start=first["start"],
        epoch=first["epoch"][:count],
        size=first["size"][:count],
        requested=first["requested"][:count],
        arrived=first["arrived"][:count],
        ended=first["ended"][:count],
    )


def opening_times(rank: RankTimings) -> list[float]:
    """Return when set-up ended and each of the first batches arrived, had the first pass begun at once."""
    batches = first_batches(rank)
    return [rank["setup_s"] + when - batches["start"] for when in (batches["start"], *batches["arrived"])]


def first_step_ratio(rank: RankTimings) -> float | None:
    """Return the time to the end of the run's first step, over the median time between later steps."""
    batches = first_batches(rank)
    later = [after - before for before, after in pairwise(batches["ended"])]
    return (batches["ended"][0] - batches["start"]) / median(later) if later else None


def paper_speed(ranks: list[RankTimings], batch_size: int) -> float | None:
    """Return the paper's estimate: each rank's mean speed between its early batches, summed over ranks."""
    speed = 0.0
    for rank in ranks:
        gaps = [later - earlier for earlier, later in pairwise(first_batches(rank)["arrived"][1:])]
        if not gaps:
            return None
        speed += fmean(batch_size / gap for gap in gaps)
    return speed
