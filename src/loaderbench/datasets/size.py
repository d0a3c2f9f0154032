"""Estimate how large a data set is, or will be once it is ingested."""

import math
import statistics
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from loaderbench.api import RandomResizedCrop, Resize, Sample
from loaderbench.config.datasets import Dataset, RandomSettings
from loaderbench.datasets import cifar10, noise
from loaderbench.datasets.listing import Listing
from loaderbench.datasets.preparing import Prepared, Storing, prepare_all
from loaderbench.datasets.sources import OFFICIAL_SETS, USUAL_BYTES, Source
from loaderbench.samples import StoredSamples

IMAGES_TRIED = 32
JPEG_START = b"\xff\xd8"


@dataclass(frozen=True)
class Size:
    count: int
    image_bytes: float  # of all its samples
    pixels: int  # of an image after the transform
    download_bytes: float = 0
    spool_bytes: float = 0
    growth: float = 1  # of its bytes, in a format that holds raw pixels in place of all but JPEGs

    @classmethod
    def from_ingested(cls, settings: Dataset, folder: Path) -> Self:
        samples = StoredSamples(folder, settings.task)
        pixels = _output_pixels(settings, *samples.describe(0)[:2])
        growth = _growth(list(islice(samples, IMAGES_TRIED)))  # their order is random
        return cls(len(samples), samples.image_bytes, pixels, growth=growth)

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
        pixels = _output_pixels(settings, tried[0].width, tried[0].height)
        return cls(count, image_bytes, pixels, growth=_growth(tried))


def _growth(samples: list[Sample]) -> float:
    grown = (
        len(one.image) if one.image.startswith(JPEG_START) else 3 * one.width * one.height for one in samples
    )
    return sum(grown) / sum(len(one.image) for one in samples)


def _output_pixels(settings: Dataset, width: int, height: int) -> int:
    sides = [step.size for step in settings.steps() if isinstance(step, Resize | RandomResizedCrop)]
    side = sides[0] if sides else settings.size
    return side**2 if side else width * height
