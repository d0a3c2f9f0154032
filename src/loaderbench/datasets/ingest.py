"""Turn a data set's raw images into numbered samples, from which every library's format is written."""

import hashlib
import json
import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from loaderbench.api import Sample, Task
from loaderbench.config.datasets import Dataset
from loaderbench.datasets.boxes import in_order
from loaderbench.datasets.budget import Budget
from loaderbench.datasets.listing import Entry, Listing, Skipped, as_text
from loaderbench.datasets.pools import forked_pool
from loaderbench.datasets.preparing import (
    Prepared,
    PreparedOrSkipped,
    Storing,
    box_changes,
    no_readable_images_error,
    prepare_all,
)
from loaderbench.datasets.scale import ValueRange, white_of
from loaderbench.datasets.sources import AS_JPEG, ListedSource, Source, locate, read_listing
from loaderbench.datasets.spool import Spool
from loaderbench.errors import UserError, did_you_mean
from loaderbench.files import atomic_path, remove, write_json
from loaderbench.notes import read_note
from loaderbench.samples import IMAGES, INDEX, SUMMARY, labels_of, write_samples
from loaderbench.signatures import sign
from loaderbench.system.limits import usable_cores

logger = logging.getLogger(__name__)

# READING is the readers' version. Raise it when some files would give other samples. Older samples are then
# compared with their files once, and those that differ get a new key that ends with CORRECTED and READING.
READING, CORRECTED = 3, "c"
# A line holds an image's offset, length, width and height, and its target. Boxes are only scanned.
INDEX_LINES: dict[Task, msgspec.json.Decoder[Any]] = {
    "classification": msgspec.json.Decoder(tuple[int, int, int, int, int]),
    "detection": msgspec.json.Decoder(tuple[int, int, int, int, dict[str, msgspec.Raw]]),
}


@dataclass
class SamplesSummary:
    task: Task
    count: int
    classes: list[str]
    images_by_class: list[int]
    converted: int  # files that are not plain RGB JPEGs
    skipped: list[tuple[str, str]] = field(default_factory=list)  # paths and reasons
    box_changes: dict[str, int] = field(default_factory=dict)  # by cause
    notes: list[str] = field(default_factory=list)
    reading: int = 1  # the value of READING when the samples were made
    content: str = ""  # a hash of the classes, and of the images and targets as the files hold them
    are_plain_jpegs: bool = True  # said of the samples
    has_avif: bool = False
    store_format: str | None = None
    white: float | None = None  # the scale of the images of over eight bits

    @property
    def was_reencoded(self) -> bool:
        """Tell whether JPEGs were made of some files, as the first two readings did of all but plain ones."""
        return self.converted > 0 and (self.reading < 3 or self.store_format is not None)


def find_summary(folder: Path) -> SamplesSummary | None:
    """Return the summary of the samples in a folder, or None if it is missing or damaged."""
    summary = read_note(folder / SUMMARY, SamplesSummary)
    is_sound = summary and summary.count > 0 and len(summary.classes) == len(summary.images_by_class)
    return summary if is_sound else None


def read_summary(folder: Path) -> SamplesSummary:
    if not (summary := find_summary(folder)):
        raise UserError(f"{folder / SUMMARY} is damaged. Run the same command, which makes it again.")
    return summary


def are_samples_whole(folder: Path) -> bool:
    """Tell whether the index has a sound line for each sample, and the images have not lost their end."""
    if not (summary := find_summary(folder)):
        return False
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


def kept_labels(names: list[str], classes: list[str]) -> frozenset[int]:
    """Return the labels of the classes that a data set's `filter` names."""
    wanted = list(map(as_text, names))
    if wanted and not classes:
        raise UserError("filter: these images have no labels, so there are no classes to keep. Leave it out.")
    for name in wanted:
        if name not in classes:
            raise UserError(f"filter: {did_you_mean('class', name, classes)}")
    return frozenset(label for label, name in enumerate(classes) if name in wanted)


def ingest(settings: Dataset, source: Source, folder: Path) -> SamplesSummary:
    """Write a data set's samples and their summary to a folder, which appears only once it is whole."""
    with atomic_path(folder) as unfinished:
        sign(unfinished)
        with forked_pool(usable_cores()) as pool:
            write = partial(write_samples, folder=unfinished)
            summary = read_samples(settings, source, write, unfinished, pool)
        if source.provenance == "real":
            _check_files_unchanged(settings, source)
        if not summary.count:
            raise no_readable_images_error(summary.skipped[-1])
        remove(unfinished / "standin")
        summary.skipped.sort()
        write_json(unfinished / SUMMARY, asdict(summary))
    logger.debug(f"Wrote {summary.count:,} samples to {folder}, in the order of seed {settings.seed}")
    return summary


def _check_files_unchanged(settings: Dataset, source: Source) -> None:
    listed = source.listed if isinstance(source, ListedSource) else None
    key_now = locate(settings, listed).key.removesuffix(AS_JPEG)
    if not source.key.startswith(key_now):  # the planner may have added an ending
        raise UserError("its files changed after the run was planned. Run again once they stay as they are.")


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
