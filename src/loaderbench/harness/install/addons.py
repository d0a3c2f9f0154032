"""Install the packages that only some cells need, apart from the libraries' environments.

All environments share an add-on, so a change to one concerns only the cells that import it.
"""

import logging
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from loaderbench.files import content_digest, digest, remove
from loaderbench.harness.install import conda_forge
from loaderbench.harness.install.cache import BuildError, cache_dir, cache_lock, run_installer
from loaderbench.harness.install.environments import LOCKS, Environment
from loaderbench.hints import setting
from loaderbench.logs import ROUTINE
from loaderbench.records import CellError
from loaderbench.signatures import sign
from loaderbench.system.gpus import CUDA_13_DRIVER

logger = logging.getLogger(__name__)

# An environment that holds the package beside an add-on's name does without that add-on.
ADDONS = {lock.stem: lock.stem for lock in (LOCKS / "addons").glob("*.txt")}
ADDONS |= {"opencv": "opencv-python-headless", "boto3": "botocore"}
NATIVE = ("ffmpeg",)  # these are shared libraries, from envs/programs.toml


def addon_key(name: str) -> str:
    return content_digest([_lock_of(name)])


def held_by(lock: str) -> list[str]:
    """Name the add-ons whose packages a library's own lock holds."""
    present = {line.partition("==")[0] for line in (LOCKS / f"{lock}.txt").read_text().splitlines()}
    return sorted(name for name, package in ADDONS.items() if package in present)


def is_addon_file(path: str) -> bool:
    """Tell whether a file lies in an add-on's folder, in this cache or in any earlier one."""
    return any(name in ADDONS for name in re.findall(r"(?:^|/)addons/(\w+)-[0-9a-f]{12}(?=/)", path))


def addon_folders(names: Iterable[str], environment: Environment) -> tuple[Path, ...]:
    """Return the folders to import from, for the names that are add-ons, after installing any missing."""
    lacking = ADDONS.keys() - held_by(environment.lock)
    return tuple(_ensure(name, environment) for name in names if name in lacking)


def linker_variables(names: Iterable[str]) -> dict[str, str]:
    """Return the variables by which a process finds the native ones among these, after installing them."""
    try:
        folders = [str(conda_forge.program(name).parents[1] / "lib") for name in names if name in NATIVE]
    except BuildError as error:
        raise CellError("unavailable", f"FFmpeg could not be installed: {error}") from None
    inherited = filter(None, [os.environ.get("LD_LIBRARY_PATH")])  # it may lead to the GPU's driver
    return {"LD_LIBRARY_PATH": os.pathsep.join([*folders, *inherited])} if folders else {}


def _ensure(name: str, environment: Environment) -> Path:
    if name == "torchcodec" and environment.is_for_cuda_12:
        raise CellError(
            "unavailable",
            "TorchCodec needs a torch for CUDA 13, for which this machine's driver or GPU is too old. "
            f"Update the driver to {CUDA_13_DRIVER}, or set {setting('device', 'cpu')}.",
        )
    folder = cache_dir() / "addons" / f"{name}-{digest(addon_key(name), environment.own_python)}"
    if not (folder / "ready").exists():
        python = environment.ensure()
        with cache_lock(cache_dir() / "envs" / "lock"):
            if not (folder / "ready").exists():
                _install(name, python, folder)
    return folder


def _install(name: str, python: Path, folder: Path) -> None:
    logger.info(f"Installing {name} in {folder}", extra=ROUTINE)
    remove(folder)
    sign(folder)
    place = "--python", python, "--target", folder, "--requirements", _lock_of(name)
    flags = "--no-deps", "--require-hashes", "--compile-bytecode"
    try:
        run_installer(sys.executable, "-m", "uv", "--quiet", "pip", "install", *flags, *place)
    except BuildError as error:
        raise CellError("unavailable", f"{name} could not be installed: {error}") from None
    (folder / "ready").touch()


def _lock_of(name: str) -> Path:
    return LOCKS / "addons" / f"{name}.txt"
