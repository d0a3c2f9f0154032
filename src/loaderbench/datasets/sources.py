"""Where a data set's samples come from, and the fingerprint that they are stored under."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from loaderbench.datasets import cifar10, coco, noise
from loaderbench.datasets.listing import Listing
from loaderbench.datasets.settings import Archive, Dataset, FileSettings, RandomSettings
from loaderbench.errors import UserError, unknown
from loaderbench.files import digest, listing_digest, read_json, write_json

# Raise it when the same source would give other samples; everything is then measured again.
SAMPLES_VERSION = 1
DOWNLOAD_NOTES = ".downloads.json"


class Reader(Protocol):
    """A module that reads one kind of data from files."""

    LAYOUT: str
    CLASSES: list[str]
    OFFICIAL_COUNTS: dict[str, int]
    DEFAULT_SPLIT: str  # to download or stand in for
    RAW_BYTES: int  # of an official image, as it is downloaded
    JPEG_BYTES: int  # and as it is ingested

    def archives(self, split: str) -> list[Archive]: ...
    def splits(self, root: Path) -> list[str]: ...
    def files(self, root: Path, split: str) -> list[Path]: ...
    def read(self, root: Path, split: str) -> Listing: ...
    def write_standin(self, root: Path, split: str, count: int, seed: int) -> None: ...


READERS: dict[str, Reader] = {"cifar10": cifar10, "coco": coco}


@dataclass(frozen=True)
class Source:
    key: str
    provenance: Literal["real", "generated", "standin"]
    split: str = ""
    needs_download: bool = False


def locate(settings: Dataset) -> Source:
    """Decide what a data set is made from, without reading it."""

    def key(*identity: object) -> str:
        return f"{settings.kind}-{digest(SAMPLES_VERSION, settings.limit, settings.seed, identity)}"

    if isinstance(settings, RandomSettings):
        return Source(key(settings.count), "generated")
    reader, root = READERS[settings.kind], root_of(settings)
    if split := present_split(settings):
        listing = listing_digest(reader.files(root, split))
        # Untouched downloads keep the fingerprint that was planned before they existed.
        return Source(key(split, _download_notes(root).get(listing, listing)), "real", split)

    split = official_split(settings)
    if settings.if_missing == "download":
        return Source(key(split, _archives_digest(settings)), "real", split, needs_download=True)
    if found := reader.splits(root):
        raise UserError(f"{root}: {unknown('split', split, found)}")
    if settings.if_missing == "standin":
        return Source(key(split, "standin"), "standin", split)
    raise UserError(
        f"there is no data at {root}. Correct `path`, run the `download` target, "
        "or set `if_missing: standin`."
    )


def root_of(settings: FileSettings) -> Path:
    return Path(settings.path).expanduser()


def present_split(settings: FileSettings) -> str | None:
    """The split to read, or None if it is not there but could be fetched."""
    reader, root = READERS[settings.kind], root_of(settings)
    found = reader.splits(root)
    if not found:
        if root.is_file() or any(not path.name.startswith(".") for path in root.glob("*")):
            raise UserError(
                f"{root} does not hold {settings.kind} data. It should be a folder with {reader.LAYOUT}."
            )
        return None
    if settings.split is None:
        if "train" not in found and len(found) > 1:
            raise UserError(f"{root} has the splits {', '.join(found)}. Choose one with `split`.")
        return "train" if "train" in found else found[0]
    wanted = settings.split.removesuffix(coco.YEAR)
    if wanted not in found and wanted not in reader.OFFICIAL_COUNTS:
        raise UserError(f"{root}: {unknown('split', settings.split, found)}")
    return wanted if wanted in found else None


def official_split(settings: FileSettings) -> str:
    reader = READERS[settings.kind]
    split = (settings.split or reader.DEFAULT_SPLIT).removesuffix(coco.YEAR)
    if split not in reader.OFFICIAL_COUNTS:
        raise UserError(unknown("split", split, reader.OFFICIAL_COUNTS))
    return split


def archives_of(settings: FileSettings) -> list[Archive]:
    return settings.archives or READERS[settings.kind].archives(official_split(settings))


def note_download(settings: FileSettings) -> None:
    root = root_of(settings)
    split = present_split(settings)
    if split is None:
        raise UserError(f"the archives hold no split {settings.split!r}. Correct `archives` or `split`.")
    notes = {listing_digest(READERS[settings.kind].files(root, split)): _archives_digest(settings)}
    write_json(root / DOWNLOAD_NOTES, _download_notes(root) | notes)


def read_listing(settings: Dataset, source: Source, scratch: Path) -> Listing:
    """A stand-in is written to `scratch` in the real layout, and read like the real data."""
    if isinstance(settings, RandomSettings):
        return noise.read(settings.count, settings.seed)
    reader, root = READERS[settings.kind], root_of(settings)
    if source.provenance == "standin":
        root, official = scratch, reader.OFFICIAL_COUNTS[source.split]
        reader.write_standin(root, source.split, min(settings.limit or official, official), settings.seed)
    listing = reader.read(root, source.split)
    if not listing.entries:
        raise UserError(f"{root} lists no images. Correct `path` or `split`.")
    return listing


def _archives_digest(settings: FileSettings) -> str:
    return digest([archive.sha256 for archive in archives_of(settings)])


def _download_notes(root: Path) -> dict[str, str]:
    path = root / DOWNLOAD_NOTES
    return dict(read_json(path)) if path.exists() else {}
