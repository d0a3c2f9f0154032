"""Errors that a user can fix, and how they are shown."""

import difflib
import errno
import logging
import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .hints import about

logger = logging.getLogger(__name__)

NEARLY_FULL_BYTES = 1 << 18


class UserError(Exception):
    """Bad input. The message names the cause and the next step."""


class FetchError(Exception):
    """A file of the data is there, but did not arrive. The message names it and the next step.

    It is neither a UserError nor an OSError, since those make a reader skip a file or try another layout.
    """


def did_you_mean(what: str, given: object, choices: Iterable[str]) -> str:
    """Return a message that refuses a name, and suggests the nearest of the choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    message = f"unknown {what} {given!r}."
    if nearest := difflib.get_close_matches(str(given).lower(), by_lower, n=1, cutoff=0.3):
        message += f" Did you mean {by_lower[nearest[0]]!r}?"
    if 0 < len(by_lower) <= 20:
        message += f" Choices: {', '.join(by_lower.values())}."
    return message


@contextmanager
def error_context(place: str) -> Iterator[None]:
    """Name a config key or a file at the start of any UserError or OSError that is raised inside."""
    try:
        yield
    except (UserError, OSError) as error:
        start = about(place) if place.startswith(("datasets.", "storage.")) else f"{place}: "
        raise UserError(start + _with_next_step(error)) from None


@contextmanager
def exit_on_user_error(status: int = 1) -> Iterator[None]:
    """End the process with the message alone, in place of a traceback."""
    try:
        yield
    except (UserError, FetchError, OSError) as error:
        logger.error(_with_next_step(error))
        raise SystemExit(status) from None


def own_command() -> str:
    """Return the word that starts loaderbench in the user's shell, which may not have it on PATH."""
    program = Path(sys.executable).with_name("loaderbench")
    if shutil.which("loaderbench") or not program.exists():
        return "loaderbench"
    return shlex.quote(str(program))


def describe_os_error(error: OSError) -> str:
    """Name the file or the folder that is in the way, and what to do about it."""
    again = "and run the same command again."
    # A file that could not be made says less than the folder that refused it.
    place = nearest_entry(Path(error.filename)) if isinstance(error.filename, str | Path) else None
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        place = place or _full_folder()
        where = f" for {place}" if place else ""
        return f"{error.strerror}{where}. Free some space (`{own_command()} clean` lists ours), {again}"
    if error.errno == errno.EFBIG:
        where = f" for {place}" if place else ""
        return f"{error.strerror}{where}. Raise `ulimit -f` or use another disk, {again}"
    if place and error.errno == errno.EROFS:
        return f"{place} is on a read-only file system. Use a folder that you can write to."
    if place and error.errno in (errno.EACCES, errno.EPERM):
        if not os.access(place, os.R_OK):
            return f"you may not read {place}. Change its permissions, {again}"
        if not os.access(place, os.W_OK):
            return f"{place} is read-only. Make it writable or use another folder, {again}"
    if place and os.path.islink(place) and not os.access(place, os.F_OK):  # noqa: PTH114  # Path's can raise
        return f"{place} is a link to nothing. Fix or remove it, {again}"
    if place and error.errno in (errno.ENOTDIR, errno.EEXIST) and not place.is_dir():
        return f"{place} is a file, where a folder is needed. Move it away, {again}"
    if place and error.errno == errno.EISDIR:
        folder = error.filename2 or place
        return f"{folder} is a folder, where a file is needed. Move it away or name another, {again}"
    return f"{error}. Fix that, {again}"


def nearest_entry(path: Path) -> Path:
    """Return the path, or the nearest above it, at which there is something: a link to nothing counts."""
    path = path.absolute()
    return next(place for place in (path, *path.parents) if os.path.lexists(place))


def _full_folder() -> Path | None:
    """Find the full disk, which an error in writing does not name."""
    for folder in map(Path, (".", "results", "data", ".snakemake", os.environ.get("TMPDIR", "/tmp"))):
        with suppress(OSError):
            if shutil.disk_usage(folder).free < NEARLY_FULL_BYTES:
                return folder.absolute()
    return None


def _with_next_step(error: Exception) -> str:
    return describe_os_error(error) if isinstance(error, OSError) else str(error)
