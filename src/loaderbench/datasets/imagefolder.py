"""Images in a folder for each class, with or without a level of splits above."""

from collections import defaultdict

from loaderbench.datasets.listing import Entry, Listing, Skipped, as_text
from loaderbench.datasets.pictures import images_among
from loaderbench.datasets.splits import choose_split, role_of
from loaderbench.datasets.trees import Tree
from loaderbench.errors import UserError

LAYOUT = "a folder of images for each class, such as cat/1.jpg or train/cat/1.jpg"
PLAIN_FOLDERS = ("images", "imgs", "img")


def find_split(tree: Tree, wanted: str | None) -> str:
    """The folder that holds the class folders, from the root."""
    names, folder = images_among(tree, tree.names), ""
    if not names:
        raise UserError(f"there are no images in {tree.root}. It should hold {LAYOUT}.")
    while True:
        parts = _by_folder(names)
        parts.pop("", None)
        deep = [part for part, below in parts.items() if _holds_classes(below)]
        if len(parts) > 1 or not deep or role_of(deep[0]) or deep[0] == wanted:
            break
        folder, names = f"{folder}{deep[0]}/", parts[deep[0]]  # as an archive's own folder

    if wanted not in deep and len(deep) < len(parts) and not any(map(role_of, deep)):
        deep = []  # some classes keep their images in further folders
    if not deep:
        if parts and all(map(role_of, parts)) and len(parts) > 1:
            parts = {}
        if not parts:
            raise UserError(f"the images in {tree.root} are in no class folders. It should hold {LAYOUT}.")
        return (folder + choose_split(wanted, [""], tree.root)).rstrip("/")

    if wanted is None and (strays := [part for part in parts if part not in deep and not role_of(part)]):
        raise UserError(
            f"{tree.root} is ambiguous: {deep[0]}/ looks like a split, and {strays[0]}/ like a class. "
            "Choose a split with `split`."
        )
    if wanted in parts and wanted not in deep:
        raise UserError(
            f"the images in {tree.place(folder + wanted)} are in no class folders. Choose another."
        )
    return folder + choose_split(wanted, deep, tree.root)


def read(tree: Tree, split: str) -> Listing:
    prefix = f"{split}/" if split else ""
    names = images_among(tree, (name for name in tree.names if name.startswith(prefix)))
    parts = _by_folder([name.removeprefix(prefix) for name in names])
    skipped = [Skipped(prefix + name, "it is in no class's folder") for name in parts.pop("", ())]
    skipped += [
        Skipped(name, reason) for name, reason in tree.unreadable_folders.items() if name.startswith(prefix)
    ]
    folders = sorted(parts)
    entries = [
        Entry(f"{prefix}{folder}/{name}", label)
        for label, folder in enumerate(folders)
        for name in parts[folder]
    ]
    return Listing(list(map(as_text, folders)), entries, tree.read, skipped, tree.readers)


def _by_folder(names: list[str]) -> dict[str, list[str]]:
    """The rest of each name by its first folder, which is empty for a file that has none."""
    parts = defaultdict(list)
    for name in names:
        folder, slash, rest = name.partition("/")
        parts[folder if slash else ""].append(rest or name)
    return dict(parts)


def _holds_classes(names: list[str]) -> bool:
    """Whether most of its images lie in further folders, other than the images/ of Tiny ImageNet."""
    folders = [name.partition("/")[0] for name in names if "/" in name]
    return 2 * len(folders) > len(names) and not set(folders) <= set(PLAIN_FOLDERS)
