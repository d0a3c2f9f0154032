"""Upload a converted copy to a bucket, verify it and remove it.

A copy lies in a folder named after its content. Its manifest goes up first, so the bucket itself says what
was written, even after a kill or once the working folder is gone.
"""

import base64
import hashlib
import json
import logging
import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias

from boto3.s3.transfer import TransferConfig, create_transfer_manager

from loaderbench.files import digest, files_in, locked, read_json, write_json
from loaderbench.storage.bucket import CONNECTIONS, Bucket, StorageError
from loaderbench.terminal import byte_progress

logger = logging.getLogger(__name__)

MANIFEST = "manifest.json"
LARGEST_SINGLE_PUT = 1 << 30
# Each file's size and MD5, by its path from the manifest's folder.
Manifest: TypeAlias = dict[str, list[Any]]


class RemoteCopy:
    def __init__(self, files: Path, bucket: Bucket, journal: Path) -> None:
        """Read the manifest. `journal` records ETags that are no MD5, as after KMS or multipart uploads."""
        self.bucket, self._local, self._journal = bucket, files.parent, journal
        manifest = _local_manifest(files)
        self._folder = bucket.key(_folder_name(manifest))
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
                entry["Key"].removeprefix(self._folder): (entry["Size"], entry["ETag"].strip('"'))
                for page in self.bucket.listing(self._folder)
                for entry in page.get("Contents", ())
            }
        # A library that lists its files would read them, and they are not ours to delete.
        if foreign := sorted(name for name in stored.keys() - self._expected if not name.endswith("/")):
            raise StorageError(
                f"the copy in s3://{self.bucket.name}/{self._folder} was changed: loaderbench did not write "
                f"{foreign[0]}. Remove it, or choose another `prefix`."
            )
        journaled = set(self._journal.read_text().splitlines()) if self._journal.exists() else set()

        def is_stored(name: str) -> bool:
            size, etag = stored.get(name, (None, ""))
            expected_size, md5 = self._expected[name]
            return size == expected_size and (etag == md5 or f"{md5} {etag}" in journaled)

        return [name for name in self._expected if not is_stored(name)]

    def upload(self, names: list[str]) -> None:
        first, rest = [MANIFEST] * (MANIFEST in names), [name for name in names if name != MANIFEST]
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
                checksum = base64.b64encode(bytes.fromhex(md5)).decode()
                response = s3.put_object(**target, Body=file, ContentMD5=checksum)
        if (etag := response["ETag"].strip('"')) != md5:
            self._journal.parent.mkdir(parents=True, exist_ok=True)
            with self._journal.open("a") as journal:
                journal.write(f"{md5} {etag}\n")
        return int(size)


def remove_copies(bucket: Bucket) -> int:
    """Delete only what the manifests below the prefix list, and return the number of copies."""
    with bucket.explaining_errors("delete from"):
        pages = bucket.listing(bucket.key(""), Delimiter="/")
        folders = [entry["Prefix"] for page in pages for entry in page.get("CommonPrefixes", ())]
        manifests = {name: found for name in folders if (found := _manifest_in(bucket, name)) is not None}
        for folder, manifest in manifests.items():
            logger.info(f"Removing {len(manifest) + 1:,} objects from s3://{bucket.name}/{folder}")
            _remove(bucket, folder, manifest)
    return len(manifests)


def _manifest_in(bucket: Bucket, folder: str) -> Manifest | None:
    """Return a folder's manifest if the folder is named after it, as only loaderbench's are."""
    if not re.fullmatch("copy-[0-9a-f]{12}/", folder.removeprefix(bucket.key(""))):
        return None
    try:
        response = bucket.s3.get_object(Bucket=bucket.name, Key=folder + MANIFEST)
        manifest: Manifest = json.load(response["Body"])
    except (bucket.s3.exceptions.NoSuchKey, ValueError):
        return None
    return manifest if folder == bucket.key(_folder_name(manifest)) else None


def _remove(bucket: Bucket, folder: str, manifest: Manifest) -> None:
    def delete(name: str) -> None:
        target = {"Bucket": bucket.name, "Key": folder + name}
        if name in manifest and manifest[name][0] > LARGEST_SINGLE_PUT:  # a kill may have left its parts
            unfinished = bucket.s3.list_multipart_uploads(Bucket=bucket.name, Prefix=target["Key"])
            for upload in unfinished.get("Uploads", ()):
                if upload["Key"] == target["Key"]:
                    bucket.s3.abort_multipart_upload(**target, UploadId=upload["UploadId"])
        # One by one, since DeleteObjects needs a checksum on which services disagree.
        bucket.s3.delete_object(**target)

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(delete, manifest))
    delete(MANIFEST)


def _local_manifest(files: Path) -> Manifest:
    """Return the manifest. It is kept beside the files for all their uploads, which may run at once."""
    path = files.with_name(MANIFEST)
    with locked(path.with_suffix(".lock")):
        if not path.exists():
            paths = files_in(files)
            names = (file.relative_to(files.parent).as_posix() for file in paths)
            with ThreadPoolExecutor() as pool:
                write_json(path, dict(zip(names, pool.map(_size_and_md5, paths), strict=True)))
    return dict(read_json(path))


def _folder_name(manifest: Manifest) -> str:
    return f"copy-{digest(manifest)}/"


def _size_and_md5(path: Path) -> list[Any]:
    with path.open("rb") as file:
        md5 = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
        return [path.stat().st_size, md5.hexdigest()]
