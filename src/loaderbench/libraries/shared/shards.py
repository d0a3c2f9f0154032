"""Divide samples into shards, and put the shards in each epoch's order."""

import math
import multiprocessing
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ...api import Epochs, Samples
from .loading import LoaderOptions

# These divide evenly among most counts of ranks and workers. A larger count is a multiple of the last.
EVEN_COUNTS = (1, 2, 4, 6, 12, 24, 48)
# Data below SMALL_MB gets fewer, since the request for each shard would outweigh its bytes.
USUAL_COUNT, SMALL_COUNT, SMALL_MB = 48, 24, 100
LARGEST_SHARD_MB = 128


@dataclass(frozen=True)
class ShardOptions(LoaderOptions):
    shard_mb: float | None = None
    shuffle_buffer: int = 1000


def shard_count(samples: Samples, largest_mb: float, *, fewest: int | None = None) -> int:
    """Return a count that divides evenly, and that by default is enough for many workers."""
    if largest_mb <= 0:
        raise ValueError(f"a shard's size must be above 0, not {largest_mb}")
    megabytes = samples.image_bytes / 1e6
    fewest = fewest or (SMALL_COUNT if megabytes < SMALL_MB else USUAL_COUNT)
    needed = max(fewest, megabytes / largest_mb)
    multiple = EVEN_COUNTS[-1] * math.ceil(needed / EVEN_COUNTS[-1])
    return min(next((count for count in EVEN_COUNTS if count >= needed), multiple), len(samples))


def shard_ranges(samples: Samples, shard_mb: float | None) -> list[range]:
    """Return the ids of each shard."""
    if shard_mb is None:
        count = shard_count(samples, LARGEST_SHARD_MB)
    else:
        count = shard_count(samples, shard_mb, fewest=1)
    edges = [shard * len(samples) // count for shard in range(count + 1)]
    return [range(start, stop) for start, stop in pairwise(edges)]


class ShardShuffle:
    """Shuffles the shards alike in every rank and worker, so that each can then take its own share."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._epoch = multiprocessing.RawValue("q")  # shared, for workers that outlast an epoch

    def __call__(self, shards: Iterable[Any]) -> Iterator[Any]:
        order = list(shards)
        random.Random(self._seed + self._epoch.value).shuffle(order)
        yield from order

    def epochs_of(self, loader: Any) -> Epochs:
        def epoch(number: int) -> Any:
            self._epoch.value = number
            return loader

        return epoch
