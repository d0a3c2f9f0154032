"""Local storage for one job: the converted copy itself, or a copy of it on another file system."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from loaderbench.records import CellError
from loaderbench.storage.served import Served
from loaderbench.storage.settings import LocalSettings


@contextlib.contextmanager
def serve(settings: LocalSettings, files: Path) -> Iterator[Served]:
    if settings.path is None:
        yield Served(str(files.absolute()), files)
        return
    if "$" in os.path.expandvars(settings.path):
        raise CellError(
            "failed", f"the storage path {settings.path} names a variable that is not set in the job"
        )
    parent = Path(os.path.expandvars(settings.path)).expanduser().absolute()
    with contextlib.ExitStack() as stack:
        try:
            parent.mkdir(parents=True, exist_ok=True)
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="loaderbench-", dir=parent)))
            shutil.copytree(files, copy, dirs_exist_ok=True)
        except OSError as error:
            raise CellError("failed", f"the data could not be copied to {parent}: {error}"[:400]) from None
        os.sync()  # or the kernel would write it back during the timed pass
        yield Served(str(copy), copy)
