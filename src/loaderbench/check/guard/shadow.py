"""A copy-on-write view of the file system, which all of a script's processes share.

Whatever is written lies in a shadow folder under its real path, and a marker hides what was removed.
This calls `posix` itself, since the functions of `os` are the ones that get replaced.
"""

import contextlib
import errno
import functools
import hashlib
import posix
import posixpath
import stat
from collections.abc import Iterable
from typing import Any, NamedTuple

LARGEST_COPY, MOST_LINKS = 2 << 30, 40
SHARED_MEMORY = "/dev/shm"
# The kernel ignores the folder that comes with an absolute path. This one lets a call pass our filter.
DIRECT = 0x10ADBE7C


class ResolvedPath(NamedTuple):
    path: str  # absolute and without links; the root is ""
    is_shadowed: bool  # the shadow holds it
    is_hidden: bool  # the real file was removed, or a folder above it
    is_open: bool  # it lies where the script may really write
    is_diverted: bool = False  # the way there led through the shadow

    @property
    def is_untouched(self) -> bool:
        return not (self.is_shadowed or self.is_hidden or self.is_diverted)


class TooLargeToCopy(PermissionError):
    """A real file would have to be copied to the shadow, and is above `LARGEST_COPY`."""


def failure(number: int, path: str) -> OSError:
    return OSError(number, posix.strerror(number), path)


def _mode(path: str) -> int:
    """Return a file's type and permissions, or 0 if there is none."""
    try:
        return posix.lstat(path or "/", dir_fd=DIRECT).st_mode
    except OSError:
        return 0


def _link_at(path: str) -> str | None:
    try:
        return posix.readlink(path, dir_fd=DIRECT)
    except OSError:
        return None


_real_link_at = functools.lru_cache(4096)(_link_at)  # real files do not change while the script runs


def path_of_handle(handle: int | None) -> str:
    """Return where an open file lies, or with None the working folder."""
    return posix.readlink("/proc/self/cwd" if handle is None else f"/proc/self/fd/{handle}", dir_fd=DIRECT)


