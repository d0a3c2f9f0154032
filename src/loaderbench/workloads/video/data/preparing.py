"""Open listed videos in parallel, and examine or store each, or say why it is skipped."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

from loaderbench.config.videos import ClipSettings
from loaderbench.datasets.disk_tree import DiskTree
from loaderbench.datasets.listing import Entry, Skipped, as_text
from loaderbench.datasets.pools import mapped_ahead
from loaderbench.datasets.trees import Tree
from loaderbench.hints import setting
from loaderbench.system.limits import usable_cores
from loaderbench.workloads.video.data.encoding import reencode
from loaderbench.workloads.video.data.examining import VideoFacts, examine, write_truth
from loaderbench.workloads.video.data.guard import UnreadableVideo, guarded

T = TypeVar("T")

CHUNK_BYTES = 1 << 24


def for_each(
    tree: Tree | None, entries: Iterable[Entry], work: Callable[[Entry, Path], T], pool: Executor
) -> Iterator[tuple[Entry, T | Skipped]]:
    """Call `work` on each entry and its file, in a guarded process. A file in a bucket is fetched first."""

    def outcome_of(entry: Entry) -> T | Skipped:
        if tree is None or isinstance(tree, DiskTree):
            path = Path(tree.full_path(entry.source) if tree else entry.source)
            outcome = pool.submit(guarded, partial(work, entry, path)).result()
        else:
            with tempfile.NamedTemporaryFile() as file:
                outcome = _fetch(tree, entry.source, file)
                outcome = outcome or pool.submit(guarded, partial(work, entry, Path(file.name))).result()
        return Skipped(as_text(entry.source), outcome) if isinstance(outcome, str) else outcome

    return mapped_ahead(outcome_of, entries, usable_cores())


def _fetch(tree: Tree, name: str, file: IO[bytes]) -> str:
    """Copy an object into the file, or return the reason that it cannot be read. A full disk is an error."""
    for offset in range(0, tree.size(name), CHUNK_BYTES):
        try:
            chunk = tree.read(name, CHUNK_BYTES, offset)
        except OSError as error:
            return f"it cannot be read: {error.strerror or error}"
        file.write(chunk)
    file.flush()
    return ""


def usable_facts(settings: ClipSettings, entry: Entry, path: Path) -> VideoFacts:
    return _long_enough(settings, examine(path))


def decoded_facts(
    settings: ClipSettings, entry: Entry, path: Path, truth: Path = Path(os.devnull)
) -> VideoFacts:
    """Do the same after decoding every frame, which finds all damage."""
    facts = usable_facts(settings, entry, path)
    return _long_enough(settings, facts._replace(frames=write_truth(path, truth)))


def copy_video(settings: ClipSettings, entry: Entry, source: Path, path: Path) -> float:
    """Copy a video, or re-encode it if the settings ask for that. Return the squared error that this adds."""
    facts = usable_facts(settings, entry, source)
    if settings.is_reencoded:
        return reencode(source, facts, path, settings)
    shutil.copyfile(source, path)
    return 0


def _long_enough(settings: ClipSettings, facts: VideoFacts) -> VideoFacts:
    if facts.frames < (span := settings.clip.span):
        raise UnreadableVideo(
            f"it is too short: it has {facts.frames:,} of the {span:,} frames that a clip spans. "
            f"Lower {setting('frames')} or {setting('stride')} to use it"
        )
    return facts
