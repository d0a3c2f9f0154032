"""List the user's videos for the exported loader, and write its script."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from loaderbench.advise.file_lists import Lister, OutOfTime
from loaderbench.advise.script import Script, Store, needs_copies
from loaderbench.config.videos import ClipSettings
from loaderbench.datasets.listing import Entry, Listing, Skipped, as_text, until
from loaderbench.files import digest, file_digest
from loaderbench.harness.install.addons import NATIVE
from loaderbench.workloads.video.data.examining import VideoFacts, examine
from loaderbench.workloads.video.data.preparing import copy_video, for_each, usable_facts


class VideoLister(Lister):
    def rows(self, listing: Listing) -> Iterator[tuple[str, Any, bytes]]:
        """A video is listed with its count of frames, so none may stay unopened."""
        settings, about, tree = self.found.settings, self.about, self.found.layout.reader.tree
        assert isinstance(settings, ClipSettings)
        if about.are_copies:
            self.copies.mkdir(exist_ok=True)
        work, opened = partial(_listed, settings, self.copies), 0
        for entry, outcome in for_each(tree, until(self.deadline, listing.entries), work, self.pool):
            opened += 1
            if isinstance(outcome, Skipped):
                about.skipped.append(outcome)
                continue
            name, facts = outcome
            about.training_bytes += facts.bytes
            if not about.are_copies:
                about.encodings.setdefault(facts.encoding, as_text(name))
            yield name, {"labels": [entry.target], "frames": facts.frames}, repr(facts).encode()
        if opened < len(listing.entries) or listing.share < 1:
            raise OutOfTime


def _listed(settings: ClipSettings, copies: Path, entry: Entry, source: Path) -> tuple[str, VideoFacts]:
    """Return a video's name and facts, or those of its copy, which is named by its content."""
    if not settings.is_reencoded:
        return entry.source, usable_facts(settings, entry, source)
    path = copies / f"{digest(entry.source)}.unfinished.mp4"
    try:
        copy_video(settings, entry, source, path)
        copy = path.rename(copies / f"{file_digest(path)[:32]}.mp4")
    finally:
        path.unlink(missing_ok=True)
    return copy.name, examine(copy)


class VideoScript(Script):
    """It reads the files where they lie, since videos have no other format here."""

    template = Path(__file__).with_name("use_loader.py.jinja")

    @property
    def store(self) -> None:
        return None

    @property
    def uses_bucket(self) -> bool:
        return self.reads_bucket

    def words(self, store: Store | None) -> dict[str, Any]:
        settings = self.settings
        assert isinstance(settings, ClipSettings)
        return {"decoder": self.setup.decoder, "clip": settings.clip, "clips": settings.clips}

    def packages(self) -> list[str]:
        return ["torch", "numpy"]

    def notes(self) -> list[str]:
        notes = []
        if set(NATIVE).intersection(self.settings.workload.addons_of(self.setup.decoder)):
            notes.append(
                "It also needs FFmpeg's shared libraries, from conda-forge or your system's packages."
            )
        if not (self.question.was_timed_where_the_data_lies or needs_copies(self.question.found)):
            notes.append("It reads your files where they lie, which is not the storage that was timed.")
        return notes
