"""Hold what zips and tars share: safe paths, the limits on expansion, and explaining damage."""

import gzip
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from loaderbench.datasets.budget import Budget
from loaderbench.datasets.pictures import EXTENSIONS
from loaderbench.datasets.trees import Tree, extension_of, is_visible
from loaderbench.errors import UserError

# Images hardly shrink, and labels about tenfold.
MAX_EXPANSION, FREE_BYTES, MAX_IMAGE_BYTES = 100, 100_000_000, 500_000_000
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError)


class ArchiveTree(Tree):
    def __init__(self, parent: Tree, name: str, budget: Budget) -> None:
        super().__init__()
        self.root, self.packed_bytes = parent.full_path(name), parent.size(name)
        self._parent, self._name, self._budget = parent, name, budget

    def stamp(self, name: str) -> object:
        return self._parent.stamp(self._name)

    def witness(self) -> str:
        return self._parent.witness()

    def forget_all_but(self, names: list[str]) -> None:
        """Let go of what is known about the other members, if that frees memory."""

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
