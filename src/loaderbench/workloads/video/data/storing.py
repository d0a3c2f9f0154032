"""Copy a data set's videos into the samples' folder, and decode each from the start for its truth."""

import hashlib
import json
from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from pathlib import Path

from loaderbench.config.dataset_bases import FileSettings
from loaderbench.config.videos import ClipSettings, NumberedVideoSettings
from loaderbench.datasets.ingest import READING, SamplesSummary, read_summary
from loaderbench.datasets.listing import Entry, Listing, Skipped, as_text
from loaderbench.datasets.sources import Source, read_layout
from loaderbench.datasets.trees import Tree, extension_of
from loaderbench.files import digest, remove
from loaderbench.workloads.video.data import numbered
from loaderbench.workloads.video.data.preparing import copy_video, decoded_facts, for_each, usable_facts
from loaderbench.workloads.video.stored import INDEX, THUMBNAIL_BYTES, StoredVideo, StoredVideos, truth_of

# With a `limit`, at most so many more files and bytes are looked at for an encoding that the sample lacks.
SEARCHED_FILES, SEARCHED_BYTES = 300, 2e9


def listed(settings: ClipSettings, source: Source) -> tuple[Listing, Tree | None]:
    """Return the videos, and where their files lie unless they are generated."""
    if isinstance(settings, NumberedVideoSettings):
        return numbered.listing(settings), None
    assert isinstance(settings, FileSettings)
    layout = read_layout(settings, source)
    return layout.listing, layout.reader.tree


def store(settings: ClipSettings, source: Source, folder: Path, pool: Executor) -> SamplesSummary:
    listing, tree = listed(settings, source)
    entries, skipped = listing.sample(settings.limit, settings.seed), list(listing.skipped)
    if tree and len(entries) < len(listing.entries):
        entries = _with_every_encoding(settings, _searched(settings, listing, tree), tree, pool, skipped)
    videos = []
    for _, outcome in for_each(tree, entries, partial(_store_one, settings, folder), pool):
        if isinstance(outcome, Skipped):
            skipped.append(outcome)
        else:
            videos.append(outcome)
    (folder / INDEX).write_text("".join(json.dumps(video) + "\n" for video in videos))
    _remove_all_but(videos, folder)
    by_class = [0] * len(listing.classes)
    for video in videos if by_class else ():
        by_class[video.label] += settings.clips
    return SamplesSummary(
        task=settings.task,
        count=len(videos) * settings.clips,
        classes=listing.classes,
        images_by_class=by_class,
        converted=0,
        skipped=list(skipped),
        notes=listing.notes,
        reading=READING,
        content=_content(settings, listing, tree) if tree and source.witness else "",
        files=len(videos),
    )


def _searched(settings: ClipSettings, listing: Listing, tree: Tree) -> list[Entry]:
    """Return the sample, and after it the other entries that may take the place of some of it."""
    entries, searched_bytes = listing.sample(settings.limit, settings.seed), 0
    for entry in listing.preview(SEARCHED_FILES, settings.seed):
        with suppress(OSError):  # it will be skipped, with its reason
            searched_bytes += tree.size(entry.source)
        if searched_bytes > SEARCHED_BYTES:
            break
        entries.append(entry)
    return list(dict.fromkeys(entries))


def _with_every_encoding(
    settings: ClipSettings, searched: list[Entry], tree: Tree, pool: Executor, skipped: list[Skipped]
) -> list[Entry]:
    """Return a sample with each encoding at least once, since a decoder may be wrong on a rare one alone."""
    usable, firsts = [], dict[str, Entry]()
    for entry, outcome in for_each(tree, searched, partial(usable_facts, settings), pool):
        if isinstance(outcome, Skipped):
            skipped.append(outcome)
        else:
            usable.append(entry)
            firsts.setdefault(outcome.encoding, entry)
    return list(dict.fromkeys([*firsts.values(), *usable]))[: settings.limit]


def _store_one(settings: ClipSettings, folder: Path, entry: Entry, source: Path) -> StoredVideo:
    extension = "mp4" if settings.is_reencoded else extension_of(entry.source)
    path = folder / f"{digest(entry.source)}.{extension}"
    if isinstance(settings, NumberedVideoSettings):
        source = folder / f"generated-{entry.source}"
        numbered.generate(settings, entry.source, source)
    squared_error = copy_video(settings, entry, source, path)
    facts = decoded_facts(settings, entry, path, truth_of(path))
    assert isinstance(entry.target, int)
    name = as_text(entry.source)
    return StoredVideo(
        path.name, name, entry.target, facts.frames, facts.bytes, facts.encoding, squared_error
    )


def _remove_all_but(videos: Iterable[StoredVideo], folder: Path) -> None:
    """Remove what generating has left, and the copies of videos that turned out to be damaged."""
    kept = {Path(video.file).stem for video in videos} | {Path(INDEX).stem}
    for path in folder.glob("[!.]*"):
        if path.stem not in kept:
            remove(path)


def is_whole(folder: Path, summary: SamplesSummary) -> bool:
    try:
        videos = StoredVideos(folder).videos
        return len(videos) == summary.files and all(
            (folder / video.file).stat().st_size == video.size
            and truth_of(folder / video.file).stat().st_size == video.frames * THUMBNAIL_BYTES
            for video in videos
        )
    except (OSError, ValueError, TypeError):
        return False


def content_of(settings: ClipSettings, source: Source) -> str:
    listing, tree = listed(settings, source)
    assert tree  # only files can have a twin
    return _content(settings, listing, tree)


def content_if_alike(settings: ClipSettings, source: Source, folder: Path) -> str | None:
    content = content_of(settings, source)
    return content if content == read_summary(folder).content else None


def _content(settings: ClipSettings, listing: Listing, tree: Tree) -> str:
    """Hash the classes, the labels and some pieces of each file. Other pictures would change all of those."""
    content = hashlib.sha256(json.dumps(listing.classes).encode())
    for entry in _searched(settings, listing, tree):
        content.update(json.dumps(entry).encode())
        content.update(tree.pieces_of(entry.source))
    return content.hexdigest()
