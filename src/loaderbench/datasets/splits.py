"""Recognise the names that people give their splits."""

import re
from collections.abc import Collection

from loaderbench.errors import UserError, did_you_mean

SPELLINGS = {"train": "train(?:ing)?", "val": "val|valid|validation|eval|dev", "test": "test(?:ing)?"}
# These may stand beside a split's name. Any other word, as in `train_station`, makes it a class's name.
FILLERS = r"[\W\d_]|set|data|split|images?|seg|annotations?|instances|coco"


def split_role(name: str) -> str | None:
    """Return `train`, `val` or `test` if the name means one of them."""
    for role, spellings in SPELLINGS.items():
        if re.fullmatch(f"(?:{FILLERS})*(?:{spellings})(?:{FILLERS})*", name, re.IGNORECASE):
            return role
    return None


def match_split(wanted: str | None, found: Collection[str]) -> str | None:
    """Return the split that is meant: by default the training split, or else the only one."""
    if wanted in found or (wanted is None and len(found) == 1):
        return wanted or next(iter(found))
    role = "train" if wanted is None else split_role(wanted)
    matches = [
        name for name in found if name.lower() == str(wanted).lower() or (role and split_role(name) == role)
    ]
    return matches[0] if len(matches) == 1 else None


def choose_split(wanted: str | None, found: Collection[str], root: str) -> str:
    if (split := match_split(wanted, found)) is not None:
        return split
    if wanted is None:
        listed = ", ".join(sorted(found)[:10]) + ", ..." * (len(found) > 10)
        raise UserError(f"{root} is ambiguous: it has the splits {listed}. Choose one with `split`.")
    if list(found) == [""]:
        raise UserError(f"{root} has no splits, so it has no {wanted!r}. Leave `split` out.")
    raise UserError(f"{root}: {did_you_mean('split', wanted, found)}")
