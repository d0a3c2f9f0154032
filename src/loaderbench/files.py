"""Atomic writes, locks and fingerprints. Standard library only."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import NEARLY_FULL_BYTES, UserError, nearest_entry

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the workflow, configs, locks and profiles inside the package.
PROJECT = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parents[1]


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path`, a file or a folder, once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    remove(partial)
    try:
        yield partial
        if partial.is_dir():
            os.sync()  # a power cut must not leave a whole folder of half-written files
            remove(path)
        partial.replace(path)
    finally:
        remove(partial)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str, errors: str = "strict") -> None:
    """Replace a file with this text in UTF-8. Not even a power cut can leave it empty or cut off."""
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", errors=errors) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


@contextmanager
def locked(path: Path, *, inheritable: bool = False) -> Iterator[None]:
    """Wait for an exclusive lock, which the kernel frees if the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        os.set_inheritable(file.fileno(), inheritable)
        yield


def user_path(text: str) -> Path:
    """Return a path that the user wrote, with `~` expanded."""
    try:
        return Path(text).expanduser()
    except RuntimeError:
        advice = f"Give the whole path, or write ./{text} for a name that begins with ~."
        raise UserError(f"{text} is in the home of an unknown user. {advice}") from None


def nearest_existing(path: Path) -> Path:
    path = path.absolute()
    return next(place for place in (path, *path.parents) if os.access(place, os.F_OK))


def is_writable(path: Path) -> bool:
    """Tell whether a path can be written, or made."""
    place = nearest_existing(path)
    return os.access(place, os.W_OK) and (place.is_dir() or place == path.absolute())


def check_writable(*folders: Path) -> None:
    """Raise now the error that writing in one of the folders would raise later. This makes none of them."""
    for place in dict.fromkeys(map(nearest_entry, folders)):
        try:
            with tempfile.TemporaryFile(dir=place) as probe:
                probe.write(bytes(NEARLY_FULL_BYTES))
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(place)) from None


def folders_in(*tops: Path) -> list[Path]:
    """List the given folders, whether or not they exist, and all folders below them."""
    return [
        *tops,
        *(Path(parent, name) for top in tops for parent, names, _ in os.walk(top) for name in names),
    ]


def files_in(folder: Path) -> list[Path]:
    return sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def digest(*parts: Any) -> str:
    """Return a short, stable hash of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_digest(paths: Iterable[Path]) -> str:
    return digest(list(map(file_digest, paths)))


def python_files(*paths: Path) -> list[Path]:
    """List the given files, and the Python files below the given folders."""
    return [file for path in paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]


def code_digest(*paths: Path) -> str:
    return content_digest(python_files(*paths))
