"""List the user's images and targets for the exported loader."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

from loaderbench.advise.file_lists import About, Lister, OutOfTime
from loaderbench.datasets.boxes import Boxes
from loaderbench.datasets.listing import Entry, Listing, Skipped, until
from loaderbench.datasets.scale import ValueRange, white_of
from loaderbench.files import digest
from loaderbench.workloads.images.data.preparing import Prepared, Storing, prepare_all


class ImageLister(Lister):
    _white: float | None = None  # the scale of all images, once that is known

    def write(self, earlier: About | None, limit: int | None) -> About:
        about = self._write_once(earlier, limit)
        if about.white and (about.store_size or about.store_format):  # re-encoding needs that scale
            self._white = about.white
            self.start_anew()
            about = self._write_once(earlier, limit)
        return about

    def _write_once(self, earlier: About | None, limit: int | None) -> About:
        self._ranges = set[ValueRange | None]()
        self._storing = Storing(self.about.store_size, self.about.store_format, self._white)
        about = super().write(earlier, limit)
        about.white = white_of(self._ranges)
        if about.white and about.unopened:
            raise OutOfTime
        about.id = digest(about.id, about.white)
        return about

    def rows(self, listing: Listing) -> Iterator[tuple[str, Any, bytes]]:
        """Images past the deadline are listed unopened, if they can be."""
        about, tree = self.about, self.found.layout.reader.tree
        sources = (entry.source for entry in listing.entries)
        if listing.share < 1 or (listing.is_at_hand and not all(map(listing.is_at_hand, sources))):
            raise OutOfTime
        entries: Iterable[Entry] = listing.blocks.read(listing.entries) if listing.blocks else listing.entries
        in_time = map(_without_crowds, until(self.deadline, entries))
        opened = 0
        for entry, outcome in prepare_all(listing, in_time, self._storing, self.pool):
            opened += 1
            if isinstance(outcome, Skipped):
                about.skipped.append(outcome)
                continue
            self._ranges.add(outcome.file.values)
            about.are_plain_jpegs &= outcome.is_plain_jpeg
            about.has_avif |= outcome.is_avif
            about.training_bytes += len(outcome.sample.image)
            name = self._copy(outcome) if about.are_copies else entry.source
            yield name, outcome.sample.target, outcome.raw_hash
        if opened == len(listing.entries):
            return
        if about.are_copies or about.task == "detection":  # boxes are fitted to their image
            raise OutOfTime
        about.unopened += len(listing.entries) - opened
        about.training_bytes = about.training_bytes * len(listing.entries) // opened
        about.are_plain_jpegs = False
        for entry in listing.entries[opened:]:
            yield entry.source, entry.target, repr(tree.stamp(entry.source)).encode()

    def _copy(self, prepared: Prepared) -> str:
        """Name it by its content, so that a training that outlasts a new export never gets another image."""
        image = prepared.sample.image
        extension = prepared.file.format.lower() if prepared.is_original else "png"
        if prepared.is_plain_jpeg:
            extension = "jpg"
        hashed = hashlib.sha256(image).hexdigest()
        name = f"{hashed[:2]}/{hashed[2:32]}.{extension}"
        path = self.copies / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(image)
        return name


def _without_crowds(entry: Entry) -> Entry:
    return entry._replace(target=entry.target.without_crowds()) if isinstance(entry.target, Boxes) else entry
