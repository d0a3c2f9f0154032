"""Divide samples into shards."""

import math
from dataclasses import dataclass
from itertools import pairwise

from loaderbench.api import Samples
from loaderbench.libraries.shared.loading import LoaderOptions

SHARD_MULTIPLE = 16
LARGEST_SHARD_MB = 128


@dataclass(frozen=True)
class ShardOptions(LoaderOptions):
    shard_mb: float | None = None
    shuffle_buffer: int = 1000


def shard_ranges(samples: Samples, shard_mb: float | None) -> list[range]:
    """Return the ids of each shard. Without `shard_mb`, the count divides evenly among ranks and workers."""
    megabytes = samples.image_bytes / 1e6
    if shard_mb is None:
        count = SHARD_MULTIPLE * math.ceil(megabytes / LARGEST_SHARD_MB / SHARD_MULTIPLE)
    elif shard_mb > 0:
        count = math.ceil(megabytes / shard_mb)
    else:
        raise ValueError(f"shard_mb must be above 0, not {shard_mb}")
    count = min(count, len(samples))
    edges = [shard * len(samples) // count for shard in range(count + 1)]
    return [range(start, stop) for start, stop in pairwise(edges)]
