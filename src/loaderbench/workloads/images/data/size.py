"""Estimate how large a data set is, or will be once it is ingested."""

import math
import statistics
from itertools import islice
from pathlib import Path

from loaderbench.api import RandomResizedCrop, Resize, Sample
from loaderbench.config.dataset_bases import FileSettings
from loaderbench.config.datasets import Dataset, RandomSettings
from loaderbench.datasets import cifar10, noise
from loaderbench.datasets.ingest import kept_labels
from loaderbench.datasets.listing import Listing
from loaderbench.datasets.sources import OFFICIAL_SETS, USUAL_BYTES, Source, read_listing, streamed_bytes
from loaderbench.datasets.workload import Size
from loaderbench.samples import StoredSamples
from loaderbench.workloads.images.data.preparing import Prepared, Storing, prepare_all

IMAGES_TRIED = 32
JPEG_START = b"\xff\xd8"


def expected_size(settings: Dataset, source: Source) -> Size:
    if isinstance(settings, RandomSettings):
        kept_labels(settings.filter, noise.CLASSES)
        return _from_generated(settings)
    if source.provenance == "standin" or source.needs_download:
        if source.provenance == "standin" or not getattr(settings, "archives", None):
            kept_labels(settings.filter, OFFICIAL_SETS[settings.kind].CLASSES)
        return _from_official(settings, source)
    assert isinstance(settings, FileSettings)
    if packed_bytes := streamed_bytes(settings):
        return _from_stream(settings, packed_bytes)
    listing = read_listing(settings, source, scratch=Path())
    kept_labels(settings.filter, listing.classes)
    return from_listing(settings, listing)


def stored_size(settings: Dataset, folder: Path) -> Size:
    samples = StoredSamples(folder, settings.task)
    pixels = _output_pixels(settings, *samples.describe(0)[:2])
    growth = _growth(list(islice(samples, IMAGES_TRIED)))  # their order is random
    return Size(len(samples), samples.image_bytes, pixels, growth=growth)


def _from_official(settings: Dataset, source: Source) -> Size:
    reader = OFFICIAL_SETS[settings.kind]
    official_count = reader.OFFICIAL_COUNTS[source.split]
    count = min(settings.limit or official_count, official_count)
    # The archive stays until it is unpacked.
    download_bytes = 2 * official_count * reader.RAW_BYTES if source.needs_download else 0
    pixels = _output_pixels(settings, cifar10.SIDE, cifar10.SIDE)
    return Size(count, count * reader.JPEG_BYTES, pixels, download_bytes)


def _from_generated(settings: RandomSettings) -> Size:
    count = min(settings.limit or settings.count, settings.count)
    return Size(count, count * noise.JPEG_BYTES, _output_pixels(settings, noise.SIDE, noise.SIDE))


def _from_stream(settings: Dataset, packed_bytes: int) -> Size:
    """Guess the size of a set that only its ingest reads, which holds all of it on disk meanwhile."""
    count = min(settings.limit or math.inf, math.ceil(packed_bytes / USUAL_BYTES))
    image_bytes = min(count * USUAL_BYTES, packed_bytes)
    return Size(int(count), image_bytes, _output_pixels(settings, 256, 256), spool_bytes=packed_bytes)


def from_listing(settings: Dataset, listing: Listing) -> Size:
    """Estimate the size from a few of the listed images."""
    count = min(settings.limit or listing.total, listing.total)
    storing = Storing(settings.store_size, settings.store_format)
    outcomes = prepare_all(listing, listing.preview(IMAGES_TRIED), storing)
    tried = [outcome.sample for _, outcome in outcomes if isinstance(outcome, Prepared)]
    if not tried:
        return Size(count, 0, 0)
    image_bytes = count * statistics.fmean(len(sample.image) for sample in tried)
    pixels = _output_pixels(settings, tried[0].width, tried[0].height)
    return Size(count, image_bytes, pixels, growth=_growth(tried))


def _growth(samples: list[Sample]) -> float:
    grown = (
        len(one.image) if one.image.startswith(JPEG_START) else 3 * one.width * one.height for one in samples
    )
    return sum(grown) / sum(len(one.image) for one in samples)


def _output_pixels(settings: Dataset, width: int, height: int) -> int:
    sides = [step.size for step in settings.steps() if isinstance(step, Resize | RandomResizedCrop)]
    side = sides[0] if sides else settings.size
    return side**2 if side else width * height
