"""List and read the files below a data set's `path`, in a folder or in a bucket. Nothing is written."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

SYSTEM_NAMES = {
    *("__macosx", "__pycache__", "@eadir", "#recycle", "$recycle.bin", "system volume information"),
    *("lost+found", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"),
}


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in SYSTEM_NAMES


class Tree(ABC):
    """Gives access to files by their paths from `root`, with `/` between the parts."""

    root: str
    concurrent_reads = 0  # 0 means one for each core

    def __init__(self) -> None:
        self.unreadable_folders: dict[str, str] = {}  # each folder's path, and the reason

    @cached_property
    def names(self) -> list[str]:
        """Return the sorted paths of all files that are not hidden."""
        return sorted(self._list())

    def full_path(self, name: str) -> str:
        return f"{self.root.rstrip('/')}/{name}" if name else self.root

    @abstractmethod
    def _list(self) -> Iterator[str]: ...

    @abstractmethod
    def stamp(self, name: str) -> object:
        """Return a value that changes when the file does."""

    @abstractmethod
    def read(self, name: str, limit: int = -1) -> bytes:
        """Return at most `limit` bytes of a file, or raise OSError if that one file cannot be read."""


class Folder(Tree):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root = str(root)

    def _list(self) -> Iterator[str]:
        return self._walk("", ()) if Path(self.root).is_dir() else iter(())

    def _walk(self, folder: str, ancestors: tuple[str, ...]) -> Iterator[str]:
        real = os.path.realpath(self.full_path(folder))
        if any(Path(ancestor).is_relative_to(real) for ancestor in ancestors):  # a link that leads back up
            return
        try:
            entries = [entry for entry in os.scandir(real) if not is_hidden(entry.name)]
        except OSError as error:
            self.unreadable_folders[folder] = f"the folder cannot be read: {error.strerror}"
            return
        for entry in entries:
            if entry.is_symlink() and not Path(entry).exists():
                yield folder + entry.name  # so that a broken link is reported as a missing file
            elif entry.is_dir():
                yield from self._walk(f"{folder}{entry.name}/", (*ancestors, real))
            elif entry.is_file():
                yield folder + entry.name

    def stamp(self, name: str) -> object:
        try:
            status = os.stat(self.full_path(name))  # noqa: PTH116  # a Path for each would triple the time
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns

    def read(self, name: str, limit: int = -1) -> bytes:
        with Path(self.full_path(name)).open("rb") as file:
            return file.read(limit)
