"""What a reader finds before any image is opened, and how a sample is drawn from it."""

import io
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from PIL import Image

from loaderbench.api import Target
from loaderbench.samples import labels_of

PAPER_JPEG_QUALITY = 75


class Entry(NamedTuple):
    source: Any  # what `Listing.read` needs to find the image
    target: Target  # in plain numbers and lists


@dataclass(frozen=True)
class Listing:
    classes: list[str]
    entries: list[Entry]
    read: Callable[[Any], bytes]

    def sample(self, limit: int | None, seed: int) -> list[Entry]:
        """At most `limit` entries in a seeded random order, with each class's share kept."""
        rng = random.Random(seed)
        entries = rng.sample(self.entries, len(self.entries))
        if limit is None or limit >= len(entries):
            return entries
        # Even steps through a list sorted by class. An image with several goes by its rarest.
        frequency = Counter(label for entry in entries for label in set(labels_of(entry.target)))
        entries.sort(
            key=lambda entry: sorted({(frequency[label], label) for label in labels_of(entry.target)})
        )
        offset = rng.randrange(len(entries))
        chosen = [entries[(step * len(entries) + offset) // limit] for step in range(limit)]
        return rng.sample(chosen, limit)


def encode_jpeg(picture: Image.Image, quality: int = PAPER_JPEG_QUALITY) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
