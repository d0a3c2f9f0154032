"""Read images from a folder for each class, with or without a level of splits above those."""

from collections import defaultdict

from loaderbench.datasets.listing import Entry, Listing, Skipped, as_text
from loaderbench.datasets.pictures import images_among
from loaderbench.datasets.splits import choose_split, split_role
from loaderbench.datasets.trees import Tree
from loaderbench.errors import UserError

LAYOUT = "a folder of images for each class, such as cat/1.jpg or train/cat/1.jpg"
NON_CLASS_FOLDERS = ("images", "imgs", "img")


def find_split(tree: Tree, wanted: str | None) -> str:
    """Return the path from the root to the folder that holds the class folders."""
    names, folder = images_among(tree, tree.names), ""
    if not names:
        raise UserError(f"there are no images in {tree.root}. It should hold {LAYOUT}.")
    while True:
        children = _group_by_folder(names)
        children.pop("", None)
        splits = [child for child, paths in children.items() if _holds_classes(paths)]
        if len(children) > 1 or not splits or split_role(splits[0]) or splits[0] == wanted:
            break
        folder, names = f"{folder}{splits[0]}/", children[splits[0]]  # skip an archive's outer folder

    if wanted not in splits and len(splits) < len(children) and not any(map(split_role, splits)):
        splits = []  # some classes keep their images in further folders
    if not splits:
        if not children or (len(children) > 1 and all(map(split_role, children))):
            raise UserError(f"the images in {tree.root} are in no class folders. It should hold {LAYOUT}.")
        return (folder + choose_split(wanted, [""], tree.root)).rstrip("/")

    classes = [child for child in children if child not in splits and not split_role(child)]
    if wanted is None and classes:
        raise UserError(
            f"{tree.root} is ambiguous: {splits[0]}/ looks like a split, and {classes[0]}/ like a class. "
            "Choose a split with `split`."
        )
    if wanted in children and wanted not in splits:
        path = tree.full_path(folder + wanted)
        raise UserError(f"the images in {path} are in no class folders. Choose another.")
    return folder + choose_split(wanted, splits, tree.root)


def read(tree: Tree, split: str) -> Listing:
    prefix = f"{split}/" if split else ""
    names = images_among(tree, (name for name in tree.names if name.startswith(prefix)))
    children = _group_by_folder([name.removeprefix(prefix) for name in names])
    skipped = [Skipped(prefix + name, "it is in no class's folder") for name in children.pop("", ())]
    skipped += [
        Skipped(name, reason) for name, reason in tree.unreadable_folders.items() if name.startswith(prefix)
    ]
    folders = sorted(children)
    entries = [
        Entry(f"{prefix}{folder}/{name}", label)
        for label, folder in enumerate(folders)
        for name in children[folder]
    ]
    return Listing(list(map(as_text, folders)), entries, tree.read, skipped, tree.concurrent_reads)


def _group_by_folder(names: list[str]) -> dict[str, list[str]]:
    """Group the paths by their first folder, which is cut off. Files in no folder go under ""."""
    children = defaultdict(list)
    for name in names:
        folder, slash, rest = name.partition("/")
        children[folder if slash else ""].append(rest or name)
    return dict(children)


def _holds_classes(names: list[str]) -> bool:
    """Return whether most images lie in subfolders, other than the images/ of Tiny ImageNet."""
    folders = [name.partition("/")[0] for name in names if "/" in name]
    return 2 * len(folders) > len(names) and not set(folders) <= set(NON_CLASS_FOLDERS)
