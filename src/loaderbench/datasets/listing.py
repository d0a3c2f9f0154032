"""Hold what a reader finds before any image is opened, and draw a sample from it."""

import random
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from loaderbench.api import Target


class Entry(NamedTuple):
    source: Any  # what `Listing.read` needs to find the image; a file's name, if it has one
    target: Target  # in plain numbers and lists
    labelled_size: tuple[int, int] | None = None


class Skipped(NamedTuple):
    path: str  # relative to the data set's root
    reason: str


@dataclass(frozen=True)
class Listing:
    classes: list[str]
    entries: list[Entry]
    read: Callable[[Any], bytes]
    skipped: list[Skipped] = field(default_factory=list)
    concurrent_reads: int = 0  # 0 means one for each core

    def sample(self, limit: int | None, seed: int) -> list[Entry]:
        """Return at most `limit` entries in a seeded random order, keeping each class's share."""
        rng, total = random.Random(seed), len(self.entries)
        if limit is None or limit >= total:
            return rng.sample(self.entries, total)
        # Systematic sampling: each class gives as many as even steps through the sorted entries would hit.
        chosen: list[Entry] = []
        passed, offset = 0, rng.randrange(total)
        for _, members in sorted(self._by_class().items()):
            passed += len(members)
            chosen += rng.sample(members, (passed * limit + offset) // total - len(chosen))
        return rng.sample(chosen, limit)

    def _by_class(self) -> dict[int, list[Entry]]:
        """Group the entries by class. An image with several classes counts under its rarest."""
        groups = defaultdict(list)
        label_lists = (entry.target["labels"] for entry in self.entries if isinstance(entry.target, dict))
        frequency = Counter(label for labels in label_lists for label in set(labels))
        for entry in self.entries:
            if isinstance(label := entry.target, dict):
                label = min(label["labels"], key=lambda number: (frequency[number], number), default=-1)
            groups[label].append(entry)
        return groups


def as_text(name: str) -> str:
    """Return a name as people type it: macOS stores accents apart, and file names need not be UTF-8."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())
