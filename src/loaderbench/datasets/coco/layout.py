"""Where a COCO export keeps its JSON files and its images."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import unquote

from loaderbench.datasets.listing import as_text
from loaderbench.datasets.pictures import images_among
from loaderbench.datasets.splits import role_of
from loaderbench.datasets.trees import Tree

YEAR = "2017"
OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


def annotation_files(tree: Tree) -> dict[str, str]:
    """Each split's JSON file. The only one, if nothing in its path names a split, is that of ""."""
    names = [name for name in tree.names if name.lower().endswith(".json")]
    if names:  # one beside each image is another tool's own format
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
    """Where each split has a folder, those outside the other splits' folders."""
    images = images_among(tree, tree.names)
    own = {split.lower(), f"{split}{YEAR}".lower()}
    if own.isdisjoint(folders := _folders(tree)):
        return images
    others = {folder for folder in folders - own if role_of(folder)}
    return [name for name in images if others.isdisjoint(name.lower().split("/")[:-1])]


def find_images(written: list[str], annotations: str, images: list[str]) -> list[str | LookupError]:
    """The file that each `file_name` means. Exports hold paths from other machines, so the end counts."""
    by_name = defaultdict(list)
    for image in images:
        by_name[as_text(image.rpartition("/")[2]).lower()].append(image)
    home = PurePosixPath(annotations).parent.parts

    def rank(parts: list[str], image: str) -> tuple[int, bool, bool, bool]:
        own = as_text(image).split("/")
        pairs = zip(reversed(parts), reversed(own), strict=False)
        shared = next(
            (n for n, (a, b) in enumerate(pairs) if a.lower() != b.lower()), min(len(parts), len(own))
        )
        return shared, own[-1] == parts[-1], own == [*home, *parts], own[-2:-1] == ["images"]

    found: list[str | LookupError] = []
    depths, deepest = [], defaultdict[str, int](int)
    for text in written:
        spellings = [re.split(r"[\\/]+|\?d=", as_text(own)) for own in (text, unquote(text))]
        parts = next((own for own in spellings if own[-1].lower() in by_name), spellings[0])
        ranked = sorted(
            ((rank(parts, image), image) for image in by_name.get(parts[-1].lower(), ())), reverse=True
        )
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
    if base.startswith(("instances_", *OTHER_TASKS)):  # too large to look into
        return base.startswith("instances_")
    with suppress(OSError):
        content = tree.read(name).replace(b"\0", b"")  # as UTF-16 has
        return b'"images"' in content and b'"file_name"' in content
    return False


def _split_of(name: str) -> str | None:
    *folders, base = name[: -len(".json")].split("/")
    if base.startswith("instances_"):
        return base.removeprefix("instances_").removesuffix(YEAR)
    return next((part for part in (base, *reversed(folders)) if role_of(part)), None)


def _folders(tree: Tree) -> set[str]:
    paths = {name.rpartition("/")[0] for name in tree.names}
    return {part.lower() for path in paths for part in path.split("/") if part}
