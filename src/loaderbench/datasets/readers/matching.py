"""Find the image that a label file means by a name, which may be another machine's path or a bare id."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import pairwise, takewhile
from typing import NamedTuple
from urllib.parse import unquote

from loaderbench.datasets.boxes import Sides
from loaderbench.datasets.listing import Missing, Skipped, as_text
from loaderbench.datasets.pictures import EXTENSIONS, size_of
from loaderbench.datasets.readers.base import spread
from loaderbench.datasets.readers.masks import MASK_WORD, find_masks
from loaderbench.datasets.splits import split_folder, split_role
from loaderbench.datasets.trees import Tree, extension_of, folder_of
from loaderbench.errors import UserError
from loaderbench.hints import setting_or_option

MISSING = LookupError("it is missing")
SEPARATORS = re.compile(r"[\\/]+|\?d=")  # Label Studio writes /data/local-files/?d=folder/1.jpg
SIZES_TRIED, HEADER_BYTES = 5, 1 << 17
COPIES_COMPARED = 100  # if so many are equal in their bytes, the others need only be so in size


class FolderAndExtension(NamedTuple):
    """Holds what tells an image from others of the same stem."""

    folder: str
    extension: str


class ImageIndex:
    def __init__(self, tree: Tree, images: Sequence[str], extensions: Collection[str] = EXTENSIONS) -> None:
        self._tree, self._images, self._extensions = tree, images, extensions
        # Nearly all stems are unique, and a list for each would double the memory.
        self._first: dict[str, str] = {}
        self._others: dict[str, list[str]] = defaultdict(list)
        for image in images:
            key = self._key(as_text(image.rpartition("/")[2]))
            if self._first.setdefault(key, image) is not image:
                self._others[key].append(image)

    def __contains__(self, name: object) -> bool:
        return self._key(self._parts(str(name))[-1]) in self._first

    def match(
        self, names: Sequence[str], beside: str, split: str = "", sizes: Sequence[Sides | None] = ()
    ) -> list[str | LookupError]:
        """Return each name's file, or the reason that it has none. `beside` is the label file's folder."""
        # If no name has its file's extension, the images were converted after they were labelled.
        is_strict = any(self._fitting(self._parts(name), is_strict=True) for name in names)
        found: list[str | LookupError] = []
        doubts: dict[tuple[str, tuple[FolderAndExtension, ...]], dict[int, list[str]]] = defaultdict(dict)
        for parts in map(self._parts, names):
            fitting = self._fitting(parts, is_strict)
            if len(fitting) > 1:
                doubts["/".join(parts[:-1]), tuple(map(_place, fitting))][len(found)] = fitting
            found.append(fitting[0] if fitting else MISSING)
        holders = self._folders_with_all(names, is_strict) if doubts else {}
        ties: dict[int, list[str]] = {}
        for (written, places), rows in doubts.items():
            agreeing = self._agreeing_sizes(rows, sizes)
            scores = [
                _score(place, agreeing[number], f"{beside}/{written}", split, holders[written])
                for number, place in enumerate(places)
            ]
            best = [number for number, score in enumerate(scores) if score == max(scores)]
            for row, fitting in rows.items():
                found[row] = fitting[best[0]]
                if len(best) > 1:
                    ties[row] = [fitting[number] for number in best]
        for row in self._differing(ties):
            found[row] = LookupError(
                f"it could be {' or '.join(ties[row][:2])}, which differ. "
                f"Name the images' folder with {setting_or_option('images')}"
            )
        self._refuse_doubt(names, found)
        return self._without_borrowed(names, found)

    def _key(self, name: str) -> str:
        stem, _, extension = name.lower().rpartition(".")
        if not stem or extension not in self._extensions:
            stem = name.lower()
        # A spreadsheet drops an id's first zeros.
        return stem.lstrip("0") or "0" if stem.isdigit() else stem

    def _parts(self, name: str) -> list[str]:
        parts = SEPARATORS.split(as_text(name))
        if "%" in name and self._key(parts[-1]) not in self._first:
            return SEPARATORS.split(as_text(unquote(name)))
        return parts

    def _fitting(self, parts: list[str], is_strict: bool) -> list[str]:
        """Return the files whose paths end most like the name."""
        if (key := self._key(parts[-1])) not in self._first:
            return []
        images = [self._first[key], *self._others.get(key, ())]
        if is_strict and extension_of(parts[-1]) in self._extensions:
            images = [image for image in images if as_text(image).lower().endswith(parts[-1].lower())]
        if self._mask_folders:
            images = [one for one in images if folder_of(one) not in self._mask_folders or _depth(parts, one)]
        if len(images) < 2:
            return images
        ranks = [(*_closeness(parts, image), *_likeness(parts[-1], image)) for image in images]
        best = max(ranks)
        return [image for image, rank in zip(images, ranks, strict=True) if rank == best]

    @cached_property
    def _mask_folders(self) -> set[str]:
        masks = find_masks(self._tree, self._images) if self._others else {}
        folders = {folder_of(mask) for mask in masks} - {folder_of(image) for image in masks.values()}
        return {folder for folder in folders if MASK_WORD.search(folder.lower())}

    def _folders_with_all(self, names: Sequence[str], is_strict: bool) -> dict[str, set[str]]:
        """Return, for each folder that the names give, the real folders that hold all of its names."""
        holders: dict[str, set[str]] = {}
        for parts in map(self._parts, names):
            if folders := set(map(folder_of, self._fitting(parts, is_strict))):
                written = "/".join(parts[:-1])
                holders[written] = holders.get(written, folders) & folders
        return holders

    def _agreeing_sizes(self, rows: dict[int, list[str]], sizes: Sequence[Sides | None]) -> Counter[int]:
        """Count for each place how many of a few files have the size that the labels give."""
        agreeing = Counter[int]()
        for row in list(rows)[: SIZES_TRIED if sizes else 0]:
            for number, image in enumerate(rows[row]):
                try:
                    size = size_of(self._tree.read(image, HEADER_BYTES)) or size_of(self._tree.read(image))
                except OSError:
                    continue
                agreeing[number] += bool(size) and sorted(size or ()) == sorted(sizes[row] or ())
        return agreeing

    def _differing(self, ties: dict[int, list[str]]) -> list[int]:
        """Return the rows whose files are no copies of one another."""

        def differ(row: int, *, in_bytes: bool) -> bool:
            tree, files = self._tree, ties[row]
            try:
                if len(set(map(tree.size, files))) > 1:
                    return True
                return in_bytes and all(map(tree.is_at_hand, files)) and len(set(map(tree.read, files))) > 1
            except OSError:
                return True

        alike = [row for row in ties if not differ(row, in_bytes=False)]
        if not any(differ(row, in_bytes=True) for row in spread(alike, COPIES_COMPARED)):
            return sorted(ties.keys() - alike)
        return [row for row in ties if differ(row, in_bytes=True)]

    def _refuse_doubt(self, names: Sequence[str], found: list[str | LookupError]) -> None:
        doubtful = [
            row for row, image in enumerate(found) if not (isinstance(image, str) or image is MISSING)
        ]
        if len(doubtful) > max(1, sum(isinstance(image, str) for image in found)):
            example = f"{names[doubtful[0]]}, for one: {found[doubtful[0]]}"
            raise UserError(f"in {self._tree.root}, most names fit several files. {example}.")

    def _without_borrowed(
        self, names: Sequence[str], found: list[str | LookupError]
    ) -> list[str | LookupError]:
        """Keep a missing a/1.jpg from taking the b/1.jpg or A/1.jpg that another name means."""
        ordered = sorted(image for image in found if isinstance(image, str))
        deepest = {image: (0, 0) for image, other in pairwise(ordered) if image == other}
        depths = {
            row: (image, _closeness(self._parts(names[row]), image))
            for row, image in enumerate(found)
            if isinstance(image, str) and image in deepest
        }
        for image, depth in depths.values():
            deepest[image] = max(deepest[image], depth)
        for row, (image, depth) in depths.items():
            found[row] = MISSING if depth < deepest[image] else image
        return found


def unmatched(name: str, error: LookupError, where: str = "") -> Skipped:
    """Return the skip of a name for which `match` gave an error. `where` is the place that holds the name."""
    kind = Missing if error is MISSING else Skipped
    return kind(as_text(name), f"{error} ({where})" if where else str(error))


def _score(
    place: FolderAndExtension, agreeing: int, written: str, split: str, holders: set[str]
) -> tuple[int, ...]:
    """Rank a place by the evidence for it, with the strongest first."""
    role = split_role(split_folder(f"{place.folder}/"))
    return (
        agreeing,
        place.folder == written.strip("/"),
        bool(role) and role == split_role(split),
        place.folder in holders,
        place.folder.rpartition("/")[2] == "images",
        role == "train" and not split_role(split),
    )


def _place(image: str) -> FolderAndExtension:
    return FolderAndExtension(folder_of(image), extension_of(image))


def _depth(parts: list[str], image: str) -> int:
    """Return how many of the folders at the end of a name the image's path has too."""
    pairs = zip(reversed(parts[:-1]), reversed(as_text(image).split("/")[:-1]), strict=False)
    return sum(takewhile(bool, (one.lower() == other.lower() for one, other in pairs)))


def _closeness(parts: list[str], image: str) -> tuple[int, int]:
    """Return that depth, and how many of those folders and the stem differ in case, as a negative number."""
    *folders, base = as_text(image).split("/")
    stem = base.rpartition(".")[0]
    pairs = zip([parts[-1][: len(stem)], *reversed(parts[:-1])], [stem, *reversed(folders)], strict=False)
    return _depth(parts, image), -sum(one != other and one.lower() == other.lower() for one, other in pairs)


def _likeness(name: str, image: str) -> tuple[bool, bool, bool]:
    actual = as_text(image.rpartition("/")[2])
    return actual == name, actual.lower() == name.lower(), actual.rpartition(".")[0] == name
