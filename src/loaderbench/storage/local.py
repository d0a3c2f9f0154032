"""Serve one job the converted copy itself, or a copy of it on another local file system."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from loaderbench.config.storage import LocalSettings
from loaderbench.records import CellError
from loaderbench.storage.location import DataLocation
from loaderbench.system.scratch import scratch_folder


@contextlib.contextmanager
def serve(settings: LocalSettings, files: Path) -> Iterator[DataLocation]:
    if settings.path is None:
        yield DataLocation(str(files.absolute()), files)
        return
    if not (parent := settings.folder()):
        reason = f"the storage path {settings.path} names a variable that is not set in the job"
        raise CellError("failed", reason)
    with contextlib.ExitStack() as stack:
        try:
            parent.mkdir(parents=True, exist_ok=True)
            copy = stack.enter_context(scratch_folder(parent)) / "files"
            shutil.copytree(files, copy)
        except OSError as error:
            raise CellError("failed", f"the data could not be copied to {parent}: {error}"[:400]) from None
        os.sync()  # or the kernel would write it back during the timed pass
        yield DataLocation(str(copy), copy)
