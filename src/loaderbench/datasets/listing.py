"""What a reader finds before any image is opened, and how a sample is drawn from it."""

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
    path: str  # from the data set's own
    reason: str


@dataclass(frozen=True)
class Listing:
    classes: list[str]
    entries: list[Entry]
    read: Callable[[Any], bytes]
    skipped: list[Skipped] = field(default_factory=list)
    readers: int = 0  # how many reads to keep in flight; 0 is one a core

    def sample(self, limit: int | None, seed: int) -> list[Entry]:
        """At most `limit` entries in a seeded random order, with each class's share kept."""
        rng, total = random.Random(seed), len(self.entries)
        if limit is None or limit >= total:
            return rng.sample(self.entries, total)
        # As even steps through all entries, sorted by class, would take them.
        chosen: list[Entry] = []
        passed, offset = 0, rng.randrange(total)
        for _, members in sorted(self._by_class().items()):
            passed += len(members)
            chosen += rng.sample(members, (passed * limit + offset) // total - len(chosen))
        return rng.sample(chosen, limit)

    def _by_class(self) -> dict[int, list[Entry]]:
        """An image with several classes goes by its rarest."""
        groups = defaultdict(list)
        boxed = (entry.target["labels"] for entry in self.entries if isinstance(entry.target, dict))
        frequency = Counter(label for labels in boxed for label in set(labels))
        for entry in self.entries:
            if isinstance(label := entry.target, dict):
                label = min(label["labels"], key=lambda own: (frequency[own], own), default=-1)
            groups[label].append(entry)
        return groups


def as_text(name: str) -> str:
    """In the form that people type: macOS stores accents apart, and a file's name need not be UTF-8."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())
