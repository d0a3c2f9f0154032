"""`loaderbench clean` lists what takes disk, and removes what a run can make again."""

import fcntl
import logging
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from loaderbench.errors import UserError
from loaderbench.files import remove
from loaderbench.harness.install.cache import cache_dir
from loaderbench.jobs.cleaning.folders import DATA, Folder, disk_bytes, find_folders, freed_bytes
from loaderbench.jobs.cleaning.usage import mark_usage, read_plans
from loaderbench.jobs.run_lock import RUN_LOCK, claim_folder
from loaderbench.signatures import SIGNATURE, sign
from loaderbench.terminal import format_bytes, text_table

logger = logging.getLogger(__name__)


def list_disk_use() -> str:
    """Return a table of what takes disk, and what each way of cleaning would free."""
    plans, refusal = read_plans()
    folders = find_folders()
    mark_usage(folders, plans)
    unused = format_bytes(freed_bytes(folder for folder in folders if folder.is_unused))
    removable = format_bytes(freed_bytes(folder for folder in folders if not folder.kept_because))
    of_unused = f"refuse: {refusal}" if refusal else f"free {unused}."
    return (
        f"{_tables(folders, is_use_known=not refusal)}"
        f"In all: {format_bytes(disk_bytes(folders))}, counting each shared file once. Nothing was removed.\n"
        f"`loaderbench clean --unused` would {of_unused}\n"
        f"`loaderbench clean --all` would free {removable}."
    )


def clean(*, only_unused: bool) -> str:
    """Remove the folders that no plan uses, or all that can be made again, and return a table of them."""
    if RUN_LOCK.parent.is_dir():  # otherwise nothing has run here, and the folder is left as it is
        claim_folder(is_local=True)
    plans, refusal = read_plans()
    if only_unused and refusal:
        raise UserError(f"nothing was removed: {refusal}")
    with _cache_locks():
        folders = find_folders()
        mark_usage(folders, plans)
        chosen = [folder for folder in folders if not (only_unused and folder.used_by)]
        removed = [folder for folder in chosen if not folder.kept_because]
        failures = []
        for folder in reversed(removed):  # uploads go first, so that none outlives its copy
            try:
                _remove(folder)
            except OSError as error:
                failures.append(f"{folder.path.absolute()}: {error.strerror}")
    if failures:
        raise UserError("\n  ".join(["these could not be removed, so check their permissions:", *failures]))
    reasons = {folder.listed_as: folder.kept_because for folder in chosen if folder.kept_because}
    kept = "".join(f"Kept {path}: {reason}.\n" for path, reason in reasons.items())
    freed = f"Removed the folders in the table, which freed {format_bytes(freed_bytes(removed))}."
    tables = _tables(removed, is_use_known=not refusal)
    return f"{tables}{kept}{freed if removed else 'Nothing to remove.'}"


@contextmanager
def _cache_locks() -> Iterator[None]:
    """Wait for every build in the cache, and hold off new ones."""
    cache = cache_dir()
    # A build takes them in this order too, so the two cannot deadlock.
    locks = [cache / "envs" / "lock", *sorted(cache.glob("programs/*.lock")), cache / "uv" / ".lock"]
    with ExitStack() as stack:
        for lock in (lock for lock in locks if os.access(lock, os.W_OK)):
            file = stack.enter_context(lock.open("a"))
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                logger.info(f"Waiting for a build in {cache} to end.")
                fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _remove(folder: Folder) -> None:
    """Remove a folder so that an interruption leaves nothing that looks whole, or like the user's."""
    path = folder.path
    if folder.marker:
        sign(path)
        (path / folder.marker).unlink(missing_ok=True)
        for entry in path.iterdir():
            if entry.name != SIGNATURE:
                remove(entry)
    elif folder.is_whole:  # uv and rattler trust any folder that has the right name
        partial = path.with_name(f".{path.name}.partial")
        remove(partial)
        path = path.rename(partial)
    remove(path)


def _tables(folders: list[Folder], *, is_use_known: bool) -> str:
    """Return a table for the cache and one for data/. Folders that look alike there share a row."""
    groups: dict[tuple[Path, str, str], list[Folder]] = defaultdict(list)
    for folder in folders:
        use = ", ".join(sorted(folder.used_by)) or ("no plan" if is_use_known else "unknown")
        use = f"always kept: {folder.kept_because}" if folder.kept_because else use
        groups[folder.listed_as, folder.content, use].append(folder)
    text = ""
    for root, note in ((cache_dir(), ", which all working folders share"), (DATA, "")):
        rows = []
        for (path, content, use), group in groups.items():
            if group[0].root == root:
                sizes = format_bytes(disk_bytes(group)), format_bytes(freed_bytes(group))
                rows.append([str(path.relative_to(root)), content, *sizes, use])
        table = text_table(["Folder", "Holds", "Size", "Unshared", "Used by"], rows, numeric=(2, 3))
        text += f"In {root.absolute()}{note}:\n{table}\n\n" if rows else ""
    return text
