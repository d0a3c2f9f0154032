"""Find the folders that loaderbench wrote, and measure them. Those of other names are not looked at."""

import os
import re
import stat
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loaderbench.datasets.finding import READERS
from loaderbench.datasets.ingest import CORRECTED
from loaderbench.datasets.sources import AS_JPEG
from loaderbench.harness.install.cache import cache_dir
from loaderbench.jobs.cleaning.proof import doubt_about
from loaderbench.plan import layout
from loaderbench.plan.data.twins import TWIN
from loaderbench.plan.keys import EDITED_COPY

DATA, DIGEST, BLOCK_BYTES = Path("data"), "[0-9a-f]{12}", 512
CORRECTIONS = rf"({CORRECTED}\d+)*"
KINDS = "|".join(["random", "numbered_videos", *READERS])
SAMPLES_KEY = rf"({KINDS})-{DIGEST}{AS_JPEG}?{CORRECTIONS}({TWIN}{DIGEST}{CORRECTIONS})?"
COPY_KEY = f"{SAMPLES_KEY}-{DIGEST}({EDITED_COPY}{DIGEST})?"
# By parent: what such a folder holds, the pattern of its name, and the file that marks it as whole.
IN_CACHE = {
    "envs": ("environment", rf"\w+-{DIGEST}", "ready"),
    "addons": ("add-on", rf"\w+-{DIGEST}", "ready"),
    "programs": ("program", rf"\w+-{DIGEST}", "ready"),
    "rattler": ("packages", "packages|repodata", ""),
    "uv": ("packages", r"(?!archive-v0)[a-z-]+-v\d+|\.tmp\w+", ""),
    "uv/archive-v0": ("packages", r"[\w-]+", ""),  # one by one, since uv fetches again whichever it misses
}
IN_DATA = {
    "samples": ("samples", SAMPLES_KEY, Path(layout.SAMPLES).name),
    "copies": ("copy", COPY_KEY, Path(layout.COPY).name),
    "uploads": ("upload", f"{COPY_KEY}-(minio|{DIGEST})", Path(layout.UPLOAD).name),
}


class Inode(NamedTuple):
    identity: tuple[int, int]  # its device and its number
    hard_links: int
    disk_bytes: int


class Folder:
    """A folder in the cache or in data/ is removed whole or not at all."""

    def __init__(self, root: Path, path: Path, kind: str, marker: str = "", kept_because: str = "") -> None:
        self.root, self.path, self.kind, self.marker = root, path, kind, marker
        self.real_path = path.parent.resolve() / path.name
        self.listed_as = root / path.relative_to(root).parts[0] if kind == "packages" else path
        self.is_whole = path.suffix != ".partial" and os.access(path / marker, os.F_OK)
        self.content = kind if self.is_whole else f"unfinished {kind}"
        self.used_by: set[str] = set()  # names of results folders
        self.kept_because = kept_because  # why not even --all removes it
        if path.resolve() != root.resolve() / path.relative_to(root):
            self.keep("it lies behind a symbolic link")
        elif not os.access(path.parent, os.W_OK):
            self.keep("it is read-only")
        elif not kept_because:
            self.keep(doubt_about(path, kind, self.listed_as))
        self.inodes: list[Inode] = []  # one for each hard link
        self._add_inodes(str(path))

    @property
    def is_unused(self) -> bool:
        return not (self.used_by or self.kept_because)

    def keep(self, reason: str) -> None:
        self.kept_because = self.kept_because or reason

    def _add_inodes(self, path: str) -> None:
        with suppress(OSError):  # a run may be removing it
            status = os.lstat(path)
            is_folder = stat.S_ISDIR(status.st_mode)
            links = 1 if is_folder else status.st_nlink
            self.inodes.append(Inode((status.st_dev, status.st_ino), links, status.st_blocks * BLOCK_BYTES))
            for entry in list(os.scandir(path)) if is_folder else ():
                self._add_inodes(entry.path)


def find_folders() -> list[Folder]:
    """Return our folders, with what killed jobs left of them, and the place of the official data sets."""
    folders = []
    for root, parents in ((cache_dir(), IN_CACHE), (DATA, IN_DATA)):
        for parent, (kind, pattern, marker) in parents.items():
            for path in sorted((root / parent).glob("*")):
                if re.fullmatch(rf"({pattern})|\.({pattern})\.partial", path.name) and _holds_anything(path):
                    folders.append(Folder(root, path, kind, marker))
    if (raw := DATA / "raw").exists():  # a download cannot be told from a set that the user put there
        folders.append(Folder(DATA, raw, "downloaded data sets", kept_because="it is your data"))
    return folders


def _holds_anything(path: Path) -> bool:
    try:
        return any(path.iterdir())
    except OSError:
        return path.is_dir()


def disk_bytes(folders: Iterable[Folder]) -> int:
    """Return the disk space that the folders take, counting each inode once."""
    return sum(inode.disk_bytes for inode in {inode for folder in folders for inode in folder.inodes})


def freed_bytes(folders: Iterable[Folder]) -> int:
    """Return the disk space of the inodes that have no hard link outside the folders."""
    links = Counter(inode for folder in folders for inode in folder.inodes)
    return sum(inode.disk_bytes for inode, count in links.items() if count >= inode.hard_links)
