"""Count what crossed the emulated link in each phase. Other storage is not counted."""

import math
from itertools import pairwise

from loaderbench.records import Traffic, TrafficByPhase
from loaderbench.storage.link import Link
from loaderbench.worker.task import RankReport


def count_traffic(link: Link, reports: list[RankReport]) -> TrafficByPhase:
    def between(start: float, end: float) -> Traffic:
        return Traffic(
            bytes_fetched=sum(size for when, size in link.deliveries if start <= when < end),
            requests=sum(start <= when < end for when in link.requests),
        )

    # Ranks wait for each other between epochs, so an epoch begins when its first batch is asked for.
    starts: dict[int, float] = {}
    for report in reports:
        for epoch, requested in zip(report.timed["epoch"], report.timed["requested"], strict=True):
            starts[epoch] = min(requested, starts.get(epoch, math.inf))
    return TrafficByPhase(
        setup=between(0, max(report.began + report.setup_s for report in reports)),
        epochs=[between(*span) for span in pairwise([*sorted(starts.values()), reports[0].ended])],
    )
