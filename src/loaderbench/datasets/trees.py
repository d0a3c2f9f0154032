"""The files below a data set's `path`, in a folder or in a bucket. They are only ever read."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

SYSTEM_NAMES = frozenset(
    [
        *("__macosx", "__pycache__", "@eadir", "#recycle", "$recycle.bin", "system volume information"),
        *("lost+found", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"),
    ]
)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in SYSTEM_NAMES


class Tree(ABC):
    """Names are relative to `root`, with `/` between their parts."""

    root: str
    readers = 0  # how many reads to keep in flight; 0 is one a core

    def __init__(self) -> None:
        self.unreadable_folders: dict[str, str] = {}  # with the reason

    @cached_property
    def names(self) -> list[str]:
        """Every file that is not hidden, in order."""
        return sorted(self._list())

    def place(self, name: str) -> str:
        return f"{self.root.rstrip('/')}/{name}" if name else self.root

    @abstractmethod
    def _list(self) -> Iterator[str]: ...

    @abstractmethod
    def stamp(self, name: str) -> object:
        """What changes when the file does."""

    @abstractmethod
    def read(self, name: str, limit: int = -1) -> bytes:
        """Raises OSError if that one file cannot be read."""


class Folder(Tree):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root = str(root)

    def _list(self) -> Iterator[str]:
        return self._walk("", ()) if Path(self.root).is_dir() else iter(())

    def _walk(self, folder: str, above: tuple[str, ...]) -> Iterator[str]:
        real = os.path.realpath(self.place(folder))
        if any(Path(outer).is_relative_to(real) for outer in above):  # a link that leads back up
            return
        try:
            entries = [entry for entry in os.scandir(real) if not is_hidden(entry.name)]
        except OSError as error:
            self.unreadable_folders[folder] = f"the folder cannot be read: {error.strerror}"
            return
        for entry in entries:
            if entry.is_symlink() and not Path(entry).exists():
                yield folder + entry.name  # to be named as missing
            elif entry.is_dir():
                yield from self._walk(f"{folder}{entry.name}/", (*above, real))
            elif entry.is_file():
                yield folder + entry.name

    def stamp(self, name: str) -> object:
        try:
            status = os.stat(self.place(name))  # noqa: PTH116  # a Path for each would triple the time
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns

    def read(self, name: str, limit: int = -1) -> bytes:
        with Path(self.place(name)).open("rb") as file:
            return file.read(limit)
