"""Put a copy of the data where it was timed, once for all ranks that can see that place."""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ..files import atomic_path, files_in, locked
from ..pipeline.buckets import REQUESTS_IN_FLIGHT, S3Access
from ..pipeline.dataset import read_file
from .file_list import ABOUT, FileList
from .uploading import upload


def stored(store: str, s3: S3Access | None, name: str, write: Callable[[Path], None]) -> str:
    """Return the copy's place, which is another one whenever the list of files has changed."""
    place = f"{store.rstrip('/')}/{name}-{ABOUT['id']}"

    def announce_and_write(folder: Path) -> None:
        print(f"Writing {place}. Any older copy beside it can be deleted.", file=sys.stderr)
        folder.mkdir()
        write(folder)

    if s3:
        _fill_bucket(place, s3, announce_and_write)
    elif not Path(place).exists():
        # The first to come writes it, so a node with a disk of its own waits for no other.
        with locked(Path(f"{place}.lock")):
            if not Path(place).exists():
                with atomic_path(Path(place)) as folder:
                    announce_and_write(folder)
    return place if s3 else str(Path(place).absolute())


def copied(files: FileList, store: str, s3: S3Access | None) -> FileList:
    """Copy the files to the store under their own names, and have the list lead there."""

    def copy(folder: Path, path: str) -> None:
        own = folder / path.removeprefix(f"{files.root}/")
        own.parent.mkdir(parents=True, exist_ok=True)
        own.write_bytes(files.read(path))

    def write(folder: Path) -> None:
        _in_threads(lambda index: copy(folder, files[index][0]), range(len(files)))

    files.root, files.read = stored(store, s3, "originals", write), s3.read if s3 else read_file
    return files


def _fill_bucket(url: str, s3: S3Access, write: Callable[[Path], None]) -> None:
    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    marks = f"{prefix}-finished/"  # a folder, since a directory bucket lists nothing else

    def is_finished() -> bool:
        return "Contents" in s3.client().list_objects_v2(Bucket=bucket, Prefix=marks)

    def upload_own(file: Path) -> None:
        upload(s3, file, Bucket=bucket, Key=f"{prefix}/{file.relative_to(folder)}")

    is_first_rank = all(os.getenv(name, "0") == "0" for name in ("RANK", "NODE_RANK", "LOCAL_RANK"))
    if is_first_rank and not is_finished():
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary, "copy")
            write(folder)
            _in_threads(upload_own, files_in(folder))
        s3.client().put_object(Bucket=bucket, Key=f"{marks}.done", Body=b"")
    while not is_finished():
        time.sleep(1)


def _in_threads(work: Callable[[Any], None], items: Any) -> None:
    with ThreadPoolExecutor(REQUESTS_IN_FLIGHT) as pool:
        for start in range(0, len(items), 1024):  # or a million futures would wait in memory
            list(pool.map(work, items[start : start + 1024]))
