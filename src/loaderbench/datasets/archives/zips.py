"""Read a zip's members where they lie, by ranges."""

import struct
import threading
import zipfile
from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from typing import IO

from loaderbench.datasets.archives.base import DAMAGE, ArchiveTree
from loaderbench.datasets.budget import Budget
from loaderbench.datasets.spool import CHUNK_BYTES, Extent
from loaderbench.datasets.trees import RangeFile, Tree
from loaderbench.errors import UserError

ZIP_FIELDS = ("header_offset", "compress_size", "file_size", "CRC", "compress_type", "flag_bits")
ZIP_MEMBER = struct.Struct("qQQIHH")
LOCAL_HEADER_BYTES = 1024  # what a zip's member has before its content, apart from its name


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


class Zip(ArchiveTree):
    seeks_cheaply = False

    def __init__(self, parent: Tree, name: str, budget: Budget) -> None:
        super().__init__(parent, name, budget)
        self.concurrent_reads = parent.concurrent_reads
        self._file = _PrefetchingFile(parent, name)
        self._members: dict[str, bytes] = {}  # packed, since a ZipInfo takes six times the memory
        self._written_names: dict[str, str] = {}  # where they differ from the paths
        self._spooled: dict[str, Extent] = {}
        self._spooling = threading.Lock()

    def _list(self) -> Iterator[str]:
        with self._explaining_damage():
            self._zip = zipfile.ZipFile(self._file)
        members = self._zip.infolist()
        self._check_expansion(sum(member.file_size for member in members), self.packed_bytes)
        self._zip.NameToInfo.clear()
        members.reverse()
        while members:
            member = members.pop()
            self._check_expansion(member.file_size, member.compress_size)
            if member.flag_bits & 1:
                raise UserError(f"{self.root} needs a password. Unpack it, and give the folder.")
            name = member.filename
            if not member.flag_bits & 0x800 and not name.isascii():  # macOS and Linux leave UTF-8 unmarked
                name = name.encode("cp437").decode(errors="surrogateescape")
            if not name.endswith(("/", "\\")) and (path := self._path_of(name, member.file_size)):
                if path in self._members:
                    self.replaced[path] += 1
                self._members[path] = ZIP_MEMBER.pack(*attrgetter(*ZIP_FIELDS)(member))
                self._written_names.pop(path, None)
                if path != member.orig_filename:
                    self._written_names[path] = member.orig_filename
        return iter(self._members)

    def _member(self, name: str) -> zipfile.ZipInfo:
        member = zipfile.ZipInfo(self._written_names.get(name, name))
        for field, value in zip(ZIP_FIELDS, ZIP_MEMBER.unpack(self._members[name]), strict=True):
            setattr(member, field, value)
        return member

    def size(self, name: str) -> int:
        return self._member(name).file_size

    def read(self, name: str, limit: int = -1, offset: int = 0) -> bytes:
        member = self._member(name)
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
        return self._zip.open(self._member(name))

    def _spool(self, name: str) -> Extent:
        with self._spooling:
            if name not in self._spooled:
                with self.stream(name) as file:
                    self._spooled[name] = self._budget.spool.add(iter(partial(file.read, CHUNK_BYTES), b""))
        return self._spooled[name]
