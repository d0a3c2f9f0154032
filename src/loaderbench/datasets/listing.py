"""Hold what a reader finds before any image is opened, and draw a sample from it."""

import heapq
import random
import time
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from loaderbench.datasets.boxes import Boxes
from loaderbench.errors import UserError


class Entry(NamedTuple):
    source: Any  # what `Listing.read` needs to find the image; a file's name, if it has one
    target: int | Boxes  # 0 where there are no labels
    content: bytes | None = None  # once `Listing.blocks` has read it


class Skipped(NamedTuple):
    path: str  # relative to the data set's root
    reason: str


class Missing(Skipped):
    """A skip whose cause is a file that was not found, such as the image that a label names."""


class Blocks(NamedTuple):
    """Describes images that lie in blocks, such as Parquet's row groups, each of which is read as a whole."""

    number_of: Callable[[Any], int]  # the block of a source
    read: Callable[[Sequence[Entry]], Iterator[Entry]]  # adds the contents, in the order that is cheapest


@dataclass(frozen=True)
class Listing:
    classes: list[str]  # empty where there are no labels
    entries: Sequence[Entry]
    read: Callable[[Any], bytes]
    skipped: list[Skipped] = field(default_factory=list)
    concurrent_reads: int = 0  # 0 means one for each core
    layout: str = ""  # in words
    labels: str = ""  # the file or the folders that gave them
    notes: list[str] = field(default_factory=list)  # whole sentences on what is doubtful, or was left out
    is_guess: bool = False  # whether the labels' column was taken for lack of another
    lost_boxes: int = 0  # those of the images in `skipped`
    share: float = 1  # of the split that was listed, where a limit or the time ended the listing
    is_generated: bool = False  # whether `read` computes an image. It must then be fit to be pickled
    name_of: Callable[[Any], str] = str
    is_at_hand: Callable[[Any], bool] | None = None
    blocks: Blocks | None = None
    # The number that the data itself gives each class, if it gives any. Targets are places in `classes`.
    numbers: list[int] | None = None

    @property
    def total(self) -> int:
        """Return the number of images, which is an estimate unless all were listed."""
        return round(len(self.entries) / self.share)

    def sample(self, limit: int | None, seed: int) -> list[Entry]:
        """Return at most `limit` entries in a seeded random order, keeping each class's share."""
        rng, total = random.Random(seed), len(self.entries)
        if limit is None or limit >= total:
            return rng.sample(self.entries, total)
        # Systematic sampling: each class gives as many as even steps through the sorted entries would hit.
        chosen: list[int] = []
        passed, offset = 0, rng.randrange(total)
        draw: Callable[[Any, int], list[int]] = self._from_few_blocks(rng) if self.blocks else rng.sample
        for _, members in sorted(self._by_class().items()):
            passed += len(members)
            chosen += draw(members, (passed * limit + offset) // total - len(chosen))
        return [self.entries[index] for index in rng.sample(chosen, limit)]

    def preview(self, count: int, seed: int = 0) -> Iterator[Entry]:
        """Yield a random few entries that are quick to read."""
        rng, entries = random.Random(seed), self.entries
        if self.blocks:
            return self.blocks.read(self.sample(count, seed))
        if self.is_at_hand:
            entries = [entry for entry in entries if self.is_at_hand(entry.source)]
        return iter(rng.sample(entries, min(count, len(entries))))

    def _by_class(self) -> dict[int, Sequence[int]]:
        """Group the entries' indexes by class. An image with several classes counts under its rarest."""
        groups: dict[int, Any] = defaultdict(partial(array, "q"))
        targets = (
            (entry.target for entry in self.entries) if isinstance(self.entries[0].target, Boxes) else ()
        )
        frequency = Counter(label for boxes in targets for label in set(listed_labels(boxes)))
        for index, (_, label, _) in enumerate(self.entries):
            if isinstance(label, Boxes):
                label = min(label.labels, key=lambda number: (frequency[number], number), default=-1)
            groups[label].append(index)
        return groups

    def _from_few_blocks(self, rng: random.Random) -> Callable[[Sequence[int], int], list[int]]:
        """Return a way to draw in which all classes try the blocks in one random order."""
        assert self.blocks
        number_of, turns = self.blocks.number_of, defaultdict[int, float](rng.random)

        def draw(members: Sequence[int], count: int) -> list[int]:
            return heapq.nsmallest(count, members, lambda index: turns[number_of(self.entries[index].source)])

        return draw


def listed_labels(target: int | Boxes) -> Sequence[int]:
    return target.labels if isinstance(target, Boxes) else (target,)


def until(deadline: float, entries: Iterable[Entry], fewest: int = 32) -> Iterator[Entry]:
    """Yield entries until the deadline has passed, but at least so many."""
    for number, entry in enumerate(entries):
        if number >= fewest and time.monotonic() > deadline:
            return
        yield entry


def nothing_readable_error(example: tuple[str, str], items: str = "images") -> UserError:
    path, reason = example
    return UserError(f"there are no {items} that can be read. {path}, for one: {reason}.")


def as_text(name: str) -> str:
    """Return a name as people type it: macOS stores accents apart, and file names need not be UTF-8."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())
