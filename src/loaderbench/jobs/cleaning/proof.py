"""Decide whether loaderbench made a folder. Its name alone proves nothing.

A folder is signed as soon as it is made. One of an earlier release is known by the files that it holds.
"""

import os
import re
from pathlib import Path

from loaderbench.datasets import ingest
from loaderbench.harness.install.addons import ADDONS
from loaderbench.harness.install.environments import LOCKS, Environment
from loaderbench.plan import layout
from loaderbench.plan.stored.markers import read_marker
from loaderbench.samples import IMAGES, INDEX, SUMMARY
from loaderbench.signatures import SIGNATURE, final_name, signed_name
from loaderbench.storage.embedded import BUCKET

UNPROVEN = "nothing proves that loaderbench made it"
# All that our folders in data/ hold, apart from what is still being written.
CONTENTS = {
    "samples": {SUMMARY, IMAGES, INDEX, "standin"},
    "copy": {Path(layout.COPY).name, "files", "manifest.json", "manifest.lock"},
    "upload": {Path(layout.UPLOAD).name, "etags", "minio", "minio.lock", ".minio"},
}
TIME = re.compile(r"-(19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d(?![0-9a-f])")


def doubt_about(path: Path, kind: str, tool_folder: Path) -> str:
    """Say why a folder may be the user's, or nothing if it is ours.

    For packages, `tool_folder` is the whole cache of uv or of rattler that they lie in.
    """
    if kind == "packages":
        return "" if _is_our_package_cache(tool_folder) else UNPROVEN
    try:
        names = {final_name(Path(name)) for name in os.listdir(path)}  # noqa: PTH208
        name = signed_name(path)
        if name != final_name(path) and (name or not _is_of_an_earlier_release(path, kind, names)):
            return UNPROVEN
    except OSError:
        return UNPROVEN
    foreign = sorted(names - CONTENTS[kind] - {SIGNATURE}) if kind in CONTENTS else []
    return f"loaderbench did not write its {foreign[0]!r}" if foreign else ""


def _is_our_package_cache(folder: Path) -> bool:
    """The user's own uv and rattler have folders of the same names, say with LOADERBENCH_CACHE=~/.cache."""
    return signed_name(folder) == folder.name or folder.parent.name == "loaderbench"


def _is_of_an_earlier_release(path: Path, kind: str, names: set[str]) -> bool:
    if TIME.search(path.name):  # it may be the user's backup of one of ours
        return False
    subject = path.name.rpartition("-")[0]
    match kind:
        case "samples":
            is_unfinished = path.suffix == ".partial" and {IMAGES, INDEX} <= names
            return is_unfinished or ingest.find_summary(path) is not None
        case "copy":
            return read_marker(layout.COPY, path.name) is not None or (path / ".files.partial").is_dir()
        case "upload":
            return read_marker(layout.UPLOAD, path.name) is not None or (path / "minio" / BUCKET).is_dir()
        case "environment":
            is_like_ours = (LOCKS / f"{subject}.txt").exists() and "pyvenv.cfg" in names
            if is_like_ours and path == Environment.from_lock(subject).folder:  # even if it is unfinished
                return True
        case "add-on":
            is_like_ours = subject in ADDONS and any(name.endswith(".dist-info") for name in names)
        case _:
            is_like_ours = "conda-meta" in names and (path / "bin" / subject).exists()
    return is_like_ours and "ready" in names and not (path / "ready").stat().st_size
