"""Find a COCO export's JSON files and its images."""

import re
from collections import defaultdict
from contextlib import suppress
from itertools import takewhile
from pathlib import PurePosixPath
from urllib.parse import unquote

from loaderbench.datasets.listing import as_text
from loaderbench.datasets.pictures import images_among
from loaderbench.datasets.splits import split_role
from loaderbench.datasets.trees import Tree

YEAR = "2017"
OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


def annotation_files(tree: Tree) -> dict[str, str]:
    """Return each split's JSON file. A single file whose path names no split belongs to the split ""."""
    names = [name for name in tree.names if name.lower().endswith(".json")]
    if names:  # a JSON file beside each image is another tool's format
        stems = {name.rpartition(".")[0] for name in tree.names if not name.lower().endswith(".json")}
        names = [name for name in names if name[: -len(".json")] not in stems and _is_coco(tree, name)]
    splits = [_split_of(name) or ("" if len(names) == 1 else name[: -len(".json")]) for name in names]
    files = {
        split if splits.count(split) == 1 else name: name for split, name in zip(splits, names, strict=True)
    }
    # The official annotations come for all splits, whichever images were downloaded.
    official = {split for split, name in files.items() if name.endswith(f"instances_{split}{YEAR}.json")}
    folders = _folders(tree)
    absent = {split for split in official if f"{split}{YEAR}" not in folders}
    return {split: name for split, name in files.items() if split not in absent or absent == official}


def images_of(tree: Tree, split: str) -> list[str]:
    """Return a split's images: all of them, less those in other splits' folders if this one has a folder."""
    images = images_among(tree, tree.names)
    split_folders = {split.lower(), f"{split}{YEAR}".lower()}
    if split_folders.isdisjoint(folders := _folders(tree)):
        return images
    other_folders = {folder for folder in folders - split_folders if split_role(folder)}
    return [name for name in images if other_folders.isdisjoint(name.lower().split("/")[:-1])]


def find_images(file_names: list[str], annotations: str, images: list[str]) -> list[str | LookupError]:
    """Match each `file_name` to a file by the end of its path, since exports hold other machines' paths."""
    by_name = defaultdict(list)
    for image in images:
        by_name[as_text(image.rpartition("/")[2]).lower()].append(image)
    json_folder = PurePosixPath(annotations).parent.parts

    def match_quality(parts: list[str], image: str) -> tuple[int, bool, bool, bool]:
        actual = as_text(image).split("/")
        pairs = zip(reversed(parts), reversed(actual), strict=False)
        depth = sum(takewhile(bool, (a.lower() == b.lower() for a, b in pairs)))
        return depth, actual[-1] == parts[-1], actual == [*json_folder, *parts], actual[-2:-1] == ["images"]

    found: list[str | LookupError] = []
    depths, deepest = [], defaultdict[str, int](int)
    for text in file_names:
        spellings = [re.split(r"[\\/]+|\?d=", as_text(form)) for form in (text, unquote(text))]
        parts = next((spelling for spelling in spellings if spelling[-1].lower() in by_name), spellings[0])
        candidates = by_name.get(parts[-1].lower(), ())
        ranked = sorted(((match_quality(parts, image), image) for image in candidates), reverse=True)
        depths.append(ranked[0][0][0] if ranked else 0)
        if not ranked:
            found.append(LookupError("it is missing"))
        elif ranked[1:] and ranked[0][0] == ranked[1][0]:
            found.append(LookupError(f"it could be {ranked[1][1]} or {ranked[0][1]}"))
        else:
            found.append(ranked[0][1])
            deepest[ranked[0][1]] = max(deepest[ranked[0][1]], depths[-1])
    # A missing a/1.jpg must not take the b/1.jpg that another entry names.
    return [
        LookupError("it is missing") if isinstance(image, str) and depth < deepest[image] else image
        for image, depth in zip(found, depths, strict=True)
    ]


def _is_coco(tree: Tree, name: str) -> bool:
    base = name.rpartition("/")[2]
    if base.startswith(("instances_", *OTHER_TASKS)):  # the official files are too large to look into
        return base.startswith("instances_")
    with suppress(OSError):
        content = tree.read(name).replace(b"\0", b"")  # UTF-16 has zero bytes between its letters
        return b'"images"' in content and b'"file_name"' in content
    return False


def _split_of(name: str) -> str | None:
    *folders, base = name[: -len(".json")].split("/")
    if base.startswith("instances_"):
        return base.removeprefix("instances_").removesuffix(YEAR)
    return next((part for part in (base, *reversed(folders)) if split_role(part)), None)


def _folders(tree: Tree) -> set[str]:
    paths = {name.rpartition("/")[0] for name in tree.names}
    return {part.lower() for path in paths for part in path.split("/") if part}
