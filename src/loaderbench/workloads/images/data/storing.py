"""Turn raw images into numbered samples, from which every library's format is written."""

import hashlib
import json
import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from loaderbench.api import Sample, Task
from loaderbench.config.datasets import Dataset
from loaderbench.datasets.boxes import in_order
from loaderbench.datasets.budget import Budget
from loaderbench.datasets.ingest import READING, SamplesSummary
from loaderbench.datasets.listing import Entry, Listing, Skipped
from loaderbench.datasets.scale import ValueRange, white_of
from loaderbench.datasets.sources import Source, read_listing
from loaderbench.datasets.spool import Spool
from loaderbench.files import remove
from loaderbench.samples import IMAGES, INDEX, labels_of, write_samples
from loaderbench.workloads.images.data.preparing import (
    Prepared,
    PreparedOrSkipped,
    Storing,
    box_changes,
    prepare_all,
)

logger = logging.getLogger(__name__)

# A line holds an image's offset, length, width and height, and its target. Boxes are only scanned.
INDEX_LINES: dict[Task, msgspec.json.Decoder[Any]] = {
    "classification": msgspec.json.Decoder(tuple[int, int, int, int, int]),
    "detection": msgspec.json.Decoder(tuple[int, int, int, int, dict[str, msgspec.Raw]]),
}


def store(settings: Dataset, source: Source, folder: Path, pool: Executor) -> SamplesSummary:
    summary = read_samples(settings, source, partial(write_samples, folder=folder), folder, pool)
    remove(folder / "standin")
    return summary


def is_whole(folder: Path, summary: SamplesSummary) -> bool:
    """Tell whether the index has a sound line for each sample, and the images have not lost their end."""
    count = end = 0
    try:
        with (folder / INDEX).open("rb") as index:
            for offset, length, *_ in map(INDEX_LINES[summary.task].decode, index):
                if offset != end:
                    return False
                count, end = count + 1, end + length
        return (count, end) == (summary.count, (folder / IMAGES).stat().st_size)
    except (OSError, ValueError, msgspec.DecodeError):
        return False


def read_samples(
    settings: Dataset,
    source: Source,
    consume: Callable[[Iterator[Sample]], object],
    scratch: Path,
    pool: Executor | None = None,
) -> SamplesSummary:
    """Hand a data set's samples to `consume`, and return the summary of those that it took."""
    budget = Budget(image_bytes=math.inf, spool=Spool(scratch))
    listing = read_listing(settings, source, scratch / "standin", budget)
    logger.debug(f"Listed {len(listing.entries):,} images in {len(listing.classes):,} classes")
    summary = SamplesSummary(
        settings.task, 0, listing.classes, [], 0, list(listing.skipped), store_format=settings.store_format
    )
    images_by_class, changes = Counter[int](), Counter(no_image=listing.lost_boxes)
    entries = listing.sample(settings.limit, settings.seed)
    readable = _with_random_access(listing, entries, budget.spool)
    ranges = set[ValueRange | None]()
    content = hashlib.sha256(json.dumps(listing.classes).encode())
    storing = Storing(settings.store_size, settings.store_format)

    def samples() -> Iterator[Sample]:
        for entry, outcome in _prepared(readable, entries, storing, pool):
            changes.update(box_changes(entry, outcome))
            if isinstance(outcome, Skipped):
                summary.skipped.append(outcome)
                continue
            yield replace(outcome.sample, id=summary.count)
            images_by_class.update(set(labels_of(outcome.sample.target)))
            summary.converted += not outcome.file.is_plain_jpeg
            summary.are_plain_jpegs &= outcome.is_plain_jpeg
            summary.has_avif |= outcome.is_avif
            ranges.add(outcome.file.values)
            summary.count += 1
            content.update(outcome.raw_hash + json.dumps(outcome.sample.target).encode())

    consume(samples())
    summary.content, summary.white = content.hexdigest(), white_of(ranges)
    summary.images_by_class = [images_by_class[label] for label in range(len(listing.classes))]
    return replace(summary, box_changes=in_order(changes), notes=listing.notes, reading=READING)


def _prepared(
    listing: Listing, entries: list[Entry], storing: Storing, pool: Executor | None
) -> Iterator[tuple[Entry, PreparedOrSkipped]]:
    """Prepare the entries. To re-encode one of over 8 bits, first find the value range of all the rest."""
    for done, (entry, outcome) in enumerate(prepare_all(listing, entries, storing, pool)):
        if (storing.size or storing.format) and isinstance(outcome, Prepared) and outcome.file.values:
            rest = entries[done:]
            break
        yield entry, outcome
    else:
        return
    outcomes = prepare_all(listing, rest, pool=pool)
    white = white_of(outcome.file.values for _, outcome in outcomes if isinstance(outcome, Prepared))
    yield from prepare_all(listing, rest, storing._replace(white=white), pool)


def _with_random_access(listing: Listing, entries: list[Entry], spool: Spool) -> Listing:
    """Copy the images of Parquet's row groups to the spool, or a random order would reread each group."""
    if not listing.blocks:
        return listing
    extents = {source: spool.add([content or b""]) for source, _, content in listing.blocks.read(entries)}
    return replace(listing, read=lambda source: spool.read(extents[source]))
