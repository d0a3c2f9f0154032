"""Find readers of a stream that pack the same documents, though they never make the same rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from loaderbench.check.rules.identity import Reader
from loaderbench.check.rules.usage import Epoch, is_whole

FEWEST_WINDOWS, BEYOND_CHANCE = 30, 4
# Readers of all documents share nine windows in ten, or a fifth after a fifth of the epoch. Sound ones share
# under one in twenty.
SHARED_IF_WHOLE, SHARED_IF_CUT, SHARED_IF_SOUND = 0.4, 0.12, 0.05


class Sharing(NamedTuple):
    share: float  # of the windows of the reader with fewer
    chance: float  # the share of a reader's windows that come again in its own batches
    length: int
    readers: tuple[Reader, Reader]


def _sharings(epoch: Epoch) -> Iterator[Sharing]:
    windows: dict[int, dict[Reader, Counter[int]]] = defaultdict(lambda: defaultdict(Counter))
    for one in epoch:
        for note in one.notes:
            for length, hashes in note.windows.items():
                windows[length][one.rank, note.worker].update(hashes)
    for length, by_reader in windows.items():
        by_reader = {reader: found for reader, found in by_reader.items() if len(found) >= FEWEST_WINDOWS}
        chance = {
            reader: sum(times > 1 for times in found.values()) / len(found)
            for reader, found in by_reader.items()
        }
        for first, second in combinations(by_reader, 2):
            shared = len(by_reader[first].keys() & by_reader[second].keys())
            fewer = min(len(by_reader[first]), len(by_reader[second]))
            yield Sharing(shared / fewer, max(chance[first], chance[second]), length, (first, second))


def overlapping(epoch: Epoch) -> list[Sharing]:
    least = SHARED_IF_WHOLE if is_whole(epoch) else SHARED_IF_CUT
    return [one for one in _sharings(epoch) if one.share >= max(least, BEYOND_CHANCE * one.chance)]


def are_distinct(epoch: Epoch) -> bool | None:
    """Tell whether the readers surely have different text, or return None if they deliver no tokens."""
    if not any(note.windows for one in epoch for note in one.notes):
        return None
    shares = [one.share - 2 * one.chance for one in _sharings(epoch)]
    return bool(shares) and max(shares) < SHARED_IF_SOUND
