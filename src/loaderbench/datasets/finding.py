"""Open a data set's path, and find the layout that its files are in."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from loaderbench.config.dataset_bases import FileSettings
from loaderbench.config.datasets import OfficialSettings
from loaderbench.datasets.archives import TAR_ENDINGS, open_archive
from loaderbench.datasets.budget import Budget
from loaderbench.datasets.disk_tree import DiskTree
from loaderbench.datasets.doubts import NUMBERED_PART, doubts_about
from loaderbench.datasets.listing import Listing, Missing, listed_labels
from loaderbench.datasets.media import VIDEO_EXTENSIONS
from loaderbench.datasets.readers import parquet_files
from loaderbench.datasets.readers.base import Reader, ReaderInput, summarised
from loaderbench.datasets.readers.cifar10 import Cifar10
from loaderbench.datasets.readers.coco import Coco
from loaderbench.datasets.readers.folders import PROJECT_FOLDERS
from loaderbench.datasets.readers.imagefolder import ImageFolder, Unlabelled
from loaderbench.datasets.readers.parquet import Parquet
from loaderbench.datasets.readers.shards import Shards
from loaderbench.datasets.readers.table import LabelTable
from loaderbench.datasets.readers.text import ABOUT_THE_DATA, PARQUET, TextFiles, form_of
from loaderbench.datasets.readers.videos import UnlabelledVideos, Videos
from loaderbench.datasets.readers.voc import Voc
from loaderbench.datasets.readers.yolo import Yolo
from loaderbench.datasets.readers.yolo_project import NAME_LISTS
from loaderbench.datasets.splits import match_split, split_folder, split_role
from loaderbench.datasets.trees import Tree, extension_of
from loaderbench.errors import UserError
from loaderbench.hints import setting

# The first that finds its files is set against the folders.
LABELLED: tuple[type[Reader], ...] = (Cifar10, Coco, Voc, Yolo, LabelTable, Parquet, Shards)
OF_FOLDERS: tuple[type[Reader], ...] = (ImageFolder, Unlabelled)
OTHERS: tuple[type[Reader], ...] = (Videos, UnlabelledVideos, TextFiles)
READERS: dict[str, type[Reader]] = {reader.kind: reader for reader in (*LABELLED, *OF_FOLDERS, *OTHERS)}
PACKED_KINDS = (Parquet.kind, Shards.kind)
KINDS_LISTED_TO_A_LIMIT = (Voc.kind, Yolo.kind, Shards.kind)  # these read only the labels that it needs
# These are fields of `ReaderInput`.
READER_KEYS = ("limit", "seed", "images", "labels", "image_column", "label_column", "pattern")
TEXT_KEYS = ("pattern", "text_column", "tokenizer", "packing", "encoding")  # each says that the data is text
MOST_STRAY_IMAGES = 20  # such as a data card's figures beside its shards
TEXTS_A_PICTURE = 10  # a corpus has more text files than this for each image or video in it
AGREEMENT = 0.9


@dataclass(frozen=True)
class FoundLayout:
    """Holds a reader, and the split that it is to read."""

    reader: Reader
    split: str
    notes: tuple[str, ...] = ()

    @cached_property
    def listing(self) -> Listing:
        listing, tree = self.reader.read(self.split), self.reader.tree
        medium = self.reader.reading.medium
        if not listing.entries:
            example = "".join(f" {path} was skipped: {reason}." for path, reason in listing.skipped[:1])
            raise UserError(
                f"there are no {medium.items} to read in {tree.root}.{example} "
                f"Correct {setting('path')} or {setting('split')}."
            )
        if tree.share < 1:  # what seems to be missing may only be yet to come
            skipped = [one for one in listing.skipped if not isinstance(one, Missing)]
            listing = replace(listing, skipped=skipped, lost_boxes=0, share=listing.share * tree.share)
        notes = [*listing.notes, *self.notes, *doubts_about(listing, tree, medium)]
        if replaced := self.reader.replaced_files:
            notes.append(
                f"Of the archive's files with one name, only the last was read: {summarised(replaced)}."
            )
        return replace(listing, notes=notes)


def single_file(settings: FileSettings) -> tuple[Tree, str | None]:
    """Return the tree at the path, or else the one around it and the name of the file that the path means."""
    if settings.is_remote:
        from loaderbench.datasets.bucket_tree import BucketTree  # boto3 is slow to import

        bucket = BucketTree(settings)
        return bucket, bucket.only
    root = settings.folder
    if root.is_file():
        return DiskTree(root.parent, root.name), root.name
    if not root.exists() and not isinstance(settings, OfficialSettings):
        raise UserError(f"{root} does not exist. Paths are relative to the working folder.")
    return DiskTree(root), None


def tree_of(settings: FileSettings, budget: Budget) -> Tree:
    tree, name = single_file(settings)
    if not name or extension_of(name) in parquet_files.EXTENSIONS or form_of(name):
        return tree
    if name.lower().endswith((".zip", *TAR_ENDINGS)) or _begins_like_an_archive(tree.read(name, 262)):
        return open_archive(tree, name, budget)
    if extension_of(name) in VIDEO_EXTENSIONS or getattr(settings, "pattern", None):
        return tree
    raise UserError(
        f"{tree.full_path(name)} is a file, but no zip, tar, Parquet, video or text file. "
        "Give the data's folder."
    )


def reading_of(settings: FileSettings, tree: Tree, budget: Budget) -> ReaderInput:
    return ReaderInput(tree, budget, **{key: getattr(settings, key, None) for key in READER_KEYS})  # type: ignore[arg-type]


def find_layout(settings: FileSettings, reading: ReaderInput) -> FoundLayout:
    """Return the reader of the settings' kind, or of the layout that the files are found to be in."""
    if settings.kind != "auto":
        return _with_split(READERS[settings.kind](reading), settings.split)
    videos = Videos(reading)
    count = _count_of_files(videos.reading)
    text = TextFiles(reading)
    if any(getattr(settings, key) for key in TEXT_KEYS) or _holds_text(text, count):
        return _with_split(text, settings.split)
    if not count:
        return _layout_of_images(settings, reading)
    # Videos may come with a few thumbnails, and a set of images or its shards with a demo.
    is_packed = any(layout(reading).splits for layout in (Cifar10, Parquet, Shards))
    if not is_packed and _count_of_files(reading) <= min(count, MOST_STRAY_IMAGES):
        return _with_split(videos, settings.split)
    found = _layout_of_images(settings, reading)
    left_out = summarised(videos.reading.image_names)
    note = f"Its videos were left out: {left_out}. {setting('kind', 'videos')} reads those."
    return replace(found, notes=(*found.notes, note))


