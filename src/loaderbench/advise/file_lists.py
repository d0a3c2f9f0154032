"""List the user's files and targets for the exported loader, with the readers that `inspect` uses."""

import hashlib
import json
import math
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from loaderbench.advise.script import needs_copies
from loaderbench.api import Task
from loaderbench.datasets.boxes import Boxes
from loaderbench.datasets.finding import FoundLayout
from loaderbench.datasets.inspection import FoundDataset
from loaderbench.datasets.listing import Entry, Listing, Skipped, nothing_readable_error
from loaderbench.datasets.pools import forked_pool
from loaderbench.datasets.scale import ValueRange, white_of
from loaderbench.errors import UserError
from loaderbench.files import atomic_path, digest, remove, write_json
from loaderbench.notes import read_note
from loaderbench.system.limits import usable_cores
from loaderbench.workloads.images.data.preparing import Prepared, Storing, prepare_all

ABOUT = "about.json"
FEWEST_OPENED = 32


@dataclass
class About:
    """Describes the lists. training/file_list.py reads it."""

    path: str
    task: Task
    store_size: int | None
    store_format: str | None
    are_copies: bool  # whether the images lie beside the lists
    classes: list[tuple[int, str]] = field(default_factory=list)  # each one's number and name
    counts: dict[str, int] = field(default_factory=dict)  # of each split; none if there was no time to list
    unopened: int = 0
    training_bytes: int = 0
    white: float | None = None
    are_plain_jpegs: bool = True
    has_avif: bool = False
    skipped: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    earlier_paths: list[str] = field(default_factory=list)  # a script that still names one is refused
    id: str = ""  # changes with any training file or target


class OutOfTime(Exception):
    """Some images were not opened, and the list would be wrong without that."""


def read_about(folder: Path) -> About | None:
    return read_note(folder / ABOUT, About)


def write_lists(
    found: FoundDataset, folder: Path, deadline: float = math.inf, limit: int | None = None
) -> About:
    """Replace the folder with new lists. With a `limit`, they hold only a sample of the training split."""
    with atomic_path(folder) as unfinished, forked_pool(usable_cores()) as pool:
        storing, earlier = Storing(found.settings.store_size, found.settings.store_format), read_about(folder)
        try:
            about = _Lister(found, unfinished, storing, pool, deadline).write(earlier, limit)
            if about.white and any(storing):  # re-encoding needs the scale of all images
                lister = _Lister(found, unfinished, storing._replace(white=about.white), pool, deadline)
                about = lister.write(earlier, limit)
        except OutOfTime:
            about = _Lister(found, unfinished, storing, pool, deadline).about
            about.classes = earlier.classes if earlier and earlier.path == about.path else []
        if earlier:
            about.earlier_paths = sorted({*earlier.earlier_paths, earlier.path} - {about.path})
        write_json(unfinished / ABOUT, asdict(about))
    return about


class _Lister:
    def __init__(
        self, found: FoundDataset, folder: Path, storing: Storing, pool: Executor, deadline: float
    ) -> None:
        self._found, self._folder, self._storing = found, folder, storing
        self._pool, self._deadline, self._ranges = pool, deadline, set[ValueRange | None]()
        settings = found.settings
        path = settings.path.rstrip("/") if settings.is_remote else str(settings.folder.absolute())
        self.about = About(path, settings.task, storing.size, storing.format, needs_copies(found))
        remove(folder)
        folder.mkdir()

    def write(self, earlier: About | None, limit: int | None) -> About:
        training, about = self._found.listing, self.about
        if not training.numbers and earlier and earlier.path == about.path:
            about.classes = list(earlier.classes)  # or a new class would renumber a model's outputs
        numbers = self._numbers_of(training)
        if limit:
            sample = training.sample(limit, 0) if training.blocks else list(training.preview(limit))
            training = replace(training, entries=sample, share=1)
        for split, listing in () if limit else self._other_splits():
            is_alike = (listing.classes, listing.numbers) == (training.classes, training.numbers)
            self._write_split(split, listing, numbers if is_alike else self._numbers_of(listing, split))
        self._write_split("train", training, numbers)
        about.white = white_of(self._ranges)
        if about.white and about.unopened:
            raise OutOfTime
        about.id = digest(about.id, about.white)
        return about

    def _other_splits(self) -> Iterator[tuple[str, Listing]]:
        layout = self._found.layout
        for role in ("val", "test"):
            try:
                split = layout.reader.find_split(role)
            except UserError:  # there is none
                continue
            if split == layout.split:
                continue
            try:
                listing = FoundLayout(layout.reader, split).listing
            except UserError as error:
                self.about.notes.append(f"The split {split} is left out, since {error}")
                continue
            if listing.classes or not layout.listing.classes:
                yield role, listing
            else:
                self.about.notes.append(f"The split {split} is left out, since it has no labels.")

    def _numbers_of(self, listing: Listing, split: str = "train") -> list[int]:
        """Return each class's number: the one that its name has, else the data's own, else the next."""
        classes, numbers = dict(self.about.classes), []
        known = {name: number for number, name in classes.items()}
        free = max(classes, default=-1) + 1
        for place, name in enumerate(listing.classes):
            number = known.get(name)
            if number is None:
                given = listing.numbers[place] if listing.numbers else free
                number = free if given in classes else given
                classes[number], free = name, max(free, number + 1)
                if known:
                    self.about.notes.append(
                        f"The class {name!r} is new in {split}, and has the number {number}."
                    )
            numbers.append(number)
        self.about.classes = sorted(classes.items())
        return numbers or [0]

    def _write_split(self, split: str, listing: Listing, numbers: list[int]) -> None:
        about, content, count = self.about, hashlib.sha256(), 0
        skipped_before = len(about.skipped)
        about.skipped += listing.skipped
        about.training_bytes = 0  # the training split comes last
        with (self._folder / f"{split}.jsonl").open("w", encoding="ascii") as file:
            for name, target, version in self._rows(listing):
                if isinstance(target, dict):
                    target = target | {"labels": [numbers[label] for label in target["labels"]]}
                else:
                    target = numbers[target]
                line = json.dumps([name, target]) + "\n"
                file.write(line)
                content.update(line.encode() + version)
                count += 1
        if count:
            about.counts[split], about.id = count, content.hexdigest()
        elif split == "train":
            raise nothing_readable_error(about.skipped[skipped_before])

    def _rows(self, listing: Listing) -> Iterator[tuple[str, Any, bytes]]:
        """Yield each image's name, its target and its version. Those past the deadline are not opened."""
        about, tree = self.about, self._found.layout.reader.tree
        sources = (entry.source for entry in listing.entries)
        if listing.share < 1 or (listing.is_at_hand and not all(map(listing.is_at_hand, sources))):
            raise OutOfTime
        entries: Iterable[Entry] = listing.blocks.read(listing.entries) if listing.blocks else listing.entries
        in_time = map(_without_crowds, _until(self._deadline, entries))
        opened = 0
        for entry, outcome in prepare_all(listing, in_time, self._storing, self._pool):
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
        path = self._folder / "images" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(image)
        return name


def _until(deadline: float, entries: Iterable[Entry]) -> Iterator[Entry]:
    for number, entry in enumerate(entries):
        if number >= FEWEST_OPENED and time.monotonic() > deadline:
            return
        yield entry


def _without_crowds(entry: Entry) -> Entry:
    return entry._replace(target=entry.target.without_crowds()) if isinstance(entry.target, Boxes) else entry
