"""Locate the cache that working folders share, and run the commands that fill it."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from loaderbench.errors import UserError
from loaderbench.files import is_writable, locked, user_path
from loaderbench.signatures import sign
from loaderbench.system import proctree
from loaderbench.system.scratch import scratch_folder

IN_WORKING_FOLDER = Path(".cache")


class BuildError(Exception):
    """Something could not be installed."""


def cache_dir() -> Path:
    if override := os.environ.get("LOADERBENCH_CACHE"):
        return user_path(override).absolute()
    default = platformdirs.user_cache_path("loaderbench")
    is_usable = is_writable(default) or any(default.glob("envs/*/ready"))
    return default if is_usable else (IN_WORKING_FOLDER / "loaderbench").absolute()


@contextmanager
def cache_lock(lock: Path) -> Iterator[None]:
    """Hold a lock in the cache. Installers inherit it, so that none outlives it."""
    if not is_writable(lock):
        raise UserError(f"the cache {cache_dir()} is read-only. Name another folder in LOADERBENCH_CACHE.")
    with locked(lock, inheritable=True):
        yield


def run_installer(*command: str | Path, variables: Mapping[str, str] | None = None) -> None:
    for tool in ("uv", "rattler"):
        if not (cache_dir() / tool).exists():  # one that is there already may be the user's own
            sign(cache_dir() / tool)
    with scratch_folder() as scratch:
        overrides = {"UV_CACHE_DIR": str(cache_dir() / "uv"), "TMPDIR": str(scratch), **(variables or {})}
        with subprocess.Popen(
            command,
            env=os.environ | overrides,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            close_fds=False,
            preexec_fn=proctree.die_with_parent,
        ) as process:
            try:
                errors = process.communicate()[1].decode(errors="replace")
            except BaseException:
                proctree.kill_descendants(process.pid)
                process.kill()
                raise
    if process.returncode:
        proctree.wait_for_pending_signal()
        raise BuildError(" ".join(errors.split())[-600:] or f"exit status {process.returncode}")