def _holds_text(text: TextFiles, videos: int) -> bool:
    """Tell whether the text is the data. It may also be labels or captions, or describe packed images."""
    reading = text.reading
    if reading.labels or reading.images or reading.label_column or reading.image_column:
        return False
    too_few = TEXTS_A_PICTURE * (videos + _count_of_files(reading))
    if len(reading.tree.names) <= too_few or len(text.chosen) <= too_few:  # the first spares a pass over them
        return False
    if tables := [name for name in reading.tree.names if form_of(name) == PARQUET]:
        return parquet_files.holds_only_text(reading.tree, tables[0])
    is_about_data = all(name.rpartition("/")[2].lower().startswith(ABOUT_THE_DATA) for name in text.chosen)
    return not is_about_data and not any(layout(reading).splits for layout in LABELLED)


def _count_of_files(reading: ReaderInput) -> int:
    try:
        return len(reading.image_names)
    except UserError:  # the folder that the user named has none of this medium
        return 0


def _layout_of_images(settings: FileSettings, reading: ReaderInput) -> FoundLayout:
    if reading.labels:
        is_yolo = extension_of(reading.labels) in ("yaml", "yml") or reading.labels.endswith(NAME_LISTS)
        return _with_split(
            (Yolo if is_yolo and Yolo(reading).splits else LabelTable)(reading), settings.split
        )
    rival, passed_over = None, []
    for reader in (layout(reading) for layout in LABELLED):
        if reader.splits:
            rival = reader
            break
        passed_over += reader.passed_over
    if rival is None and (reading.label_column or reading.image_column):
        return _with_split(LabelTable(reading), settings.split)
    if rival is None:
        return _with_split(ImageFolder(reading), settings.split, *passed_over)
    if isinstance(rival, Cifar10 | Coco) and settings.split is None:
        return _with_split(rival, None)
    try:
        folders = _with_split(ImageFolder(reading), settings.split)
        has_classes = _has_classes(folders.listing)
    except UserError:
        return _with_split(rival, settings.split)
    if isinstance(rival, Shards) and not rival.is_one_shard:  # among many photos, a tar is their backup
        has_classes = has_classes or len(folders.listing.entries) > MOST_STRAY_IMAGES
    if match_split(settings.split, rival.splits) is None and (has_classes or settings.split):
        return folders  # such as a test split that has no labels
    if not has_classes or isinstance(rival, Cifar10 | Coco) or reading.label_column:
        return _with_split(rival, settings.split)
    return _between(folders, rival, settings.split)


