"""Unpack an archive, a tar shard or a Parquet file once, since a loader reads its images in any order."""

import fcntl
import hashlib
import json
import os
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Any

from parts.files import is_in_bucket, list_files, locate, version_of


def unpacked(path: str, store: str, extract: Callable[[IO[bytes], Path], None], *options: object) -> str:
    """Return the folder on this machine into which `extract` has written a file's content."""
    root = Path(tempfile.gettempdir() if is_in_bucket(store) else store, "unpacked")
    root.mkdir(parents=True, exist_ok=True)
    folder = root / hashlib.sha256(repr([path, version_of(path), options]).encode()).hexdigest()[:12]
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the other ranks wait here
        if not folder.exists():
            shutil.rmtree(unfinished := folder.with_suffix(".partial"), ignore_errors=True)
            unfinished.mkdir()
            with seekable(path, root) as file:
                extract(file, unfinished)
            unfinished.rename(folder)
    return str(folder)


def seekable(path: str, scratch: Path) -> IO[bytes]:
    if is_in_bucket(path):
        client, bucket, key = locate(path)
        file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        shutil.copyfileobj(client.get_object(Bucket=bucket, Key=key)["Body"], file)
        file.seek(0)
        return file
    return Path(path).open("rb")


def save(folder: Path, name: str, content: bytes) -> None:
    if ".." not in (parts := name.replace("\\", "/").split("/")):  # that could lead out of the folder
        (path := folder.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        os.utime(path, (0, 0))  # so that all machines take it for the same file


def extract_archive(file: IO[bytes], folder: Path) -> None:
    is_zip = file.read(2) == b"PK"
    file.seek(0)
    if is_zip:
        with zipfile.ZipFile(file) as archive:
            for member in (member for member in archive.infolist() if not member.is_dir()):
                is_marked = member.flag_bits & 0x800  # macOS and Linux leave UTF-8 unmarked
                name = member.filename if is_marked else os.fsdecode(member.filename.encode("cp437"))
                save(folder, name, archive.read(member))
    else:
        with tarfile.open(fileobj=file) as tar:
            for entry in (entry for entry in tar if entry.isfile()):
                save(folder, entry.name, tar.extractfile(entry).read())  # type: ignore[union-attr]


def extract_parquet(file: IO[bytes], folder: Path, *, image: str, label: str | None) -> None:
    import pyarrow.parquet

    labels: list[Any] = []
    columns = [image, label] if label else [image]
    for batch in pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20).iter_batches(64, columns=columns):
        for row in batch.to_pylist():
            content = row[image]["bytes"] if isinstance(row[image], dict) else row[image]
            save(folder, f"{len(labels) // 1000}/{len(labels)}", content or b"")
            labels.append(row[label] if label else 0)
    (folder / "labels.json").write_text(json.dumps(labels))


def matching(source: str, patterns: list[str]) -> list[str]:
    return [
        f"{source}/{name}" for name in list_files(source) if any(fnmatchcase(name, one) for one in patterns)
    ]
