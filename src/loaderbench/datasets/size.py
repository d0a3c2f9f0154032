"""Estimate how large a data set is, or will be once it is ingested."""

import math
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from loaderbench.api import RandomResizedCrop, Resize
from loaderbench.config.datasets import Dataset, RandomSettings
from loaderbench.datasets import cifar10, noise
from loaderbench.datasets.listing import Listing
from loaderbench.datasets.preparing import Prepared, Storing, prepare_all
from loaderbench.datasets.sources import OFFICIAL_SETS, USUAL_BYTES, Source
from loaderbench.samples import StoredSamples

IMAGES_TRIED = 32


@dataclass(frozen=True)
class Size:
    count: int
    image_bytes: float  # of all its samples
    pixels: int  # of an image after the transform
    download_bytes: float = 0
    spool_bytes: float = 0

    @classmethod
    def from_ingested(cls, settings: Dataset, folder: Path) -> Self:
        samples = StoredSamples(folder, settings.task)
        return cls(len(samples), samples.image_bytes, _output_pixels(settings, *samples.describe(0)[:2]))

    @classmethod
    def from_official(cls, settings: Dataset, source: Source) -> Self:
        reader = OFFICIAL_SETS[settings.kind]
        official_count = reader.OFFICIAL_COUNTS[source.split]
        count = min(settings.limit or official_count, official_count)
        # The archive stays until it is unpacked.
        download_bytes = 2 * official_count * reader.RAW_BYTES if source.needs_download else 0
        pixels = _output_pixels(settings, cifar10.SIDE, cifar10.SIDE)
        return cls(count, count * reader.JPEG_BYTES, pixels, download_bytes)

    @classmethod
    def from_generated(cls, settings: RandomSettings) -> Self:
        count = min(settings.limit or settings.count, settings.count)
        return cls(count, count * noise.JPEG_BYTES, _output_pixels(settings, noise.SIDE, noise.SIDE))

    @classmethod
    def from_stream(cls, settings: Dataset, packed_bytes: int) -> Self:
        """Guess the size of a set that only its ingest reads, which holds all of it on disk meanwhile."""
        count = min(settings.limit or math.inf, math.ceil(packed_bytes / USUAL_BYTES))
        image_bytes = min(count * USUAL_BYTES, packed_bytes)
        return cls(int(count), image_bytes, _output_pixels(settings, 256, 256), spool_bytes=packed_bytes)

    @classmethod
    def from_listing(cls, settings: Dataset, listing: Listing) -> Self:
        """Estimate the size from a few of the listed images."""
        count = min(settings.limit or listing.total, listing.total)
        storing = Storing(settings.store_size, settings.store_format)
        outcomes = prepare_all(listing, listing.preview(IMAGES_TRIED), storing)
        tried = [outcome.sample for _, outcome in outcomes if isinstance(outcome, Prepared)]
        if not tried:
            return cls(count, 0, 0)
        image_bytes = count * statistics.fmean(len(sample.image) for sample in tried)
        return cls(count, image_bytes, _output_pixels(settings, tried[0].width, tried[0].height))


def _output_pixels(settings: Dataset, width: int, height: int) -> int:
    sides = [step.size for step in settings.steps() if isinstance(step, Resize | RandomResizedCrop)]
    side = sides[0] if sides else settings.size
    return side**2 if side else width * height
