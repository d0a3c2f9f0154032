"""Download and unpack a data set's archives."""

import http.client
import logging
import os
import shutil
import tarfile
import urllib.error
import urllib.request
import zipfile
from http import HTTPStatus
from pathlib import Path

from loaderbench.config.datasets import Archive, OfficialSettings
from loaderbench.datasets.sources import archives_of, present_split, reader_of, remember_download
from loaderbench.errors import UserError
from loaderbench.files import file_digest, locked, remove
from loaderbench.terminal import byte_progress

logger = logging.getLogger(__name__)

ATTEMPTS = 4
TIMEOUT_S = 60
MIRROR_HINT = "or name a mirror under `archives`."


def download(settings: OfficialSettings) -> None:
    """Download the data set to its `path`, unless it is already there."""
    if present_split(settings, reader_of(settings)) is not None:
        return
    if settings.is_remote:
        raise UserError(f"there is no data at {settings.path}, and nothing is downloaded into a bucket.")
    root = settings.folder
    with locked(root / ".download.lock"):
        if present_split(settings, reader_of(settings)) is not None:
            return
        staging = root / ".download"
        unpacked = staging / "unpacked"
        remove(unpacked)
        for archive in [fetch(archive, staging) for archive in archives_of(settings)]:
            _unpack(archive, unpacked)
        for folder in sorted(unpacked.iterdir()):
            _merge_into(folder, root / folder.name)
        remember_download(settings)
        remove(staging)


def fetch(archive: Archive, folder: Path) -> Path:
    """Download an archive into `folder`, resuming from what an earlier attempt left there."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / archive.sha256
    if path.exists() and file_digest(path) == archive.sha256:
        return path
    address = archive.url.partition("?")[0]  # the query of a signed URL is a secret
    for attempt in range(1, ATTEMPTS + 1):
        logger.debug(f"Attempt {attempt} to download {address}, whose SHA-256 should be {archive.sha256}")
        try:
            _download_remainder(archive.url, path, f"Downloading {address.rpartition('/')[2]}")
            break
        except (OSError, http.client.HTTPException) as error:
            if attempt == ATTEMPTS or isinstance(error, urllib.error.HTTPError):
                hint = f"Run the same command again to resume, {MIRROR_HINT}"
                raise UserError(f"could not download {address}: {error}. {hint}") from None
    if file_digest(path) != archive.sha256:
        path.unlink()
        hint = f"Run the same command again, {MIRROR_HINT}"
        raise UserError(f"{address} does not have the expected checksum, so it was deleted. {hint}")
    return path


def _download_remainder(url: str, path: Path, title: str) -> None:
    offset = path.stat().st_size if path.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={offset}-"} if offset else {})
    try:
        response = urllib.request.urlopen(request, timeout=TIMEOUT_S)
    except urllib.error.HTTPError as error:
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left to fetch, and the checksum decides
        raise
    with response:
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            offset = 0
        total = None if response.length is None else offset + response.length
        with byte_progress(title, total, offset) as advance, path.open("ab" if offset else "wb") as file:
            while chunk := response.read1(1 << 20):
                advance(file.write(chunk))
            if total is not None and file.tell() < total:
                raise ConnectionError("the connection closed early")


def _unpack(archive: Path, folder: Path) -> None:
    """Unpack a tar or zip file, told apart by its content since a URL need not have a suffix."""
    logger.debug(f"Unpacking {archive} into {folder}")
    try:
        if tarfile.is_tarfile(archive):
            _unpack_tar(archive, folder)
        else:
            with zipfile.ZipFile(archive) as content:  # shutil would leave out a file named a..jpg
                members = content.infolist()
                with byte_progress("Unpacking", sum(member.file_size for member in members)) as advance:
                    for member in members:
                        content.extract(member, folder)
                        advance(member.file_size)
    except (OSError, KeyError, tarfile.TarError, zipfile.BadZipFile) as error:
        hint = "Check the disk's space, and `archives`."
        raise UserError(f"could not unpack {archive}: {error}. {hint}") from None


def _unpack_tar(archive: Path, folder: Path) -> None:
    """Write only plain files, and only below the folder. Debian 12's Python lacks tarfile's own filter."""
    with tarfile.open(archive) as tar:
        for member in tar:
            path = (folder / member.name).resolve()
            if not path.is_relative_to(folder.resolve()):
                raise tarfile.TarError(f"{member.name!r} leads out of the archive")
            if content := tar.extractfile(member):
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)
                os.utime(path, (member.mtime, member.mtime))  # the times are in the samples' key


def _merge_into(source: Path, target: Path) -> None:
    """Move in only what is missing, so that another split's files keep their times and their measurements."""
    if not target.exists():
        source.rename(target)
    elif source.is_dir():
        for member in source.iterdir():
            _merge_into(member, target / member.name)
