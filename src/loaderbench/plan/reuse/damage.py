"""Notice samples and copies that were damaged on disk, so that no library is blamed for them."""

import os
from pathlib import Path

from loaderbench.datasets.ingest import are_samples_whole
from loaderbench.plan import layout
from loaderbench.plan.stored.markers import read_marker


def damage_of(pattern: str, key: str) -> str | None:
    """Say why samples, a copy or an upload cannot be used, or return None if they can.

    Of an upload this reads only the marker. Its objects are verified whenever they are served.
    """
    if pattern == layout.SAMPLES:
        is_whole = are_samples_whole(layout.marker(pattern, key).parent)
        return None if is_whole else "some of its files are cut off, changed or missing"
    outcome = read_marker(pattern, key)
    if not outcome:
        return "its description is damaged"
    if outcome["status"] != "ok":
        return "making it failed"
    if pattern == layout.UPLOAD:
        return None
    sizes = _file_sizes(layout.files_of(key))  # files that a library added do no harm
    if len(sizes) < outcome["files"]:
        return f"it lost {outcome['files'] - len(sizes):,} of its {outcome['files']:,} files"
    if sum(sizes) < outcome["stored_bytes"]:
        return f"it lost {outcome['stored_bytes'] - sum(sizes):,} of its {outcome['stored_bytes']:,} bytes"
    return None


def _file_sizes(folder: Path) -> list[int]:
    if not folder.is_dir():
        return []
    return [
        os.stat(name, dir_fd=parent).st_size for _, _, names, parent in os.fwalk(folder) for name in names
    ]
