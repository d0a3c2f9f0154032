"""Upload a converted copy to a bucket, and verify it.

A copy lies in a folder named after its content. Its manifest goes up first, so the bucket itself says what
was written, even after a kill or once the working folder is gone.
"""

import base64
import hashlib
import logging
import zlib
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias

from boto3.s3.transfer import TransferConfig, create_transfer_manager

from loaderbench.files import digest, files_in, locked, read_json, write_json
from loaderbench.hints import either
from loaderbench.notes import read_note
from loaderbench.storage.bucket import CONNECTIONS, Bucket, StorageError
from loaderbench.storage.trial_folder import is_from_trial_in_copy
from loaderbench.terminal import byte_progress

logger = logging.getLogger(__name__)

MANIFEST = "manifest.json"
LARGEST_SINGLE_PUT = 1 << 30
CHUNK_BYTES = 1 << 20
# Each file's size and MD5, by its path from the manifest's folder.
Manifest: TypeAlias = dict[str, list[Any]]


class RemoteCopy:
    def __init__(self, files: Path, bucket: Bucket, journal: Path) -> None:
        """Read the manifest. `journal` records ETags that are no MD5, as with KMS, parts or S3 Express."""
        self.bucket, self._local, self._journal = bucket, files.parent, journal
        manifest = _local_manifest(files)
        self._folder = bucket.key(folder_name(manifest))
        self._expected: Manifest = {MANIFEST: _size_and_md5(self._local / MANIFEST), **manifest}
        self.location = f"s3://{bucket.name}/{self._folder}{files.name}"

    def __len__(self) -> int:
        return len(self._expected)

    def size_of(self, names: Collection[str]) -> int:
        return sum(self._expected[name][0] for name in names)

    def missing_objects(self) -> list[str]:
        """Return the files that the bucket does not hold unchanged."""
        with self.bucket.explaining_errors("list"):
            stored = {
                key.removeprefix(self._folder): (entry["Size"], entry["ETag"].strip('"'))
                for key, entry in self.bucket.objects(self._folder).items()
            }
        # A library that lists its files would read them, and they are not ours to delete.
        others = (name for name in stored.keys() - self._expected if not name.endswith("/"))
        if foreign := sorted(name for name in others if not is_from_trial_in_copy(name)):
            raise StorageError(
                f"the copy in s3://{self.bucket.name}/{self._folder} was changed: loaderbench did not write "
                f"{foreign[0]}. Remove it, or choose another {either('`prefix`', 'prefix in --storage')}."
            )
        journal = self._journal.read_text(errors="replace") if self._journal.exists() else ""
        journaled = set(journal.splitlines())

        def is_stored(name: str) -> bool:
            size, etag = stored.get(name, (None, ""))
            expected_size, md5 = self._expected[name]
            return size == expected_size and (etag == md5 or f"{md5} {etag}" in journaled)

        return [name for name in self._expected if not is_stored(name)]

    def upload(self, names: list[str]) -> None:
        first = [name for name in names if name == MANIFEST]
        rest = [name for name in names if name != MANIFEST]
        progress, pool = byte_progress("Upload", self.size_of(names)), ThreadPoolExecutor(CONNECTIONS)
        with self.bucket.explaining_errors("write to"), progress as advance, pool:
            for stage in (first, rest):
                for size in pool.map(self._put, stage):
                    advance(size)
        if missing := self.missing_objects():
            raise StorageError(f"{self.bucket} does not hold what was just uploaded, such as {missing[0]}.")
        logger.debug(f"Verified the size and checksum of all {len(self):,} objects of {self.location}")

    def _put(self, name: str) -> int:
        size, md5 = self._expected[name]
        s3, target = self.bucket.s3, {"Bucket": self.bucket.name, "Key": self._folder + name}
        if size > LARGEST_SINGLE_PUT:
            with create_transfer_manager(s3, TransferConfig(preferred_transfer_client="classic")) as manager:
                checked = {"ChecksumAlgorithm": "CRC32"}
                manager.upload(str(self._local / name), *target.values(), extra_args=checked).result()
            response = s3.head_object(**target)
        else:
            with (self._local / name).open("rb") as file:
                response = s3.put_object(**target, Body=file, **self._checksum(name))
        if (etag := response["ETag"].strip('"')) != md5:
            self._journal.parent.mkdir(parents=True, exist_ok=True)
            with self._journal.open("a") as journal:
                journal.write(f"{md5} {etag}\n")
        return int(size)

    def _checksum(self, name: str) -> dict[str, str]:
        """Return the argument with which the server refuses any other bytes than the manifest's."""
        md5 = self._expected[name][1]
        if not self.bucket.is_directory:
            return {"ContentMD5": base64.b64encode(bytes.fromhex(md5)).decode()}
        # It takes no MD5, so it gets the CRC32 of bytes that have the manifest's MD5.
        found, crc32 = hashlib.md5(usedforsecurity=False), 0
        path = self._local / name
        with path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                found.update(chunk)
                crc32 = zlib.crc32(chunk, crc32)
        if found.hexdigest() != md5:
            raise StorageError(
                f"{path} was changed after its conversion. Remove {self._local}, and run again."
            )
        return {"ChecksumCRC32": base64.b64encode(crc32.to_bytes(4)).decode()}


def _local_manifest(files: Path) -> Manifest:
    """Return the manifest. It is kept beside the files for all their uploads, which may run at once."""
    path = files.with_name(MANIFEST)
    with locked(path.with_suffix(".lock")):
        # A manifest that is damaged is made again. Every copy has a file.
        if not read_note(path, dict[str, tuple[int, str]]):
            paths = files_in(files)
            names = (file.relative_to(files.parent).as_posix() for file in paths)
            with ThreadPoolExecutor() as pool:
                write_json(path, dict(zip(names, pool.map(_size_and_md5, paths), strict=True)))
    return dict(read_json(path))


def folder_name(manifest: Manifest) -> str:
    return f"copy-{digest(manifest)}/"


def _size_and_md5(path: Path) -> list[Any]:
    with path.open("rb") as file:
        md5 = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
        return [path.stat().st_size, md5.hexdigest()]
