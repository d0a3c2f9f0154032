"""How large a data set is, or will be once it is ingested."""

import contextlib
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from loaderbench.datasets import cifar10
from loaderbench.datasets.ingest import prepare
from loaderbench.datasets.listing import Listing
from loaderbench.datasets.settings import Dataset
from loaderbench.datasets.sources import READERS, Source
from loaderbench.errors import UserError
from loaderbench.samples import StoredSamples

IMAGES_TRIED = 32


@dataclass(frozen=True)
class Size:
    count: int
    image_bytes: float  # of all its JPEGs
    pixels: int  # of an image after the transform
    download_bytes: float = 0

    @classmethod
    def of_ingested(cls, settings: Dataset, folder: Path) -> Self:
        samples = StoredSamples(folder, settings.task)
        return cls(len(samples), samples.image_bytes, _pixels(settings, *samples.describe(0)[:2]))

    @classmethod
    def of_official(cls, settings: Dataset, source: Source) -> Self:
        reader = READERS[settings.kind]
        whole = reader.OFFICIAL_COUNTS[source.split]
        count = min(settings.limit or whole, whole)
        # The archive stays until it is unpacked.
        download_bytes = 2 * whole * reader.RAW_BYTES if source.needs_download else 0
        pixels = _pixels(settings, cifar10.SIDE, cifar10.SIDE)
        return cls(count, count * reader.JPEG_BYTES, pixels, download_bytes)

    @classmethod
    def of_listing(cls, settings: Dataset, listing: Listing) -> Self:
        """From a few of its images."""
        count, tried = min(settings.limit or len(listing.entries), len(listing.entries)), []
        for entry in listing.entries[:: len(listing.entries) // IMAGES_TRIED + 1]:
            with contextlib.suppress(UserError):  # ingest will name it
                tried.append(prepare(listing, entry, 0)[0])
        if not tried:
            return cls(count, 0, 0)
        image_bytes = count * statistics.fmean(len(sample.image) for sample in tried)
        return cls(count, image_bytes, _pixels(settings, tried[0].width, tried[0].height))


def _pixels(settings: Dataset, width: int, height: int) -> int:
    return settings.size**2 if settings.size else width * height
