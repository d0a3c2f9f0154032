"""Name the files that no reader takes, so that nobody believes that they were read."""

import re
from collections import Counter

from loaderbench.datasets.archives import TAR_ENDINGS
from loaderbench.datasets.media import VIDEO_EXTENSIONS
from loaderbench.datasets.readers.base import spread, summarised
from loaderbench.datasets.trees import LFS_POINTER, Tree, extension_of
from loaderbench.errors import UserError
from loaderbench.hints import setting

SPREADSHEETS = ("xls", "xlsx", "ods")
LABEL_EXTENSIONS = {"csv", "tsv", "json", "jsonl", "ndjson", "xml", "txt", "mat", "parquet", *SPREADSHEETS}
NO_LABELS = ("readme", "license", "licence", "requirements", "sample_submission", "samplesubmission")
OTHER_FORMATS = {
    "TFRecord files": ("tfrecord", "tfrecords", "tfrec"),
    "an LMDB": ("mdb",),
    "HDF5 files": ("h5", "hdf5"),
    "NumPy arrays": ("npy", "npz"),
    "Arrow files": ("arrow",),
    "DICOM or NIfTI scans": ("dcm", "nii"),
}
SPLIT_LIST = re.compile(r"(train|test|val|valid|trainval|train_test_split)(_list)?\.\w+", re.IGNORECASE)
OTHER_ARCHIVES = (".7z", ".rar", ".zst")


def unread_labels(tree: Tree) -> list[str]:
    """Return a note on the files that may hold labels. If they are only pointers to such files, refuse."""
    names = [name for name in tree.names if extension_of(name) in LABEL_EXTENSIONS]
    names = [name for name in names if not name.rpartition("/")[2].lower().startswith(NO_LABELS)]
    for name in spread(names):
        try:
            start = tree.read(name, len(LFS_POINTER))
        except OSError:
            continue
        tree.refuse_pointer(name, start)
    note = (
        f"No labels were taken from {summarised(names)}. Without a {setting('kind')}, they are read from "
        "CSV, TSV, JSONL, Parquet, COCO, Pascal VOC and YOLO files that name the split's files."
    )
    return [note] if names else []


def unread_splits(tree: Tree, items: str) -> list[str]:
    lists = tree.ending_with(".txt", ".lst", ".json", ".mat")
    names = [name for name in lists if SPLIT_LIST.fullmatch(name.rpartition("/")[2])]
    return [f"All {items} were taken, whatever splits {summarised(names)} may list."] if names else []


def unopened(tree: Tree) -> list[str]:
    names = tree.ending_with(".zip", *TAR_ENDINGS, *OTHER_ARCHIVES)
    note = f"Nothing was read from {summarised(names)}. To read an archive, give it as the path."
    return [note] if names else []


def no_images_error(tree: Tree) -> UserError:
    start = f"there are no images in {tree.root}"
    for path, reason in tree.unreadable.items():
        return UserError(f"{start}. {path or '.'} was skipped: {reason}.")
    if archives := tree.ending_with(".zip", *TAR_ENDINGS):
        return UserError(
            f"{start}, but it holds {summarised(archives)}. Give one archive as the path, or unpack all."
        )
    if archives := tree.ending_with(*OTHER_ARCHIVES):
        return UserError(f"{start}, and {summarised(archives)} is no zip or tar. Unpack it first.")
    extensions = Counter(extension_of(name.removesuffix(".gz")).partition("-")[0] for name in tree.names)
    if not extensions.keys().isdisjoint(VIDEO_EXTENSIONS):
        return UserError(f"{start}, only videos. Leave {setting('kind')} out to read those.")
    for what, own in OTHER_FORMATS.items():
        if any(extensions[extension] for extension in own):
            return UserError(f"{start}, only {what}, which are not read. Save the images as files first.")
    return UserError(
        f"{start}. Give a folder of images, Parquet files or tar shards, or an archive of those."
    )
