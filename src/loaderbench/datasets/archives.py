"""Read the files in a zip or a tar as a tree. No member is ever written under its own name."""

import bz2
import gzip
import lzma
import posixpath
import tarfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import IO, Any, Self

from loaderbench.datasets.budget import Budget
from loaderbench.datasets.pictures import EXTENSIONS
from loaderbench.datasets.spool import CHUNK_BYTES, Extent
from loaderbench.datasets.trees import LFS_POINTER, LFS_REASON, RangeFile, Tree, extension_of, is_visible
from loaderbench.errors import UserError

TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
}
# Images hardly shrink, and labels about tenfold.
MAX_EXPANSION, FREE_BYTES, MAX_IMAGE_BYTES = 100, 100_000_000, 500_000_000
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError)
LOCAL_HEADER_BYTES = 1024  # what a zip's member has before its content, apart from its name


def open_archive(parent: Tree, name: str, budget: Budget) -> "Archive":
    """Return the members of a file of the tree. They are listed when they are first asked for."""
    start = parent.read(name, 32)
    if start.startswith(LFS_POINTER):
        raise UserError(f"{parent.full_path(name)} cannot be read: {LFS_REASON}.")
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        return Zip(parent, name, budget)
    decompress = next((opener for magic, opener in DECOMPRESSORS.items() if start.startswith(magic)), None)
    if decompress or not parent.seeks_cheaply:
        return StreamedTar(parent, name, budget, decompress)
    return Tar(parent, name, budget)


class Archive(Tree):
    def __init__(self, parent: Tree, name: str, budget: Budget) -> None:
        super().__init__()
        self.root, self.packed_bytes = parent.full_path(name), parent.size(name)
        self._parent, self._name, self._budget = parent, name, budget

    def stamp(self, name: str) -> object:
        return self._parent.stamp(self._name)

    def _path_of(self, member: str, size: int) -> str | None:
        """Return a member's path in the tree, or None if it is hidden or refused."""
        path = posixpath.normpath(member.replace("\\", "/").lstrip("/"))
        if path.split("/")[0] == "..":
            self.unreadable[path] = "its path leads out of the archive"
        elif size > MAX_IMAGE_BYTES and extension_of(path) in EXTENSIONS:
            self.unreadable[path] = f"it is too large: the limit is {MAX_IMAGE_BYTES // 10**6} MB"
        elif is_visible(path):
            return path
        return None

    def _check_expansion(self, expanded: int, packed: int) -> None:
        if expanded > max(FREE_BYTES, MAX_EXPANSION * packed):
            raise UserError(
                f"{self.root} is refused, since it expands past the limit of {MAX_EXPANSION} times its size "
                f"and {FREE_BYTES // 10**6} MB. If you trust it, unpack it and give the folder."
            )

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except (*DAMAGE, OSError, ValueError, NotImplementedError) as error:
            if isinstance(error, OSError) and error.errno:  # the disk's fault, and not the archive's
                raise
            cause = f"{self.root} is damaged or cut short: {error}."
            raise UserError(f"{cause} Copy or download it again.") from None


class _PrefetchingFile(RangeFile):
    """Lets each thread fetch its range first, since ZipFile reads under a lock and in small pieces."""

    def __init__(self, tree: Tree, name: str) -> None:
        super().__init__(tree, name)
        self._fetched = threading.local()

    def prefetch(self, offset: int, size: int) -> None:
        self._fetched.range = offset, super()._range(offset, size)

    def _range(self, offset: int, size: int) -> bytes:
        start, content = getattr(self._fetched, "range", (0, b""))
        if start <= offset and offset + size <= start + len(content):
            return content[offset - start : offset - start + size]
        return super()._range(offset, size)


