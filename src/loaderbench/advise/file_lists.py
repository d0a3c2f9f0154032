"""List the user's files and targets for the exported loader, with the readers that `inspect` uses."""

import hashlib
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from loaderbench.advise.script import STORE_KEYS, needs_copies
from loaderbench.advise.workload import searching_for
from loaderbench.api import Task
from loaderbench.datasets.finding import FoundLayout
from loaderbench.datasets.inspection import FoundDataset
from loaderbench.datasets.listing import Listing, nothing_readable_error
from loaderbench.datasets.pools import forked_pool
from loaderbench.errors import UserError
from loaderbench.files import atomic_path, remove, write_json
from loaderbench.notes import read_note
from loaderbench.system.limits import usable_cores

ABOUT = "about.json"
SHORTEST_OPENING_S = 10  # for which `advise` opens files, even if its budget is spent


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
    store_keyframe_interval: int | None = None
    encodings: dict[str, str] = field(default_factory=dict)  # of videos, each with one of its files


class OutOfTime(Exception):
    """Some files were not opened, and the list would be wrong without that."""


def read_about(folder: Path) -> About | None:
    return read_note(folder / ABOUT, About)


def write_lists(
    found: FoundDataset, folder: Path, deadline: float = math.inf, limit: int | None = None
) -> About:
    """Replace the folder with new lists. With a `limit`, they hold only a sample of the training split."""
    with atomic_path(folder) as unfinished, forked_pool(usable_cores()) as pool:
        lister, earlier = searching_for(found).lister(found, unfinished, pool, deadline), read_about(folder)
        try:
            about = lister.write(earlier, limit)
        except OutOfTime:
            about = lister.start_anew()
            about.classes = earlier.classes if earlier and earlier.path == about.path else []
        if earlier:
            about.earlier_paths = sorted({*earlier.earlier_paths, earlier.path} - {about.path})
        write_json(unfinished / ABOUT, asdict(about))
    return about


class Lister(ABC):
    """Writes a list for each split, with one number for each class in all of them."""

    def __init__(self, found: FoundDataset, folder: Path, pool: Executor, deadline: float) -> None:
        self.found, self._folder, self.pool, self.deadline = found, folder, pool, deadline
        self.copies = folder / "images"
        self.start_anew()

    def start_anew(self) -> About:
        settings = self.found.settings
        path = settings.path.rstrip("/") if settings.is_remote else str(settings.folder.absolute())
        storing = {key: getattr(settings, key, None) for key in STORE_KEYS}
        self.about = About(path, settings.task, are_copies=needs_copies(self.found), **storing)  # type: ignore[arg-type]
        remove(self._folder)
        self._folder.mkdir()
        return self.about

    def write(self, earlier: About | None, limit: int | None) -> About:
        training, about = self.found.listing, self.about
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
        return about

    def _other_splits(self) -> Iterator[tuple[str, Listing]]:
        layout = self.found.layout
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
            for name, target, version in self.rows(listing):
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
            raise nothing_readable_error(about.skipped[skipped_before], self.found.settings.workload.items)

    @abstractmethod
    def rows(self, listing: Listing) -> Iterator[tuple[str, Any, bytes]]:
        """Yield each file's name, its target and its version, and note the others in `about`."""
