"""Define the interface of a reader, and what all readers share."""

import posixpath
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from loaderbench.datasets.budget import Budget
from loaderbench.datasets.listing import Entry, Listing, Skipped, as_text
from loaderbench.datasets.media import IMAGES, Medium
from loaderbench.datasets.splits import choose_split
from loaderbench.datasets.trees import Tree, extension_of, folder_of
from loaderbench.errors import UserError
from loaderbench.hints import about

T = TypeVar("T")
# With a `limit`, so many times as many labels are read, to keep the classes' shares among those.
POOL_MULTIPLE = 5
FILES_AT_ONCE = 256


@dataclass(frozen=True)
class ReaderInput:
    """Holds the files, and what the user has said about them. Every reader that tries them shares it."""

    tree: Tree
    budget: Budget = field(default_factory=Budget)
    limit: int | None = None
    seed: int = 0
    images: str | None = None
    labels: str | None = None
    image_column: str | None = None
    label_column: str | None = None
    pattern: str | None = None
    medium: Medium = IMAGES

    @cached_property
    def image_names(self) -> list[str]:
        """Return the paths of the images or the videos, or only those in the folder that the user named."""
        if self.images is None:
            return self.medium.among(self.tree, self.tree.names)
        folder = self.relative(self.images)
        inside = [name for name in self.tree.names if name.startswith(f"{folder}/")]
        inside = inside or [name for name in self.tree.names if f"/{folder}/" in name]
        if not (names := self.medium.among(self.tree, inside)):
            cause = f"{self.tree.full_path(folder)} is no folder of {self.medium.items}"
            raise UserError(f"{about('images')}{cause}. Correct that.")
        return names

    def files_named(self, wanted: str) -> list[str]:
        """Return the file that `labels` names, or else all whose paths end so."""
        path = self.relative(wanted)
        if not (names := [name for name in self.tree.names if f"/{name}".endswith(f"/{path}")]):
            raise UserError(
                f"{about('labels')}{self.tree.root} holds no {wanted}. "
                "The file must lie below the data's path."
            )
        return [path] if path in names else names

    def relative(self, path: str) -> str:
        """Return a path that the user wrote as the tree names it."""
        return path.removeprefix(self.tree.root).removeprefix("./").strip("/")


class Reader(ABC):
    """Reads one layout. A subclass finds the splits without opening an image, and lists one of them."""

    kind: ClassVar[str]
    holds: ClassVar[str]  # ends the sentence "It should hold"

    def __init__(self, reading: ReaderInput) -> None:
        self.reading, self.tree = reading, reading.tree
        self.passed_over: list[str] = []  # sentences on files that are nearly of this layout

    @property
    @abstractmethod
    def splits(self) -> Collection[str]:
        """Return the splits' names: "" for data without splits, and none if it is not of this layout."""

    @abstractmethod
    def files(self, split: str) -> list[str]:
        """Return the files that a split's samples depend on."""

    @abstractmethod
    def read(self, split: str) -> Listing: ...

    @property
    def replaced_files(self) -> list[str]:
        """Return the paths that an archive has several times, if only the last of each is read."""
        return sorted(self.tree.replaced)

    def find_split(self, wanted: str | None) -> str:
        if not self.splits:
            cause = f"{self.tree.root} does not hold {self.kind} data. It should hold {self.holds}."
            raise UserError(" ".join([cause, *self.passed_over]))
        return choose_split(wanted, self.splits, self.tree.root)

    def named(self, *extensions: str) -> list[str]:
        """Return the files with one of these extensions."""
        return self.tree.ending_with(*(f".{extension}" for extension in extensions))

    def start_of(self, name: str, limit: int = -1) -> bytes:
        """Return a file's start, to tell its format by. It is empty if the file cannot be read."""
        try:
            return self.tree.read(name, limit).replace(b"\0", b"")  # UTF-16 has NULs between its letters
        except OSError:
            return b""

    def listing(
        self, classes: list[str], entries: list[Entry], skipped: list[Skipped], **more: Any
    ) -> Listing:
        """Return a listing whose entries name files of the tree."""
        tree = self.tree
        at_hand = tree.is_at_hand if tree.is_streamed else None
        return Listing(
            classes, entries, tree.read, skipped, tree.concurrent_reads, is_at_hand=at_hand, **more
        )

    def content_of(self, name: str) -> bytes:
        """Return a file that holds labels."""
        try:
            content = self.tree.read(name)
        except OSError as error:
            raise self.unreadable(name, str(error.strerror or error)) from None
        self.tree.refuse_pointer(name, content)
        return content

    def text_of(self, name: str) -> str:
        try:
            text = self.content_of(name).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise self.unreadable(name, f"line {line} is not UTF-8", "Save it as UTF-8") from None
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise self.unreadable(name, f"line {line} has a NUL, as in UTF-16", "Save it as UTF-8")
        return text

    def unreadable(self, name: str, cause: str, step: str = "Correct that") -> UserError:
        return UserError(f"{self.tree.full_path(name)} cannot be read: {cause}. {step}.")

    def read_some(self, names: Sequence[str], parse: Callable[[str], T]) -> Iterator[T]:
        """Parse files in a seeded order: all of them, or as many as the limit needs and the time allows."""
        limit = self.reading.limit
        order = random.Random(self.reading.seed).sample(names, len(names))[: limit and POOL_MULTIPLE * limit]
        with ThreadPoolExecutor(self.tree.concurrent_reads or 1) as pool:
            for start in range(0, len(order), FILES_AT_ONCE):
                chunk = order[start : start + FILES_AT_ONCE]
                yield from pool.map(parse, chunk) if self.tree.concurrent_reads else map(parse, chunk)
                if self.reading.budget.is_spent:
                    return


def summarised(names: Sequence[str]) -> str:
    """Return a few words that stand for a list of files."""
    if len(names) <= 2:
        return " and ".join(map(as_text, names))
    return f"{as_text(names[0])} and {len(names) - 1:,} more"


def common_folder(names: Iterable[str]) -> str:
    return posixpath.commonpath(list(set(map(folder_of, names))) or [""])


def without_extension(name: str) -> str:
    return name.rpartition(".")[0] if extension_of(name) else name


def stem_of(name: str) -> str:
    return without_extension(name.rpartition("/")[2])


def spread(names: Sequence[T], count: int = 5) -> Sequence[T]:
    """Return a few files from all over a list, by which to judge the rest."""
    return names[:: max(1, len(names) // count)][:count]
