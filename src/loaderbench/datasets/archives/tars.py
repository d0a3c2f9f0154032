"""Read a tar's members: where they lie if it is plain and on a disk, and else from one stream."""

import posixpath
import tarfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import IO, Any, Self

from loaderbench.datasets.archives.base import ArchiveTree
from loaderbench.datasets.budget import Budget
from loaderbench.datasets.pictures import EXTENSIONS
from loaderbench.datasets.spool import CHUNK_BYTES, Extent
from loaderbench.datasets.trees import Tree, extension_of


class _CheckedHeader(tarfile.TarInfo):
    """Makes a damaged header an error, where tarfile would take it for the archive's end."""

    __slots__ = ()

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(tar)
        except (tarfile.InvalidHeaderError, tarfile.TruncatedHeaderError) as error:  # type: ignore[attr-defined]
            raise tarfile.ReadError(f"{error} at byte {tar.offset:,}") from None


class Tar(ArchiveTree):
    """Holds a plain tar on a disk. Listing it skips from one header to the next."""

    def __init__(self, parent: Tree, name: str, budget: Budget) -> None:
        super().__init__(parent, name, budget)
        self._extents: dict[str, Extent] = {}
        self._order: list[str] = []  # the members' paths, which may come again

    def _list(self) -> Iterator[str]:
        with self._explaining_damage(), self._parent.open(self._name) as file:
            self._index(tarfile.TarFile(fileobj=file, tarinfo=_CheckedHeader), file.tell)
        return self._paths()

    def _index(self, tar: tarfile.TarFile, position: Callable[[], int]) -> None:
        links, expanded = {}, 0
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # or it would keep every header
            expanded += member.size
            self._check_expansion(expanded, self.packed_bytes)
            if member.isdir() or not (path := self._path_of(member.name, member.size)):
                continue
            if member.issym() or member.islnk():
                start = posixpath.dirname(path) if member.issym() else ""
                if path not in self._extents and path not in links:
                    self._order.append(path)
                links[path] = posixpath.normpath(posixpath.join(start, member.linkname))
            elif member.isreg() and not member.issparse():
                if path in self._extents:
                    self.replaced[path] += 1
                    self._extents[_occurrence(path, self.replaced[path])] = self._extents[path]
                self._extents[path] = self._locate(tar, member, path)
                self._order.append(path)
            else:
                self.unreadable[path] = "it is no plain file"
            if self._budget.is_spent:
                self.share = min(1, position() / self.packed_bytes)
                break
        for path, target in links.items():
            if target in self._extents:
                self._extents[path] = self._extents[target]
                self.originals[path] = self.originals.get(target, target)
            else:
                self.unreadable[path] = "it is a link to no file of the archive"

    def _paths(self) -> Iterator[str]:
        return filter(self._extents.__contains__, dict.fromkeys(self._order))

    def members(self) -> Iterator[tuple[str, str]]:
        names, seen = set(self.names), Counter[str]()
        for path in filter(names.__contains__, self._order):
            if seen[path] < self.replaced[path]:
                seen[path] += 1
                yield path, _occurrence(path, seen[path])
            else:
                yield path, path

    def _locate(self, tar: tarfile.TarFile, member: tarfile.TarInfo, path: str) -> Extent:
        return Extent(member.offset_data, member.size)

    def forget_all_but(self, names: list[str]) -> None:
        self._extents, self.names = {name: self._extents[name] for name in names}, names
        self._order = []

    def size(self, name: str) -> int:
        return self._extents[name].size

    def read(self, name: str, limit: int = -1, offset: int = 0) -> bytes:
        part = self._extents[name].part(limit, offset)
        return self._parent.read_exactly(self._name, part.size, part.offset)


def _occurrence(path: str, number: int) -> str:
    """Return the name of a member whose path a later one has too."""
    return f"occurrence {number} of {path}"


class _Counted:
    """Counts the bytes that are read from a stream, and shows each new total to a check."""

    def __init__(self, stream: IO[bytes], check: Callable[[int], None] = lambda total: None) -> None:
        self._stream, self._check, self.total = stream, check, 0

    def read(self, size: int) -> bytes:
        content = self._stream.read(size)
        self.total += len(content)
        self._check(self.total)
        return content


class StreamedTar(Tar):
    """Holds a tar that is read once from start to end. Its members go to the budget's spool."""

    is_streamed = True
    PASSED = -1  # the offset of an image that the budget had no room for

    def __init__(
        self, parent: Tree, name: str, budget: Budget, decompress: Callable[..., Any] | None
    ) -> None:
        super().__init__(parent, name, budget)
        self._decompress = decompress

    def _list(self) -> Iterator[str]:
        with self._explaining_damage(), closing(self._parent.stream(self._name)) as stream:
            packed: Any = _Counted(stream)
            plain: Any = _Counted(
                self._decompress(packed) if self._decompress else packed,
                lambda total: self._check_expansion(total, packed.total),
            )
            with tarfile.open(fileobj=plain, mode="r|", bufsize=1 << 16, tarinfo=_CheckedHeader) as tar:
                self._index(tar, lambda: packed.total)
            while self.share == 1 and plain.read(CHUNK_BYTES):  # the checksum is at the very end
                pass
        return self._paths()

    def _locate(self, tar: tarfile.TarFile, member: tarfile.TarInfo, path: str) -> Extent:
        spool, file = self._budget.spool, tar.extractfile(member)
        if not file or (spool.size > self._budget.image_bytes and extension_of(path) in EXTENSIONS):
            return Extent(self.PASSED, member.size)
        return spool.add(iter(partial(file.read, min(member.size, CHUNK_BYTES)), b""))

    def is_at_hand(self, name: str) -> bool:
        return self._extents[name].offset != self.PASSED

    def read(self, name: str, limit: int = -1, offset: int = 0) -> bytes:
        if not self.is_at_hand(name):
            raise OSError("the stream has passed it")
        return self._budget.spool.read(self._extents[name].part(limit, offset))
