"""Decide where a data set's samples come from, and the key that they are stored under."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, cast

from loaderbench.config.dataset_bases import FileSettings
from loaderbench.config.datasets import Archive, Dataset, OfficialSettings, RandomSettings
from loaderbench.datasets import archives, cifar10, coco, noise
from loaderbench.datasets.budget import Budget
from loaderbench.datasets.disk_tree import DiskTree
from loaderbench.datasets.finding import READER_KEYS, READERS, FoundLayout, find_layout, reading_of, tree_of
from loaderbench.datasets.listing import Listing
from loaderbench.datasets.readers.base import Reader, ReaderInput
from loaderbench.datasets.readers.imagefolder import ImageFolder
from loaderbench.datasets.readers.shards import LIMIT_MULTIPLE
from loaderbench.datasets.splits import choose_split, match_split
from loaderbench.datasets.trees import Tree
from loaderbench.errors import UserError, did_you_mean
from loaderbench.files import digest, write_json
from loaderbench.hints import either
from loaderbench.notes import read_note

# Raise it when the same source would give other samples; everything is then measured again.
# For a change that only some data sets notice, raise `ingest.READING` instead.
SAMPLES_VERSION = 1
AS_JPEG = "j"  # follows the hash in the key of a data set with a `store_format`
DOWNLOAD_NOTES = ".downloads.json"
USUAL_BYTES = 110_000  # of an image of ImageNet, for guesses


class OfficialSet(Protocol):
    """Describes the module of a data set that can be downloaded, or stood in for."""

    CLASSES: list[str]
    OFFICIAL_COUNTS: dict[str, int]
    DEFAULT_SPLIT: str  # to download or stand in for
    RAW_BYTES: int  # of an official image, as it is downloaded
    JPEG_BYTES: int  # and as it is ingested

    def archives(self, split: str) -> list[Archive]: ...
    def write_standin(self, root: Path, split: str, count: int, seed: int) -> None: ...


OFFICIAL_SETS: dict[str, OfficialSet] = {"cifar10": cifar10, "coco": coco}


@dataclass(frozen=True)
class Source:
    key: str
    provenance: Literal["real", "generated", "standin"]
    split: str = ""  # of an archive, as the config has it
    needs_download: bool = False
    witness: str = ""  # tells its files from others that give the same key, if there can be such
    store_format: str = ""  # "jpeg" if the ingest re-encodes; "unknown" if an earlier release may have


@dataclass(frozen=True, kw_only=True)
class ListedSource(Source):
    """Carries the listing that this process has made, so that reading the samples needs no other."""

    listed: FoundLayout


def locate(settings: Dataset, listed: FoundLayout | None = None) -> Source:
    """Decide what a data set is made from, without opening an image or an archive."""

    def key(*identity: object) -> str:
        more: list[object] = [settings.store_size] if settings.store_size else []
        given = settings.model_dump(include=set(READER_KEYS) - {"limit", "seed"}, exclude_none=True)
        more += [given] if given else []
        hashed = digest(
            SAMPLES_VERSION, settings.limit, settings.seed, identity, *more, *settings.sample_settings
        )
        return f"{settings.kind}-{hashed}{AS_JPEG if settings.store_format else ''}"

    if isinstance(settings, RandomSettings):
        if settings.count > noise.MOST_IMAGES:
            raise UserError(f"count: at most {noise.MOST_IMAGES:,} images can be generated. Lower it.")
        return Source(key(settings.count), "generated")
    if not isinstance(settings, FileSettings):
        return Source(key(), settings.generated_as)
    if settings.parts != [settings]:
        parts = [locate(cast(Dataset, part)) for part in settings.parts]
        witnesses = [part.witness for part in parts]
        return Source(key([part.key for part in parts]), "real", witness=digest(witnesses) * any(witnesses))
    reader = listed.reader if listed else reader_of(settings)
    tree = reader.tree

    def real(split: str, *stamped: object) -> Source:
        return Source(key(*stamped), "real", split, witness=tree.witness())

    if isinstance(tree, archives.ArchiveTree):
        return real(settings.split or "", settings.split, tree.stamp(""))
    if isinstance(reader, ImageFolder):
        folder = listed.split if listed else reader.find_split(settings.split)
        listing = listed.listing if listed else reader.read(folder)
        sampled = [entry.source for entry in listing.sample(settings.limit, settings.seed)]
        return real(folder, listing.classes, _fingerprint(tree, sampled))
    if not isinstance(settings, OfficialSettings):
        split = reader.find_split(settings.split)
        return real(split, split, _fingerprint_in_parts(tree, reader.files(split)))

    if (present := present_split(settings, reader)) is not None:
        files = _fingerprint(tree, reader.files(present))
        # Untouched downloads keep the fingerprint that was planned before they existed.
        if checksums := _download_notes(settings).get(files):
            return Source(key(present, checksums), "real", present)
        return real(present, present, files)
    if settings.if_missing == "download":
        split = official_split(settings)
        return Source(key(split, _archives_digest(settings)), "real", split, needs_download=True)
    if reader.splits:
        choose_split(settings.split, reader.splits, tree.root)
    if settings.if_missing == "standin":
        split = official_split(settings)
        return Source(key(split, "standin"), "standin", split)
    hint = either("Correct `path`, run the `download` target, or set `if_missing: standin`.", "Correct PATH.")
    raise UserError(f"there is no data at {tree.root}. {hint}")


def reader_of(settings: FileSettings, budget: Budget | None = None) -> Reader:
    """Return the reader for settings whose kind is settled. It has not read anything yet."""
    budget = budget or Budget()
    return READERS[settings.kind](reading_of(settings, tree_of(settings, budget), budget))


def present_split(settings: OfficialSettings, reader: Reader) -> str | None:
    """Return the split to read, or None if it is not there but could be downloaded."""
    if not reader.splits and not (reader.tree.names or reader.tree.unreadable):
        return None
    is_official = str(settings.split).removesuffix(coco.YEAR) in OFFICIAL_SETS[settings.kind].OFFICIAL_COUNTS
    if reader.splits and is_official and match_split(settings.split, reader.splits) is None:
        return None
    return reader.find_split(settings.split)


def official_split(settings: OfficialSettings) -> str:
    official = OFFICIAL_SETS[settings.kind]
    split = (settings.split or official.DEFAULT_SPLIT).removesuffix(coco.YEAR)
    if split not in official.OFFICIAL_COUNTS:
        raise UserError(did_you_mean("split", split, official.OFFICIAL_COUNTS))
    return split


def archives_of(settings: OfficialSettings) -> list[Archive]:
    return settings.archives or OFFICIAL_SETS[settings.kind].archives(official_split(settings))


def remember_download(settings: OfficialSettings) -> None:
    reader = reader_of(settings)
    split = present_split(settings, reader)
    if split is None:
        raise UserError(f"the archives hold no split {settings.split!r}. Correct `archives` or `split`.")
    notes = {_fingerprint(reader.tree, reader.files(split)): _archives_digest(settings)}
    write_json(settings.folder / DOWNLOAD_NOTES, _download_notes(settings) | notes)


def read_listing(settings: Dataset, source: Source, scratch: Path, budget: Budget | None = None) -> Listing:
    """List the images. A stand-in is first written to `scratch`, and then read like the real data."""
    if isinstance(settings, RandomSettings):
        return noise.read(settings.count, settings.seed)
    if source.provenance != "standin":
        assert isinstance(settings, FileSettings)
        return read_layout(settings, source, budget).listing
    official = OFFICIAL_SETS[settings.kind]
    count = official.OFFICIAL_COUNTS[source.split]
    official.write_standin(scratch, source.split, min(settings.limit or count, count), settings.seed)
    return FoundLayout(READERS[settings.kind](ReaderInput(DiskTree(scratch))), source.split).listing


def read_layout(settings: FileSettings, source: Source, budget: Budget | None = None) -> FoundLayout:
    if isinstance(source, ListedSource):
        return source.listed
    return find_layout(settings, reader_of(settings, budget).reading)


def streamed_bytes(settings: FileSettings) -> int:
    """Return the size of the tars that must be read to their ends before anything is known of them."""
    reader = reader_of(settings)
    tree = reader.tree
    if isinstance(tree, archives.ArchiveTree):
        return tree.packed_bytes if tree.is_streamed else 0
    if settings.kind != "webdataset":
        return 0
    files = reader.files(reader.find_split(settings.split))
    names = [name for name in files if name.endswith(archives.TAR_ENDINGS)]
    is_streamed = names and archives.open_archive(tree, names[0], Budget()).is_streamed
    if not is_streamed:
        return 0
    # With a limit, only a few shards are read.
    most = max(map(tree.size, names)) + LIMIT_MULTIPLE * (settings.limit or math.inf) * USUAL_BYTES
    return int(min(sum(map(tree.size, names)), most))


def _fingerprint(tree: Tree, names: list[str]) -> str:
    return digest([(name, tree.stamp(name)) for name in names])


def _fingerprint_in_parts(tree: Tree, names: list[str]) -> str:
    """Do the same in little memory. The kinds of the first release must keep the other formula."""
    return digest([_fingerprint(tree, names[start : start + 1000]) for start in range(0, len(names), 1000)])


def _archives_digest(settings: OfficialSettings) -> str:
    return digest([archive.sha256 for archive in archives_of(settings)])


def _download_notes(settings: FileSettings) -> dict[str, str]:
    path = settings.folder / DOWNLOAD_NOTES
    notes = read_note(path, dict[str, str]) if path.exists() else {}
    if notes is None:  # without them the data would get another key, and all would be measured again
        raise UserError(
            f"{path} is damaged. To keep your results, delete {settings.folder} and run the target "
            "`download`. If you delete only that file, the data set is measured again."
        )
    return notes