def lies_in(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _marker(path: str) -> str:
    """Return the name of the file that says that a path was removed."""
    return hashlib.sha256(path.encode(errors="surrogateescape")).hexdigest()


class Shadow:
    def __init__(self, folder: str, memory_folder: str, open_folders: Iterable[str]) -> None:
        """Keep the shadow in `folder`, and that of /dev/shm in `memory_folder`, which is as fast as it."""
        self._folder, self._memory_folder = folder, memory_folder
        self._files, self._memory_files = f"{folder}/files", f"{memory_folder}/shm"
        self._removed = f"{folder}/removed"
        self._open_folders = frozenset([folder, memory_folder, *open_folders])

    def create(self) -> None:
        for path in (self._files, self._memory_files, self._removed):
            posix.mkdir(path)

    def copy_of(self, path: str) -> str:
        """Return where the shadow keeps a path."""
        if lies_in(path, SHARED_MEMORY):
            return self._memory_files + path.removeprefix(SHARED_MEMORY)
        return self._files + path

    def as_real(self, path: str) -> str:
        """Return the path that the script knows, for one that may lie in the shadow."""
        if lies_in(path, self._memory_files):
            return SHARED_MEMORY + path.removeprefix(self._memory_files)
        return (path.removeprefix(self._files) or "/") if lies_in(path, self._files) else path

    def may_change(self, location: str) -> bool:
        """Tell whether the file at a true location, without links, is the script's own."""
        return self.as_real(location) != location or self.find(f"/{location}", follow=False).is_open

    def find(self, path: Any, dir_fd: int | None = None, *, follow: bool = True) -> ResolvedPath:
        """Resolve a path as the kernel would, if the shadow lay over the real files."""
        text = posix.fspath(path)
        text = text.decode(errors="surrogateescape") if isinstance(text, bytes) else text
        if not text:
            raise failure(errno.ENOENT, text)
        if not text.startswith("/"):
            text = f"{path_of_handle(dir_fd)}/{text}"
        real = self.as_real(text)
        names, way = real.split("/")[::-1], [ResolvedPath("", True, False, False)]
        links, is_diverted = 0, real != text
        while names:
            if (name := names.pop()) == "..":
                if not stat.S_ISDIR(self.mode_of(way[-1])):
                    raise failure(errno.ENOENT, text)
                way[1:] = way[1:-1]
            elif name not in ("", "."):
                place = self._child(way[-1], name)
                target = self._link_of(place) if follow or any(names) else None
                if target is None:
                    way.append(place)
                elif (links := links + 1) > MOST_LINKS:
                    raise failure(errno.ELOOP, text)
                else:
                    names += self.as_real(target).split("/")[::-1]
                    way[1:] = [] if target.startswith("/") else way[1:]
                    is_diverted |= place.is_shadowed
                is_diverted |= ".." in names and place.is_shadowed and not _mode(place.path)
        return way[-1]._replace(is_diverted=is_diverted)

    def _child(self, parent: ResolvedPath, name: str) -> ResolvedPath:
        path = f"{parent.path}/{name}"
        if path == SHARED_MEMORY and path not in self._open_folders:
            return ResolvedPath(path, True, False, False)
        if parent.is_open or path in self._open_folders:
            return ResolvedPath(path, False, False, True)
        if not parent.is_shadowed:
            return ResolvedPath(path, False, parent.is_hidden, False)
        is_hidden = parent.is_hidden or posix.access(f"{self._removed}/{_marker(path)}", 0, dir_fd=DIRECT)
        return ResolvedPath(path, bool(_mode(self.copy_of(path))), is_hidden, False)

    def _link_of(self, place: ResolvedPath) -> str | None:
        if place.is_open:  # the links of /dev and /proc lead to pipes and sockets, which have no path
            is_special = place.path.startswith(("/dev/", "/proc/")) and not lies_in(place.path, SHARED_MEMORY)
            return None if is_special else _link_at(place.path)
        if place.is_shadowed:
            return _link_at(self.copy_of(place.path))
        return None if place.is_hidden else _real_link_at(place.path)

    def for_reading(self, place: ResolvedPath) -> str:
        """Return where a place's content lies. A folder that is in both keeps its real identity."""
        is_real = not place.is_hidden and (not place.is_shadowed or stat.S_ISDIR(_mode(place.path)))
        return (place.path or "/") if is_real else self.copy_of(place.path)

    def mode_of(self, place: ResolvedPath) -> int:
        return _mode(self.for_reading(place))

    def for_writing(self, place: ResolvedPath, *, keeps_content: bool = True) -> str:
        """Return where a place may be written, after copying its real file there."""
        mode = self.mode_of(place)
        if place.is_open or stat.S_ISFIFO(mode) or stat.S_ISCHR(mode):
            return self.for_reading(place)
        if not place.is_shadowed:
            self._make_parents(place)
            if mode:
                self._copy(place.path, self.copy_of(place.path), mode, keeps_content)
        return self.copy_of(place.path)

    def _make_parents(self, place: ResolvedPath) -> None:
        parent = self.find(posixpath.dirname(place.path))
        if not stat.S_ISDIR(mode := self.mode_of(parent)):
            raise failure(errno.ENOTDIR if mode else errno.ENOENT, place.path)
        self.for_writing(parent)

    def _copy(self, path: str, copy: str, mode: int, keeps_content: bool) -> None:
        with contextlib.suppress(FileExistsError):  # another rank was faster
            if stat.S_ISDIR(mode):
                posix.mkdir(copy)
            elif stat.S_ISLNK(mode):
                posix.symlink(posix.readlink(path), copy)
            else:
                self._copy_file(path, copy, keeps_content)

    def _copy_file(self, path: str, copy: str, keeps_content: bool) -> None:
        facts = posix.stat(path)
        same_disk = self._memory_folder if lies_in(copy, self._memory_files) else self._folder
        unfinished = f"{same_disk}/{posix.urandom(8).hex()}"
        if keeps_content and facts.st_size > LARGEST_COPY:
            raise TooLargeToCopy(errno.EACCES, "Permission denied: too large for the check to copy", path)
        with contextlib.ExitStack() as stack:
            flags = posix.O_WRONLY | posix.O_CREAT
            # The copy is always writable, since the script's `chmod` has left the real file alone.
            mode = stat.S_IMODE(facts.st_mode) | stat.S_IWUSR
            stack.callback(posix.close, target := posix.open(unfinished, flags, mode))
            stack.callback(posix.unlink, unfinished)
            if keeps_content:
                stack.callback(posix.close, source := posix.open(path, posix.O_RDONLY))
                while posix.sendfile(target, source, None, 1 << 30):
                    pass
                posix.utime(target, ns=(facts.st_atime_ns, facts.st_mtime_ns))
            posix.link(unfinished, copy)

    def entries_in(self, folder: ResolvedPath) -> dict[str, Any]:
        """Return the `DirEntry` of each name in a folder, be it the real file's or its copy's."""
        entries = {entry.name: entry for entry in posix.scandir(self.for_reading(folder))}
        if not folder.is_shadowed or folder.is_hidden:
            return entries
        markers = {*posix.listdir(self._removed), _marker(self._memory_folder)}
        kept = {name: one for name, one in entries.items() if _marker(f"{folder.path}/{name}") not in markers}
        return kept | {entry.name: entry for entry in posix.scandir(self.copy_of(folder.path))}

    def remove(self, place: ResolvedPath, *, is_folder: bool) -> None:
        if not (mode := self.mode_of(place)):
            raise failure(errno.ENOENT, place.path)
        if stat.S_ISDIR(mode) != is_folder:
            raise failure(errno.ENOTDIR if is_folder else errno.EISDIR, place.path)
        if is_folder and self.entries_in(place):
            raise failure(errno.ENOTEMPTY, place.path)
        self._hide(place)
        if place.is_shadowed:
            (posix.rmdir if is_folder else posix.unlink)(self.copy_of(place.path))

    def move(self, source: ResolvedPath, target: ResolvedPath) -> None:
        if source.path == target.path and self.mode_of(source):
            return
        moved = self._copy_tree(source)
        is_folder, replaced = stat.S_ISDIR(_mode(moved)), self.mode_of(target)
        if replaced and stat.S_ISDIR(replaced) != is_folder:
            raise failure(errno.ENOTDIR if is_folder else errno.EISDIR, target.path)
        if replaced and is_folder and self.entries_in(target):
            raise failure(errno.ENOTEMPTY, target.path)
        destination = self.for_writing(target, keeps_content=False)
        if source.is_open and not lies_in(source.path, self._folder):
            # The shadow will be discarded, so a real file must also stay where it is.
            moved = self._duplicate(moved, f"{self._folder}/{posix.urandom(8).hex()}")
        posix.rename(moved, destination)
        self._hide(source)
        self._hide(target)

    def _duplicate(self, path: str, copy: str) -> str:
        self._copy(path, copy, mode := _mode(path), keeps_content=True)
        for name in posix.listdir(path) if stat.S_ISDIR(mode) else ():
            self._duplicate(f"{path}/{name}", f"{copy}/{name}")
        return copy

    def _copy_tree(self, place: ResolvedPath) -> str:
        if not (mode := self.mode_of(place)):
            raise failure(errno.ENOENT, place.path)
        copy = self.for_writing(place)
        if stat.S_ISDIR(mode) and not place.is_open:
            folder = place._replace(is_shadowed=True)
            for name in self.entries_in(folder):
                self._copy_tree(self._child(folder, name))
        return copy

    def _hide(self, place: ResolvedPath) -> None:
        if not place.is_open and not place.is_hidden and _mode(place.path):
            self._make_parents(place)  # a marker is only looked for in a shadowed folder
            posix.close(posix.open(f"{self._removed}/{_marker(place.path)}", posix.O_WRONLY | posix.O_CREAT))
