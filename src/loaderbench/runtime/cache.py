"""The cache that work folders share, and commands that fill it."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path


class BuildError(Exception):
    """Something could not be installed."""


def cache_dir() -> Path:
    if chosen := os.environ.get("LOADERBENCH_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "loaderbench")


def run_installer(*command: str | Path, variables: Mapping[str, str] | None = None) -> None:
    environment = {**os.environ, "UV_CACHE_DIR": str(cache_dir() / "uv"), **(variables or {})}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise BuildError(" ".join(done.stderr.split())[-600:] or f"exit status {done.returncode}")
