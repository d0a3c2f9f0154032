"""Carry out each file operation in the shadow. The methods have the signatures of the functions of `os`."""

import errno
import os
import posix
from collections.abc import Iterator
from typing import Any

from loaderbench.check.guard.shadow import ResolvedPath, Shadow, failure, path_of_handle
from loaderbench.check.patching import Function

WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


def follows_links(flags: int) -> bool:
    """Tell whether opening a link with these flags opens what it leads to."""
    return not flags & (os.O_NOFOLLOW | os.O_EXCL)


class MergedDirEntry:
    """Stands for an `os.DirEntry` in a folder that has real and shadowed files."""

    def __init__(self, name: Any, path: Any, whole_path: str) -> None:
        self.name, self.path, self._whole_path = name, path, whole_path

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._whole_path, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino

    def is_symlink(self) -> bool:
        return os.path.islink(self._whole_path)

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self._whole_path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self._whole_path) and (follow_symlinks or not self.is_symlink())

    def is_junction(self) -> bool:
        return False


class Entries(Iterator[MergedDirEntry]):
    """Stands for what `os.scandir` returns."""

    def __init__(self, entries: list[MergedDirEntry]) -> None:
        self._entries = iter(entries)

    def __next__(self) -> MergedDirEntry:
        return next(self._entries)

    def __enter__(self) -> "Entries":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


class Operations:
    def __init__(self, shadow: Shadow) -> None:
        self._shadow = shadow

    def _place(
        self, path: Any, keywords: dict[str, Any], follow: bool = True, fd: str = "dir_fd"
    ) -> ResolvedPath:
        return self._shadow.find(path, keywords.get(fd), follow=keywords.get("follow_symlinks", follow))

    def look(self, original: Function, follow: bool, path: Any, *rest: Any, **keywords: Any) -> Any:
        if not isinstance(path, int) and not (place := self._place(path, keywords, follow)).is_untouched:
            path = self._shadow.for_reading(place)
        return original(path, *rest, **keywords)

    def set_metadata(self, original: Function, path: Any, *rest: Any, **keywords: Any) -> None:
        """Change a shadowed file's times, owner or mode. A real file is not worth copying for that."""
        if isinstance(path, int):
            if self._shadow.may_change(path_of_handle(path)):
                original(path, *rest, **keywords)
        elif (place := self._place(path, keywords)).is_shadowed or place.is_open:
            original(self._shadow.for_writing(place), *rest, **keywords)
        elif not self._shadow.mode_of(place):
            raise failure(errno.ENOENT, path)

    def open(self, path: Any, flags: int, mode: int = 0o777, **keywords: Any) -> int:
        follow = follows_links(flags)
        if not flags & WRITING_FLAGS:
            handle: int = self.look(posix.open, follow, path, flags, mode, **keywords)
            return handle
        place = self._place(path, keywords, follow)
        if flags & os.O_CREAT and flags & os.O_EXCL and self._shadow.mode_of(place):
            raise failure(errno.EEXIST, path)
        return posix.open(self._shadow.for_writing(place, keeps_content=not flags & os.O_TRUNC), flags, mode)

    def truncate(self, path: Any, length: int) -> None:
        is_handle = isinstance(path, int)
        posix.truncate(path if is_handle else self._shadow.for_writing(self._shadow.find(path)), length)

    def _new(self, path: Any, keywords: dict[str, Any], fd: str = "dir_fd") -> str:
        if self._shadow.mode_of(place := self._shadow.find(path, keywords.get(fd), follow=False)):
            raise failure(errno.EEXIST, path)
        return self._shadow.for_writing(place)

    def make(self, original: Function, path: Any, *rest: Any, **keywords: Any) -> None:
        """Make a folder, a named pipe or another node."""
        original(self._new(path, keywords), *rest, **keywords)

    def symlink(self, src: Any, dst: Any, target_is_directory: bool = False, **keywords: Any) -> None:
        posix.symlink(src, self._new(dst, keywords))

    def link(self, src: Any, dst: Any, **keywords: Any) -> None:
        source = self._shadow.for_writing(self._place(src, keywords, fd="src_dir_fd"))
        posix.link(source, self._new(dst, keywords, "dst_dir_fd"))

    def remove(self, is_folder: bool, path: Any, **keywords: Any) -> None:
        if (place := self._place(path, keywords, follow=False)).is_open:
            (posix.rmdir if is_folder else posix.unlink)(place.path)
        else:
            self._shadow.remove(place, is_folder=is_folder)

    def rename(self, src: Any, dst: Any, **keywords: Any) -> None:
        source = self._place(src, keywords, False, "src_dir_fd")
        target = self._place(dst, keywords, False, "dst_dir_fd")
        if source.is_open and target.is_open:
            posix.rename(source.path, target.path)
        else:
            self._shadow.move(source, target)

    def _folder(self, path: Any) -> ResolvedPath:
        return self._shadow.find(".", path) if isinstance(path, int) else self._shadow.find(path or ".")

    def listdir(self, path: Any = None) -> list[Any]:
        if (folder := self._folder(path)).is_untouched:
            return posix.listdir(path)
        names = list(self._shadow.entries_in(folder))
        return list(map(os.fsencode, names)) if isinstance(path, bytes) else names

    def scandir(self, path: Any = None) -> Any:
        if (folder := self._folder(path)).is_untouched:
            return posix.scandir(path)
        parent = "" if isinstance(path, int) else path or "."
        paths = {name: os.path.join(parent, name) for name in self.listdir(path)}
        return Entries(
            [MergedDirEntry(name, paths[name], f"{folder.path}/{os.fsdecode(name)}") for name in paths]
        )

    def getcwd(self) -> str:
        return self._shadow.as_real(path_of_handle(None))
