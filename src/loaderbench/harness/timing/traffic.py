"""Count what crossed the emulated link in each phase. Other storage is not counted."""

import math
from itertools import pairwise

from loaderbench.records import Pass, Traffic
from loaderbench.storage.link import EmulatedLink


def count_traffic(link: EmulatedLink, start: float, end: float) -> Traffic:
    return Traffic(
        bytes_fetched=sum(size for when, size in link.deliveries if start <= when < end),
        requests=sum(start <= when < end for when in link.requests),
    )


def count_epochs(link: EmulatedLink, ranks: list[Pass], end: float) -> list[Traffic]:
    """Return the traffic of each epoch of one pass."""
    # Ranks wait for each other between epochs, so an epoch begins when its first batch is asked for.
    starts: dict[int, float] = {}
    for timings in ranks:
        for epoch, requested in zip(timings["epoch"], timings["requested"], strict=True):
            starts[epoch] = min(requested, starts.get(epoch, math.inf))
    return [count_traffic(link, *span) for span in pairwise([*sorted(starts.values()), end])]
