"""List and read the files of a data set that lies on a disk."""

import errno
import io
import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import IO, TypeVar

from loaderbench.datasets.retries import with_retries
from loaderbench.datasets.spool import CHUNK_BYTES
from loaderbench.datasets.trees import RangeFile, Tree, folder_of, is_hidden
from loaderbench.files import digest

T = TypeVar("T")
# These are about the file itself. Any other error is the disk's or the network's, and may pass.
LASTING = {
    *(errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG),
    *(errno.EACCES, errno.EPERM),
}


class DiskTree(Tree):
    """Holds the files below a folder on a disk, or only the one that is named."""

    def __init__(self, root: Path, only: str | None = None) -> None:
        super().__init__()
        self.root, self._only = str(root), only
        self._changed_ns = 0  # the sum of the stamped files' change times, which no program can set

    def _list(self) -> Iterator[str]:
        if self._only:
            return iter([self._only])
        return self._walk() if Path(self.root).is_dir() else iter(())

    def _walk(self) -> Iterator[str]:
        real_path = cache(os.path.realpath)
        first_names: dict[str, str] = {}  # of each real folder
        targets: dict[str, str] = {}  # of the links to files
        # A folder's name, its real path, and the real folders whose links led to it.
        pending: list[tuple[str, str, tuple[str, ...]]] = [("", real_path(self.root), ())]
        while pending:
            folder, real, came_from = pending.pop()
            try:
                files, folders, links = with_retries(
                    self.full_path(folder), partial(_scan, real), _disk_fault
                )
            except OSError as error:
                self.unreadable[folder] = f"the folder cannot be read: {error.strerror}"
                continue
            yield from (folder + name for name in files)
            targets |= {folder + name: links[name] for name in files if name in links}
            if (first := first_names.setdefault(real, folder)) != folder:
                self.originals |= {folder + name: first + name for name in files}
            for name in folders:
                if name not in links:
                    pending.append((f"{folder}{name}/", f"{real.rstrip('/')}/{name}", came_from))
                    continue
                target, passed = real_path(links[name]), (*came_from, real)
                leads_up = any(Path(one).is_relative_to(target) for one in passed)
                if not leads_up:
                    pending.append((f"{folder}{name}/", target, passed))
        for name, target in targets.items():
            real = real_path(folder_of(target))
            self.originals[name] = first_names.get(real, f"{real}/") + target.rpartition("/")[2]

    def _patiently(self, name: str, use: Callable[..., T], *arguments: int) -> T:
        """Call a function on a file's path, and again if the disk fails."""
        path = self.full_path(name)  # with a Path for each file, listing would take three times as long
        return with_retries(path, partial(use, path, *arguments), _disk_fault)

    def size(self, name: str) -> int:
        return self._patiently(name, os.stat).st_size

    def stamp(self, name: str) -> object:
        try:
            status = self._patiently(name, os.stat)
        except OSError:
            return None
        self._changed_ns += status.st_ctime_ns
        return status.st_size, status.st_mtime_ns

    def witness(self) -> str:
        changed_ns, self._changed_ns = self._changed_ns, 0
        return digest(os.path.realpath(self.full_path(self._only or "")), changed_ns)

    def read(self, name: str, limit: int = -1, offset: int = 0) -> bytes:
        return self._patiently(name, _read, limit, offset)

    def open(self, name: str) -> IO[bytes]:
        return io.BufferedReader(RangeFile(self, name))

    def stream(self, name: str) -> IO[bytes]:
        return io.BufferedReader(RangeFile(self, name), CHUNK_BYTES)


def _read(path: str, limit: int, offset: int) -> bytes:
    with io.FileIO(path) as file:
        if limit < 0 and not offset:
            return file.readall()
        buffered = io.BufferedReader(file, 512)  # which repeats a read that comes back short
        buffered.seek(offset)
        return buffered.read(limit)


def _scan(folder: str) -> tuple[list[str], list[str], dict[str, str]]:
    """Return the names of a folder's files and folders, and the targets of those that are links."""
    files, folders, links = [], [], {}
    with os.scandir(folder) as entries:
        for entry in (entry for entry in entries if not is_hidden(entry.name)):
            if entry.is_symlink():
                links[entry.name] = os.path.join(folder, os.readlink(entry))  # noqa: PTH115, PTH118
            # A broken link is listed, so that it is reported as a missing file.
            if (entry.name in links and _is_broken(entry)) or entry.is_file():
                files.append(entry.name)
            elif entry.is_dir():
                folders.append(entry.name)
    return files, folders, links


def _is_broken(link: os.DirEntry[str]) -> bool:
    try:
        link.stat()
    except OSError as error:
        if _disk_fault(error):
            raise
        return True
    return False


def _disk_fault(error: Exception) -> str | None:
    if isinstance(error, OSError) and error.errno not in LASTING:
        return f"{error.strerror}. Check the disk, and its network if it has one"
    return None
