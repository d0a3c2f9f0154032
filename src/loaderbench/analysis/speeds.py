"""Compute the statistics of one record from its raw timings, with the standard library alone."""

from collections import Counter
from itertools import pairwise
from statistics import fmean, median
from typing import Any

from loaderbench.records import Pass, RankTimings, Record
from loaderbench.worker.task import WARMUP_BATCHES


def statistics_of(record: Record) -> dict[str, float | None]:
    ranks = record["timings"]
    passes = [rank["timed"] for rank in ranks]
    nonempty = [timed for timed in passes if timed["size"]]
    start = min(timed["start"] for timed in passes)
    timed_s = max(timed["ended"][-1] for timed in nonempty) - start
    samples = sum(sum(timed["size"]) for timed in passes)
    setup_s = max(rank["setup_s"] for rank in ranks)
    consuming_s = fmean(sum(timed["ended"]) - sum(timed["arrived"]) for timed in passes)
    cpu_s, other_cpu_s = record["costs"].get("cpu_s"), record["costs"].get("other_cpu_s")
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
        "utilisation": fmean(map(utilisation, nonempty)),
        "cpu_s_per_1k": None if cpu_s is None else 1000 * cpu_s / samples,
        "other_cores": None if other_cpu_s is None else other_cpu_s / timed_s,
    }


def utilisation(timed: Pass) -> float:
    """Return the consumer's share of the time, without each epoch's first wait, as MLPerf Storage does."""
    working = sum(timed["ended"]) - sum(timed["arrived"])
    steps = zip(pairwise(timed["epoch"]), timed["ended"], timed["arrived"][1:], strict=False)
    waiting = sum(arrived - ended for (earlier, later), ended, arrived in steps if earlier == later)
    return working / (working + waiting) if working > 0 else 0


def traffic_of(record: Record) -> dict[str, float | None]:
    if not (traffic := record.get("traffic")):
        return {}
    fetched = sum(epoch["bytes_fetched"] for epoch in traffic["epochs"])
    share = fetched / len(traffic["epochs"]) / record["data"]["stored_bytes"]
    return {
        "bytes_fetched": fetched,
        "requests": sum(epoch["requests"] for epoch in traffic["epochs"]),
        "setup_bytes_fetched": traffic["setup"]["bytes_fetched"],
        "share_of_stored_bytes": share if record["checks"]["checked"] == "full" else None,
    }


def by_epoch(record: Record) -> list[dict[str, Any]]:
    """Return a row for each epoch, timed from the end of the one before so that they add up to the pass."""
    passes, traffic = [rank["timed"] for rank in record["timings"]], record.get("traffic")
    samples: Counter[int] = Counter()
    ends = {0: min(timed["start"] for timed in passes)}
    for timed in passes:
        for epoch, size, ended in zip(timed["epoch"], timed["size"], timed["ended"], strict=True):
            samples[epoch] += size
            ends[epoch] = max(ended, ends.get(epoch, 0))
    return [
        {
            "epoch": epoch,
            "samples": samples[epoch],
            "seconds": (seconds := ends[epoch] - ends[epoch - 1]),
            "samples_per_s": samples[epoch] / seconds,
            **(traffic["epochs"][epoch - 1] if traffic else {}),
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
