"""Walk down through outer folders and splits, to the folder that holds the classes or the loose images."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from loaderbench.datasets.readers.base import summarised
from loaderbench.datasets.splits import choose_split, split_role, split_word
from loaderbench.datasets.trees import Tree
from loaderbench.errors import UserError
from loaderbench.hints import setting

NON_CLASS_FOLDERS = {"images", "imgs", "img", "jpegimages"}
DATA_FOLDERS = NON_CLASS_FOLDERS | {"data", "dataset", "datasets", "input", "inputs"}
PROJECT_FOLDERS = {
    *("docs", "doc", "assets", "figures", "figs", "plots", "screenshots", "static", "media", "resources"),
    *("notebooks", "src", "tests", "examples", "demo"),
    *("results", "output", "outputs", "runs", "logs", "wandb"),
}
MINOR_SHARE = 0.25  # a folder of such a name with more of the images may well be a class
WHOLE = "."  # as a `split`, it says that the top folders are the classes

Groups = dict[str, list[str]]  # the paths within each folder


class ImagesFolder(NamedTuple):
    folder: str
    is_in_split: bool


def find_folder(tree: Tree, names: list[str], wanted: str | None, *, needs_classes: bool) -> ImagesFolder:
    folder, is_in_split = "", False
    while True:
        children = _group_by_folder(names)
        loose, root = len(children.pop("", ())), tree.full_path(folder.rstrip("/"))
        named, _, rest = (wanted or "").partition("/")
        if (child := _outer_folder(children, loose, named, is_in_split)) is not None:
            wanted = (rest or None) if child == named else wanted
        elif wanted != WHOLE and (splits := _splits(root, children, named, is_in_split, needs_classes)):
            child, wanted = choose_split(named or None, splits, root), rest or None
            is_in_split = not (wanted or _holds_splits(children[child])) or bool(split_role(child))
        elif wanted in (None, WHOLE):
            return ImagesFolder(folder.rstrip("/"), is_in_split)
        else:
            raise UserError(f"{root} has no splits, so it has no {wanted!r}. Leave {setting('split')} out.")
        folder, names = f"{folder}{child}/", children[child]


def is_split(folder: str) -> bool:
    """Tell whether a folder's name has a word such as `train`."""
    return bool(split_role(folder) or split_word(folder))


def _outer_folder(children: Groups, loose: int, named: str, is_in_split: bool) -> str | None:
    """Return the folder that only wraps the data, as an archive's or a project's does, if there is one."""
    own = list(children) if named == WHOLE or named in children else _main_folders(children, is_in_split)
    if len(own) != 1:
        return None
    [child] = own
    if loose > len(children[child]) or (split_role(child) and not is_in_split):
        return None
    is_doubled = is_in_split and is_split(child) and len(children) == 1
    return child if is_doubled or child.lower() in DATA_FOLDERS or _holds_classes(children[child]) else None


def _main_folders(children: Groups, is_in_split: bool) -> list[str]:
    """Return the folders without those that only lie beside the data."""
    if len(children) == 1 or _split_folders(children):
        return list(children)
    nested = [child for child in children if _holds_classes(children[child])]
    for child in nested:  # an archive that was unpacked into its own content
        if len(children) > 2 and _group_by_folder(children[child]).keys() == children.keys() - {child}:
            return [child]
    if not is_in_split:
        with_splits = [child for child in nested if _holds_splits(children[child])]
        if found := with_splits or [child for child in nested if child.lower() in DATA_FOLDERS]:
            return found
    most = max(1, MINOR_SHARE * sum(map(len, children.values())))
    beside = PROJECT_FOLDERS | NON_CLASS_FOLDERS
    others = [child for child in children if child.lower() not in beside or len(children[child]) > most]
    return others or [child for child in children if child.lower() in DATA_FOLDERS] or list(children)


def _splits(root: str, children: Groups, named: str, is_in_split: bool, needs_classes: bool) -> list[str]:
    """Return the folders that are splits, or none if they are classes."""
    roles, nested = _split_folders(children), [child for child in children if _holds_classes(children[child])]
    others = [child for child in children if child not in roles and child.lower() not in PROJECT_FOLDERS]
    if roles and not others:
        return roles
    if is_in_split:
        return []
    if named in nested or named.lower() in map(str.lower, nested):
        return nested
    hint = f"Choose one with {setting('split')}, or {setting('split', WHOLE)} if they are all classes."
    if set(roles) & set(nested) or len(roles) > 1:
        if not named and (flat := [child for child in others if child not in nested]):
            raise UserError(
                f"{root} is ambiguous: {roles[0]}/ looks like a split, and {flat[0]}/ like a class. {hint}"
            )
        return list(children)
    if needs_classes and len(nested) == len(children) > 1:
        inner = Counter(name for child in nested for name in _group_by_folder(children[child]))
        shared = [name for name in inner if inner[name] > 1 and name not in {"", *NON_CLASS_FOLDERS}]
        if shared and named:
            return nested
        if shared:
            doubt = f"could be splits or classes, since several hold a folder {shared[0]}/"
            raise UserError(f"{root} is ambiguous: {summarised(nested)} {doubt}. {hint}")
    return []


def _split_folders(children: Groups) -> list[str]:
    """Return the folders that are named as splits, or differ by such a word alone, as cars_train does."""
    if roles := [child for child in children if split_role(child)]:
        return roles
    rests = {child: re.sub(word, "", child, count=1) for child in children if (word := split_word(child))}
    counts = Counter(rests.values())
    return [child for child, rest in rests.items() if counts[rest] > 1]


def _group_by_folder(names: list[str]) -> Groups:
    """Group the paths by their first folder, which is cut off. Files in no folder go under ""."""
    children = defaultdict(list)
    for name in names:
        folder, slash, rest = name.partition("/")
        children[folder if slash else ""].append(rest or name)
    return dict(children)


def _holds_classes(names: list[str]) -> bool:
    """Return whether most images lie in subfolders, other than the images/ of Tiny ImageNet."""
    folders = Counter(name.partition("/")[0].lower() for name in names if "/" in name)
    if folders.keys() <= NON_CLASS_FOLDERS:
        return 2 * sum(name.count("/") > 1 for name in names) > len(names) and len(folders) == 1
    return 2 * folders.total() > len(names)


def _holds_splits(names: list[str]) -> bool:
    folders = {name.partition("/")[0]: names for name in names if "/" in name}
    splits = _split_folders(folders)
    return len(splits) > 1 or (len(folders) == 1 and any(split_role(name) == "train" for name in splits))