def _between(folders: FoundLayout, rival: Reader, split: str | None) -> FoundLayout:
    """Choose between class folders and label files that lie among them, and name the other reading."""
    is_packed, count = isinstance(rival, Parquet | Shards), len(folders.listing.entries)
    if not is_packed or count <= MOST_STRAY_IMAGES:
        note = f"The folders were not taken for classes. {setting('kind', 'imagefolder')} does that."
        try:
            other = _with_split(rival, split, note)
            if other.listing.total > count if is_packed else _overrules(other, folders):
                return other
        except UserError as error:
            return replace(folders, notes=(f"The folders were taken for classes, since {error}",))
    note = (
        f"It also holds {rival.kind} files, which were not read. {setting('kind', rival.kind)} reads those."
    )
    return replace(folders, notes=(note,))


def _overrules(other: FoundLayout, folders: FoundLayout) -> bool:
    """Tell whether label files cover most of the folders' images, and say something else than the folders."""
    listing, folder_of = other.listing, {entry.source: entry.target for entry in folders.listing.entries}
    if listing.is_guess or (2 * listing.total < len(folder_of) and len(other.reader.splits) == 1):
        return False
    counts: dict[object, Counter[int]] = defaultdict(Counter)
    for entry in listing.entries:
        counts[folder_of.get(entry.source)].update(set(listed_labels(entry.target)))
    tops = [labels.most_common(1)[0] for labels in counts.values() if labels]
    agree = sum(count for _, count in tops) >= AGREEMENT * len(listing.entries)
    return not (agree and len({label for label, _ in tops}) == len(tops))


def _with_split(reader: Reader, wanted: str | None, *notes: str) -> FoundLayout:
    split = reader.find_split(wanted)
    if wanted is None and split_role(split) in ("val", "test") and not isinstance(reader, ImageFolder):
        for folder in set(map(split_folder, reader.reading.image_names)):
            if split_role(folder) == "train":
                notes += (f"The images in {folder}/ have no labels, so the split {split} was read.",)
    return FoundLayout(reader, split, notes)


def _has_classes(listing: Listing) -> bool:
    names = [name for name in listing.classes if name.lower() not in PROJECT_FOLDERS]
    return len(names) > 1 and not all(map(NUMBERED_PART.fullmatch, names))


def _begins_like_an_archive(start: bytes) -> bool:
    return start.startswith((b"PK\3\4", b"\x1f\x8b")) or start[257:] == b"ustar"