class Zip(Archive):
    seeks_cheaply = False

    def __init__(self, parent: Tree, name: str, budget: Budget) -> None:
        super().__init__(parent, name, budget)
        self.concurrent_reads = parent.concurrent_reads
        self._file = _PrefetchingFile(parent, name)
        self._members: dict[str, zipfile.ZipInfo] = {}
        self._spooled: dict[str, Extent] = {}
        self._spooling = threading.Lock()

    def _list(self) -> Iterator[str]:
        with self._explaining_damage():
            self._zip = zipfile.ZipFile(self._file)
        members = self._zip.infolist()
        self._check_expansion(sum(member.file_size for member in members), self.packed_bytes)
        for member in members:
            self._check_expansion(member.file_size, member.compress_size)
            if member.flag_bits & 1:
                raise UserError(f"{self.root} needs a password. Unpack it, and give the folder.")
            name = member.filename
            if not member.flag_bits & 0x800 and not name.isascii():  # macOS and Linux leave UTF-8 unmarked
                name = name.encode("cp437").decode(errors="surrogateescape")
            if not name.endswith(("/", "\\")) and (path := self._path_of(name, member.file_size)):
                self._members[name if path == name else path] = member
        return iter(self._members)

    def size(self, name: str) -> int:
        return self._members[name].file_size

    def read(self, name: str, limit: int = -1, offset: int = 0) -> bytes:
        member = self._members[name]
        try:
            if offset or name in self._spooled:  # a member can only be decompressed from its start
                return self._budget.spool.read(self._spool(name).part(limit, offset))
            packed = member.compress_size if limit < 0 else min(member.compress_size, limit + 4096)
            self._file.prefetch(member.header_offset, LOCAL_HEADER_BYTES + len(member.filename) + packed)
            with self._zip.open(member) as file:
                return file.read(member.file_size if limit < 0 else limit)
        except (*DAMAGE, NotImplementedError) as error:
            raise OSError(str(error)) from None

    def stream(self, name: str) -> IO[bytes]:
        return self._zip.open(self._members[name])

    def _spool(self, name: str) -> Extent:
        with self._spooling:
            if name not in self._spooled:
                with self.stream(name) as file:
                    self._spooled[name] = self._budget.spool.add(iter(partial(file.read, CHUNK_BYTES), b""))
        return self._spooled[name]


class _CheckedHeader(tarfile.TarInfo):
    """Makes a damaged header an error, where tarfile would take it for the archive's end."""

    __slots__ = ()

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(tar)
        except (tarfile.InvalidHeaderError, tarfile.TruncatedHeaderError) as error:  # type: ignore[attr-defined]
            raise tarfile.ReadError(f"{error} at byte {tar.offset:,}") from None


class Tar(Archive):
    """Holds a plain tar on a disk. Listing it skips from one header to the next."""

    def __init__(self, parent: Tree, name: str, budget: Budget) -> None:
        super().__init__(parent, name, budget)
        self._extents: dict[str, Extent] = {}

    def _list(self) -> Iterator[str]:
        with self._explaining_damage(), self._parent.open(self._name) as file:
            self._index(tarfile.TarFile(fileobj=file, tarinfo=_CheckedHeader), file.tell)
        return iter(self._extents)

    def _index(self, tar: tarfile.TarFile, position: Callable[[], int]) -> None:
        links, expanded = {}, 0
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # or it would keep every header
            self._check_expansion(expanded := expanded + member.size, self.packed_bytes)
            if member.isdir() or not (path := self._path_of(member.name, member.size)):
                continue
            if member.issym() or member.islnk():
                start = posixpath.dirname(path) if member.issym() else ""
                links[path] = posixpath.normpath(posixpath.join(start, member.linkname))
            elif member.isreg() and not member.issparse():
                self._extents[path] = self._locate(tar, member, path)
            else:
                self.unreadable[path] = "it is no plain file"
            if self._budget.is_spent:
                self.share = min(1, position() / self.packed_bytes)
                break
        for path, target in links.items():
            if target in self._extents:
                self._extents[path] = self._extents[target]
            else:
                self.unreadable[path] = "it is a link to no file of the archive"

    def _locate(self, tar: tarfile.TarFile, member: tarfile.TarInfo, path: str) -> Extent:
        return Extent(member.offset_data, member.size)

    def size(self, name: str) -> int:
        return self._extents[name].size

    def read(self, name: str, limit: int = -1, offset: int = 0) -> bytes:
        part = self._extents[name].part(limit, offset)
        return self._parent.read(self._name, part.size, part.offset)


class _Counted:
    """Counts the bytes that are read from a stream, and shows each new total to a check."""

    def __init__(self, stream: IO[bytes], check: Callable[[int], None] = lambda total: None) -> None:
        self._stream, self._check, self.total = stream, check, 0

    def read(self, size: int) -> bytes:
        self.total += len(content := self._stream.read(size))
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
        return iter(self._extents)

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
