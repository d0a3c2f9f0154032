"""Fetching and unpacking a data set's archives."""

import hashlib
import http.client
import shutil
import tarfile
import urllib.error
import urllib.request
import zipfile
from http import HTTPStatus
from pathlib import Path

from tqdm import tqdm

from loaderbench.config.datasets import Archive, OfficialSettings
from loaderbench.datasets.sources import archives_of, present_split, remember_download, tree_of
from loaderbench.errors import UserError
from loaderbench.files import locked, remove

ATTEMPTS = 4
TIMEOUT_S = 60


def download(settings: OfficialSettings) -> None:
    """Put the data at its `path`, unless it is there."""
    if present_split(settings, tree_of(settings)) is not None:
        return
    if settings.is_remote:
        raise UserError(f"there is no data at {settings.path}, and nothing is downloaded into a bucket.")
    root = settings.folder
    with locked(root / ".download.lock"):
        if present_split(settings, tree_of(settings)) is not None:
            return
        staging = root / ".download"
        unpacked = staging / "unpacked"
        remove(unpacked)
        for archive in [fetch(archive, staging) for archive in archives_of(settings)]:
            _unpack(archive, unpacked)
        for folder in sorted(unpacked.iterdir()):
            _move_in(folder, root / folder.name)
        remember_download(settings)
        remove(staging)


def fetch(archive: Archive, folder: Path) -> Path:
    """Download into `folder`, carrying on from what an earlier try left there."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / archive.sha256
    for attempt in range(1, ATTEMPTS + 1):
        if path.exists() and attempt == 1 and _checksum(path) == archive.sha256:
            return path
        try:
            _fetch_rest(archive.url, path)
            break
        except (OSError, http.client.HTTPException) as error:
            if attempt == ATTEMPTS or isinstance(error, urllib.error.HTTPError):
                raise UserError(
                    f"could not download {archive.url}: {error}. Run the same command again to resume, "
                    "or name a mirror under `archives`."
                ) from None
    if _checksum(path) != archive.sha256:
        path.unlink()
        raise UserError(
            f"{archive.url} does not have the expected checksum, so it was deleted. "
            "Run the same command again, or name a mirror under `archives`."
        )
    return path


def _fetch_rest(url: str, path: Path) -> None:
    held = path.stat().st_size if path.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={held}-"} if held else {})
    try:
        response = urllib.request.urlopen(request, timeout=TIMEOUT_S)
    except urllib.error.HTTPError as error:
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left to fetch, and the checksum decides
        raise
    with response:
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            held = 0
        total = None if response.length is None else held + response.length
        progress = tqdm(desc=url.rpartition("/")[2], initial=held, total=total, unit="B", unit_scale=True)
        with progress, path.open("ab" if held else "wb") as file:
            while chunk := response.read1(1 << 20):
                progress.update(file.write(chunk))
    if total is not None and path.stat().st_size < total:
        raise ConnectionError("the connection closed early")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _unpack(archive: Path, folder: Path) -> None:
    try:
        if tarfile.is_tarfile(archive):
            shutil.unpack_archive(archive, folder, "tar", filter="data")
        else:
            with zipfile.ZipFile(archive) as content:
                for member in tqdm(content.infolist(), desc="unpacking", unit=" files", leave=False):
                    content.extract(member, folder)
    except (OSError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise UserError(
            f"could not unpack {archive}: {error}. Check the disk's space, and `archives`."
        ) from None


def _move_in(source: Path, target: Path) -> None:
    """Add to what is there. Another split's files keep their times, and so their measurements."""
    if not target.exists():
        source.rename(target)
    elif source.is_dir():
        for member in source.iterdir():
            _move_in(member, target / member.name)
