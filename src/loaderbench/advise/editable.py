"""Write the files that a user may edit, which are the scripts and the rounds' configs, and lose no edit.

Each begins with a seal: a comment that holds a hash of its name and of the rest. Only a file whose seal is
whole is ever replaced or removed.
"""

import itertools
import os
from collections.abc import Iterable
from pathlib import Path

from loaderbench.files import digest, write_text

# Users' paths need not be valid UTF-8.
ENCODING = "utf-8", "surrogateescape"


def place_for(usual: Path) -> Path:
    """Return the usual path or, if a file of the user's lies there, the next of NAME_2, NAME_3 and so on."""
    numbered = (usual.with_stem(f"{usual.stem}_{number}") for number in itertools.count(2))
    places = itertools.chain([usual], numbered)
    return next(path for path in places if not os.path.lexists(path) or is_unedited(path))


def write_sealed(path: Path, text: str) -> None:
    write_text(path, f"{_seal(path, text)}\n{text}", errors="surrogateescape")


def remove_unedited(paths: Iterable[Path]) -> None:
    for path in list(filter(is_unedited, paths)):
        path.unlink()


def is_unedited(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return False
    first_line, _, text = path.read_bytes().decode(*ENCODING).partition("\n")
    return first_line == _seal(path, text)


def _seal(path: Path, text: str) -> str:
    return f"# New advice replaces this file, unless it has been edited. ({digest(path.name, text)})"
