"""Recognise the names that people give their splits."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache

from loaderbench.errors import UserError, did_you_mean
from loaderbench.hints import setting

SPELLINGS = {"train": "train(?:ing)?", "val": "val|valid|validation|eval|dev", "test": "test(?:ing)?"}
# These may stand beside a split's name. Any other word, as in `train_station`, makes it a class's name.
FILLERS = r"[\W\d_]|set|data|split|images?|seg|annotations?|instances|coco"
HUB_SHARD = re.compile(r"(.+?)-\d{5}-of-\d{5}.*")  # it begins with the split's name


def split_role(name: str) -> str | None:
    """Return `train`, `val` or `test` if the name means one of them."""
    for role, spellings in SPELLINGS.items():
        if re.fullmatch(f"(?:{FILLERS})*(?:{spellings})(?:{FILLERS})*", name, re.IGNORECASE):
            return role
    return None


def split_folder(path: str) -> str:
    """Return the innermost folder of a file's path that is named like a split, or ""."""
    return _split_among(path.rpartition("/")[0])


@lru_cache(4096)
def _split_among(folders: str) -> str:
    return next((folder for folder in reversed(folders.split("/")) if split_role(folder)), "")


def split_word(path: str) -> str:
    """Return the word of a file's name that means a split, as in trainLabels.csv, or else such a folder."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", path.rpartition("/")[2])
    found = [word for word in words if split_role(word)]
    return found[0] if len(found) == 1 else split_folder(path)


def match_split(wanted: str | None, found: Collection[str]) -> str | None:
    """Return the split that is meant: by default the training split, or else the only one."""
    if wanted in found or (wanted is None and len(found) == 1):
        return next(iter(found)) if wanted is None else wanted
    role = "train" if wanted is None else split_role(wanted)
    matches = [
        name for name in found if name.lower() == str(wanted).lower() or (role and split_role(name) == role)
    ]
    matches = matches or [name for name in found if role and split_role(split_word(name)) == role]
    if wanted is None and not matches:
        matches = [name for name in found if name.lower() == "trainval"]
    return matches[0] if len(matches) == 1 else None


def choose_split(wanted: str | None, found: Collection[str], root: str) -> str:
    if (split := match_split(wanted, found)) is not None:
        return split
    if wanted is None:
        listed = ", ".join(sorted(name or "''" for name in found)[:10]) + (", ..." if len(found) > 10 else "")
        raise UserError(
            f"{root} is ambiguous: it has the splits {listed}. Choose one with {setting('split')}."
        )
    if list(found) == [""]:
        raise UserError(f"{root} has no splits, so it has no {wanted!r}. Leave {setting('split')} out.")
    raise UserError(f"{root}: {did_you_mean('split', wanted, found)}")


def files_by_split(names: Collection[str]) -> dict[str, list[str]]:
    """Group files such as train-00001.parquet by split, and by folder if there are several data sets."""
    found = defaultdict(list)
    for name in names:
        folder, _, base = name.rpartition("/")
        above, _, own = folder.rpartition("/")
        if named := HUB_SHARD.fullmatch(base):
            found[folder, named[1]].append(name)
        elif split := split_word(base):
            found[folder, split].append(name)
        elif split := split_word(own) or split_folder(name):
            found[above, split].append(name)
        else:
            found["", ""].append(name)
    is_one_set = len({split for _, split in found}) == len(found)
    return {
        split if is_one_set else f"{folder}/{split}".strip("/"): own for (folder, split), own in found.items()
    }
