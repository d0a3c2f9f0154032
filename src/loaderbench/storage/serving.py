"""Making a copy readable for one job."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from loaderbench.api import S3Access
from loaderbench.records import CellError
from loaderbench.storage.link import Link
from loaderbench.storage.settings import LocalSettings, Storage

PREFIX = "copy"


@dataclass(frozen=True)
class Served:
    location: str
    on_disk: Path  # the files behind the location
    s3: S3Access | None = None
    link: Link | None = None
    server_pid: int | None = None


@contextlib.contextmanager
def serve(settings: Storage, folder: Path, *, seed: int, log: Path) -> Iterator[Served]:
    """`folder` holds the copy's files, or for MinIO the server's data."""
    if not isinstance(settings, LocalSettings):
        from loaderbench.storage.embedded import BUCKET, running_minio  # local jobs skip this import

        with running_minio(folder, log) as server:
            link = Link(server.port, settings, seed)
            with link.running():
                access = replace(server.access, endpoint_url=f"http://127.0.0.1:{link.port}")
                yield Served(f"s3://{BUCKET}/{PREFIX}", folder / BUCKET, access, link, server.pid)
    elif settings.path is None:
        yield Served(str(folder.absolute()), folder)
    else:
        with _copied(folder, settings.path) as copy:
            yield Served(str(copy), copy)


@contextlib.contextmanager
def _copied(folder: Path, path: str) -> Iterator[Path]:
    parent = Path(os.path.expandvars(path)).expanduser().absolute()
    if "$" in os.path.expandvars(path):
        raise CellError("failed", f"the storage path {path} names a variable that is not set in the job")
    with contextlib.ExitStack() as stack:
        try:
            parent.mkdir(parents=True, exist_ok=True)
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="loaderbench-", dir=parent)))
            shutil.copytree(folder, copy, dirs_exist_ok=True)
        except OSError as error:
            raise CellError("failed", f"the data could not be copied to {parent}: {error}"[:400]) from None
        os.sync()  # or the kernel would write it back during the timed pass
        yield copy
