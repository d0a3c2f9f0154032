"""Read the files in a zip or a tar as a tree. No member is ever written under its own name."""

import bz2
import gzip
import lzma
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from loaderbench.datasets.archives.base import ArchiveTree as ArchiveTree
from loaderbench.datasets.archives.tars import StreamedTar, Tar
from loaderbench.datasets.archives.zips import Zip
from loaderbench.datasets.budget import Budget
from loaderbench.datasets.disk_tree import DiskTree
from loaderbench.datasets.pools import forked_pool
from loaderbench.datasets.trees import Tree
from loaderbench.system.limits import usable_cores

TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
}
MOST_PROCESSES = 4


def open_archive(parent: Tree, name: str, budget: Budget) -> ArchiveTree:
    """Return the members of a file of the tree. They are listed when they are first asked for."""
    start = parent.read(name, 32)
    parent.refuse_pointer(name, start)
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        return Zip(parent, name, budget)
    decompress = next((opener for magic, opener in DECOMPRESSORS.items() if start.startswith(magic)), None)
    if decompress or not parent.seeks_cheaply:
        return StreamedTar(parent, name, budget, decompress)
    return Tar(parent, name, budget)


def listed_in_turn(parent: Tree, names: list[str], budget: Budget) -> Iterator[ArchiveTree]:
    """Yield the archives in order. Plain tars on a disk are listed ahead, since tarfile is slow to parse."""
    first, workers = open_archive(parent, names[0], budget), min(len(names), usable_cores(), MOST_PROCESSES)
    if workers == 1 or type(first) is not Tar or not isinstance(parent, DiskTree):
        yield from (open_archive(parent, name, budget) for name in names)
        return
    with forked_pool(workers) as pool:
        listed = pool.map(partial(_listed_tar, Path(parent.root), budget.deadline), names)
        for name, tar in zip(names, listed, strict=True):
            yield tar or open_archive(parent, name, budget)


def _listed_tar(folder: Path, deadline: float, name: str) -> ArchiveTree | None:
    tar = open_archive(DiskTree(folder, name), name, Budget(deadline))
    return tar if type(tar) is Tar and tar.names else None
