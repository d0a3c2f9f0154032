"""Read a data set again, to find out whether stored samples are what its files give."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np
from PIL import Image

from loaderbench.api import Sample, Target
from loaderbench.config.datasets import Dataset
from loaderbench.datasets.boxes import Boxes
from loaderbench.datasets.ingest import read_summary
from loaderbench.datasets.listing import Entry, as_text
from loaderbench.datasets.pictures import examine
from loaderbench.datasets.sources import Source, read_listing
from loaderbench.pipeline.images import open_image
from loaderbench.samples import StoredSamples
from loaderbench.workloads.images.data.preparing import Prepared, prepare_all
from loaderbench.workloads.images.data.storing import read_samples

# Another version of Pillow may encode a converted image a little differently.
THUMBNAIL, PIXEL_TOLERANCE = (8, 8), 4


def content_of(settings: Dataset, source: Source) -> str:
    """Return the hash that an ingest would note, and store nothing."""
    return read_samples(settings, source, partial(deque, maxlen=0), scratch=Path()).content


def content_if_alike(settings: Dataset, source: Source, folder: Path) -> str | None:
    """Return the same, or None if the stored samples are not those that the files give today."""
    are_alike = False

    def compare(today: Iterator[Sample]) -> None:
        nonlocal are_alike
        pairs = zip_longest(StoredSamples(folder, settings.task), today)
        are_alike = all(old and new and _are_alike(old, new) for old, new in pairs)

    summary = read_samples(settings, source, compare, scratch=Path())
    stored = read_summary(folder)
    if stored.content:
        are_alike = are_alike and stored.content == summary.content
    elif stored.reading > 1:  # the first reading may have named the same classes otherwise
        are_alike = are_alike and stored.classes == summary.classes
    return summary.content if are_alike else None


def is_listed_alike(settings: Dataset, source: Source, folder: Path) -> bool:
    """Tell whether today's listing has the stored classes and targets. Only skipped files are opened."""
    if settings.kind == "webdataset" and settings.limit:  # other images can have the same count and labels
        return False
    stored, listing = read_summary(folder), read_listing(settings, source, Path())
    skipped, kept, doubtful = {path for path, _ in stored.skipped}, list[Entry](), list[Entry]()
    for entry in listing.sample(settings.limit, settings.seed):
        is_skipped = bool(skipped) and as_text(listing.name_of(entry.source)) in skipped
        (doubtful if is_skipped else kept).append(entry)
    if (stored.classes, stored.count) != (listing.classes, len(kept)) or (doubtful and listing.blocks):
        return False
    if any(isinstance(outcome, Prepared) for _, outcome in prepare_all(listing, doubtful)):
        return False
    if len({listing.name_of(entry.source).casefold() for entry in kept}) < len(kept):
        return False  # a label may have gone to the other file of its name
    samples = StoredSamples(folder, settings.task)
    for id, (_, target, _) in enumerate(kept):
        width, height, stored_target = samples.describe(id)
        listed = target.fitted((width, height))[0] if isinstance(target, Boxes) else target
        if not _are_targets_alike(stored_target, listed):
            return False
    return True


def are_plain_jpegs(settings: Dataset, source: Source) -> bool:
    """Tell whether all files are plain RGB JPEGs. This reads them only up to the first that is not."""
    are_plain = False

    def look(samples: Iterator[Sample]) -> None:
        nonlocal are_plain
        are_plain = all(examine(sample.image).is_plain_jpeg for sample in samples)

    read_samples(settings.model_copy(update={"store_size": None}), source, look, scratch=Path())
    return are_plain


def _are_targets_alike(old: Target, new: Target) -> bool:
    if not isinstance(new, dict):
        return bool(old == new)
    same_labels = old["labels"].tolist() == new["labels"]
    return same_labels and np.allclose(old["boxes"].ravel(), np.ravel(new["boxes"]), atol=0.05)


def _are_alike(old: Sample, new: Sample) -> bool:
    if not _are_targets_alike(old.target, new.target) or (old.width, old.height) != (new.width, new.height):
        return False
    return old.image == new.image or bool(np.abs(_thumbnail(old) - _thumbnail(new)).max() <= PIXEL_TOLERANCE)


def _thumbnail(sample: Sample) -> "np.typing.NDArray[np.int16]":
    return np.asarray(open_image(sample.image).resize(THUMBNAIL, Image.Resampling.BOX), np.int16)
