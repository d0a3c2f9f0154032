"""List and read the files below a data set's `path`, wherever they lie. Nothing is written there."""

import io
import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import IO, Any

from loaderbench.datasets.retries import changed_error
from loaderbench.errors import UserError

SYSTEM_NAMES = {
    *("__macosx", "__pycache__", "@eadir", "#recycle", "$recycle.bin", "system volume information"),
    *("lost+found", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"),
}
PIECES, PIECE_BYTES = 8, 1 << 16
LFS_POINTER = b"version https://git-lfs."
LFS_REASON = "it is a Git LFS pointer. Fetch the real files with `git lfs pull`"


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in SYSTEM_NAMES


def is_visible(path: str) -> bool:
    return all(part and not is_hidden(part) for part in path.split("/"))


def extension_of(path: str) -> str:
    stem, _, extension = path.rpartition("/")[2].rpartition(".")
    return extension.lower() if stem else ""


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


class Tree(ABC):
    """Gives access to files by their paths from `root`, with `/` between the parts."""

    root: str
    concurrent_reads = 0  # 0 means one for each core
    seeks_cheaply = True
    is_streamed = False  # whether listing it means reading all of it
    share = 1.0  # of the whole that `names` covers, which is less if time ran out

    def __init__(self) -> None:
        self.unreadable: dict[str, str] = {}  # the folders and members that `names` lacks, with the reasons
        self.originals: dict[str, str] = {}  # the file that a name leads to through a link
        self.replaced = Counter[str]()  # how often a later member of an archive took each name

    @cached_property
    def names(self) -> list[str]:
        """Return the sorted paths of all files that are not hidden."""
        return sorted(self._list())

    def ending_with(self, *endings: str) -> list[str]:
        """Return the paths that have one of these endings, in any case."""
        return [name for name in self.names if name.lower().endswith(endings)]

    def members(self) -> Iterator[tuple[str, str]]:
        """Yield each file's path and the name to read it by. A tar yields its order, and replaced files."""
        return ((name, name) for name in self.names)

    def full_path(self, name: str) -> str:
        return f"{self.root.rstrip('/')}/{name}" if name else self.root

    @abstractmethod
    def _list(self) -> Iterator[str]: ...

    @abstractmethod
    def size(self, name: str) -> int: ...

    @abstractmethod
    def stamp(self, name: str) -> object:
        """Return a value that changes when the file does."""

    @abstractmethod
    def read(self, name: str, limit: int = -1, offset: int = 0) -> bytes:
        """Return at most `limit` bytes of a file.

        Raise OSError if that one file is missing, damaged or forbidden, and FetchError if it does not arrive.
        """

    def read_exactly(self, name: str, size: int, offset: int) -> bytes:
        """Return a range of a file that was there when it was listed."""
        try:
            content = self.read(name, size, offset)
        except FileNotFoundError:
            content = b""
        if len(content) < size:
            raise changed_error(self.full_path(name))
        return content

    def pieces_of(self, name: str) -> bytes:
        """Return a few pieces from all over a file, to tell it from another. They may be empty."""
        try:
            size = self.size(name)
            offsets = range(0, size, max(PIECE_BYTES, size // PIECES))
            return b"".join(self.read(name, PIECE_BYTES, offset) for offset in offsets)
        except OSError:  # it is skipped, with its reason
            return b""

    def witness(self) -> str:
        """Return what differs for other files, even if those stamped since the last call are alike.

        It may also differ for the same files, once they are moved or copied. It is empty where the stamps
        follow from the content, as a bucket's ETags do.
        """
        return ""

    def refuse_pointer(self, name: str, start: bytes) -> None:
        """Refuse a file whose first bytes show that Git LFS has not fetched it."""
        if start.startswith(LFS_POINTER):
            raise UserError(f"{self.full_path(name)} cannot be read: {LFS_REASON}.")

    def is_at_hand(self, name: str) -> bool:
        """Tell whether a file can be read, which is not so once a stream has passed it by."""
        return True

    def open(self, name: str) -> IO[bytes]:
        """Open a file to seek in."""
        return RangeFile(self, name)  # type: ignore[return-value]

    def stream(self, name: str) -> IO[bytes]:
        """Open a file to read it from its start to its end."""
        return self.open(name)


class RangeFile(io.RawIOBase):
    """Reads a file of a tree by ranges. Unlike a descriptor, it shares no position with forked processes."""

    def __init__(self, tree: Tree, name: str) -> None:
        self._tree, self._name, self._size, self._position = tree, name, tree.size(name), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError("it is too short")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        left = max(0, self._size - self._position)
        size = left if size is None or size < 0 else min(size, left)
        content = self._range(self._position, size) if size else b""
        self._position += len(content)
        return content

    def readinto(self, buffer: Any) -> int:
        content = self.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def _range(self, offset: int, size: int) -> bytes:
        return self._tree.read_exactly(self._name, min(size, self._size - offset), offset)
