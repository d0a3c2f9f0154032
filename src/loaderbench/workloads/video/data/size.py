"""Estimate how large a set of videos is, or will be once it is ingested."""

from contextlib import suppress
from pathlib import Path
from statistics import fmean

from loaderbench.config.videos import ClipSettings, NumberedVideoSettings
from loaderbench.datasets.ingest import kept_labels
from loaderbench.datasets.sources import Source
from loaderbench.datasets.workload import Size
from loaderbench.workloads.video.data import numbered
from loaderbench.workloads.video.data.storing import listed
from loaderbench.workloads.video.stored import StoredVideos

FILES_TRIED = 32


def stored_size(settings: ClipSettings, folder: Path) -> Size:
    videos = StoredVideos(folder).videos
    return _size(settings, len(videos), fmean(video.size for video in videos))


def expected_size(settings: ClipSettings, source: Source) -> Size:
    listing, tree = listed(settings, source)
    kept_labels(settings.filter, listing.classes)
    sizes: list[float] = []
    if isinstance(settings, NumberedVideoSettings):
        pixels = settings.length * settings.height * numbered.width_of(settings)
        sizes.append(numbered.BYTES_PER_PIXEL * pixels)
    for entry in listing.preview(FILES_TRIED):
        with suppress(OSError):  # the ingest will name it
            sizes += [tree.size(entry.source)] if tree else []
    return _size(settings, min(settings.limit or listing.total, listing.total), fmean(sizes or [0]))


def _size(settings: ClipSettings, videos: int, mean_bytes: float) -> Size:
    pixels = settings.frames * settings.clip.size**2
    return Size(videos * settings.clips, videos * mean_bytes, pixels, stays_uint8=True)
