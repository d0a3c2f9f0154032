"""Build each library's Python environment from its lock, on demand."""

import logging
import os
import re
import shlex
import shutil
import sys
import sysconfig
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from loaderbench.files import PROJECT, content_digest, digest, remove, user_path
from loaderbench.harness.install import conda_forge
from loaderbench.harness.install.bytecode import add_bytecode
from loaderbench.harness.install.cache import BuildError, cache_dir, cache_lock, run_installer
from loaderbench.logs import ROUTINE
from loaderbench.records import CellError
from loaderbench.signatures import sign
from loaderbench.system.gpus import needs_cuda_12

logger = logging.getLogger(__name__)

LOCKS = PROJECT / "envs"
CUDA_12 = LOCKS / "cuda12"
# Measured with du. Environments hard-link their packages, so torch is stored once.
SHARED_GB, PER_ENVIRONMENT_GB = 6.5, 0.3
# The working folder may lie in a checkout. These are the names that a run adds, by their folder.
WRITTEN_BY_A_RUN = {".": {"results"}, "data": {"raw", "samples", "copies", "uploads", ".readings.json"}}
INSTALL_COMPILER = "Install one (`apt install g++`, `module load gcc`) or name it in CXX"


@dataclass(frozen=True)
class Environment:
    lock: str
    key: str  # changes with the installed code
    pins: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    own_python: str | None = None
    may_use_gpu: bool = False

    @classmethod
    def from_lock(cls, lock: str, pins: tuple[str, ...] = (), requirements: tuple[str, ...] = ()) -> Self:
        return cls(lock, _key(lock_digest(lock), pins, requirements), pins, requirements)

    def key_with_lock(self, other_digest: str) -> str:
        """Return the key that it would have if its lock had another content."""
        if self.own_python or other_digest == lock_digest(self.lock):
            return self.key
        return _key(other_digest, self.pins, self.requirements)

    @property
    def is_for_cuda_12(self) -> bool:
        """Tell whether this machine needs that build, unless the user has chosen a torch.

        The key stays the same, so that a login node finds what a node with a GPU measured.
        """
        has_own_torch = self.own_python or "torch" in map(package_in, self.pins)
        return self.may_use_gpu and not has_own_torch and needs_cuda_12()

    @property
    def overrides(self) -> list[str]:
        """List the requirements that take the place of the lock's."""
        for_driver = requirements_in(CUDA_12 / "pins.txt") if self.is_for_cuda_12 else []
        return [*for_driver, *self.pins]

    @property
    def inputs(self) -> Path:
        """Return the file that names the library's own packages."""
        for_driver = CUDA_12 / f"{self.lock}.in"
        return for_driver if self.is_for_cuda_12 and for_driver.exists() else LOCKS / f"{self.lock}.in"

    @property
    def variables(self) -> dict[str, str]:
        """Return those that hide the GPUs, if none is to be used. A library may take one that it sees."""
        return {} if self.may_use_gpu else {"CUDA_VISIBLE_DEVICES": ""}

    @property
    def folder(self) -> Path:
        build = digest(self.key, self.overrides) if self.is_for_cuda_12 else self.key
        return cache_dir() / "envs" / f"{self.lock}-{build}"

    @property
    def python(self) -> Path:
        return Path(self.own_python) if self.own_python else self.folder / "bin" / "python"

    def is_ready(self) -> bool:
        return self.own_python is not None or ((self.folder / "ready").exists() and self.python.exists())

    def lacks_compiler(self) -> bool:
        is_compiled = (LOCKS / f"{self.lock}.toml").exists()
        return is_compiled and not self.is_ready() and not shutil.which(compiler().split()[0])

    def ensure(self) -> Path:
        """Return the interpreter, after building the environment if it is missing."""
        if not self.is_ready():
            # One lock for all: two uv processes on a cold cache would each keep a copy of torch.
            with cache_lock(cache_dir() / "envs" / "lock"):
                if not self.is_ready():
                    logger.info(f"Building the {self.lock} environment in {self.folder}", extra=ROUTINE)
                    try:
                        self._build()
                    except BuildError as error:
                        reason = f"the {self.lock} environment could not be built: {error}"
                        raise CellError("unavailable", reason) from None
        return self.python

    def _build(self) -> None:
        if self.lacks_compiler():
            raise BuildError(f"it needs a C++ compiler, and {compiler()} is not on PATH. {INSTALL_COMPILER}.")
        remove(self.folder)
        _uv("venv", "--python", _python_3_11(), self.folder)
        sign(self.folder)
        lock = self._lock_with_pins() if self.overrides else LOCKS / f"{self.lock}.txt"
        logger.debug(f"Installing the packages of {lock}")
        self._pip("sync", "--require-hashes", lock)
        if (recipe := LOCKS / f"{self.lock}.toml").exists():
            logger.debug(f"Compiling the package of {recipe} with {compiler()}")
            self._compile(**tomllib.loads(recipe.read_text()))
        if self.requirements:
            self._pip("install", "--", *map(_as_requirement, self.requirements))
        logger.debug("Compiling bytecode")
        add_bytecode(self.folder)
        os.sync()
        (self.folder / "ready").touch()
        logger.debug(f"The {self.lock} environment is ready")

    def _pip(self, verb: str, *arguments: str | Path, variables: dict[str, str] | None = None) -> None:
        _uv("pip", verb, "--python", self.python, *arguments, variables=variables)

    def _lock_with_pins(self) -> Path:
        lock, overrides = self.folder / "lock.txt", self.folder / "pins.txt"
        shutil.copyfile(LOCKS / f"{self.lock}.txt", lock)  # uv keeps the versions that it finds there
        overrides.write_text("\n".join(self.overrides))
        inputs = (self.inputs, "--override", overrides.as_uri())
        _uv("pip", "compile", "--python", self.python, "--generate-hashes", *inputs, "--output-file", lock)
        return lock

    def _compile(self, requirement: str, native: list[str], headers: list[str], link: list[str]) -> None:
        prefix = self.folder / "native"
        conda_forge.install(native, prefix, with_dependencies=False)
        (self.folder / "compiled.txt").write_text(requirement)
        # Build scripts split flags at spaces, so a stand-in for pkg-config names no folder, nor do Python's.
        shim = prefix / "shim" / "pkg-config"
        shim.parent.mkdir()
        shim.write_text(f"#!/bin/sh\necho {' '.join(f'-l{library}' for library in link)}\n")
        shim.chmod(0o755)
        variables = {
            "PATH": f"{shim.parent}{os.pathsep}{os.environ['PATH']}",
            "CPATH": os.pathsep.join(str(prefix / folder) for folder in headers),
            "LDFLAGS": shlex.join([f"-L{prefix / 'lib'}", f"-Wl,-rpath,{prefix / 'lib'}", "-Wl,--as-needed"]),
            **dict.fromkeys(("CC", "CXX"), compiler()),
            **dict.fromkeys(("LDSHARED", "LDCXXSHARED"), f"{compiler()} -shared"),
            **dict.fromkeys(("CFLAGS", "CXXFLAGS"), "-O3 -DNDEBUG -fwrapv"),
        }
        # A cached wheel could be linked against another prefix.
        flags = ("--no-cache", "--no-deps", "--no-build-isolation")
        self._pip("install", *flags, "--requirements", self.folder / "compiled.txt", variables=variables)


def lock_digest(lock: str) -> str:
    return content_digest(path for path in (LOCKS / f"{lock}.txt", LOCKS / f"{lock}.toml") if path.exists())


def _key(digest_of_lock: str, pins: tuple[str, ...], requirements: tuple[str, ...]) -> str:
    return digest(digest_of_lock, pins, [_requirement_identity(line) for line in requirements])


def compiler() -> str:
    return os.environ.get("CXX", "").strip() or "g++"


def _uv(*arguments: str | Path, variables: dict[str, str] | None = None) -> None:
    run_installer(sys.executable, "-m", "uv", "--quiet", *arguments, variables=variables)


def _python_3_11() -> Path:
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    if sys.version_info[:2] == (3, 11) and has_headers:
        return Path(sys.executable).resolve()
    return conda_forge.program("python")


def bytes_to_build(environments: Collection[Environment]) -> float:
    missing = [environment for environment in set(environments) if not environment.is_ready()]
    cuda = 12 if any(environment.is_for_cuda_12 for environment in missing) else 13
    has_torch = any((cache_dir() / "envs").glob(f"*/lib/*/site-packages/nvidia_cudnn_cu{cuda}-*"))
    return 1e9 * (PER_ENVIRONMENT_GB * len(missing) + (0 if has_torch else SHARED_GB)) if missing else 0


def requirements_in(path: Path) -> list[str]:
    """List a file's requirements, without its comments and options."""
    return [line for line in path.read_text().splitlines() if line[:1].isalpha()]


def package_in(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def is_local(requirement: str) -> bool:
    return "://" not in requirement and ("/" in requirement or requirement.startswith("."))


def _as_requirement(requirement: str) -> str:
    return str(user_path(requirement).absolute()) if is_local(requirement) else requirement


def _requirement_identity(requirement: str) -> str:
    """Return the requirement, or for a checkout a hash of its files less what a build or a run leaves."""
    if not is_local(requirement):
        return requirement
    path = user_path(requirement)
    files = [path] if path.is_file() else []
    for parent, folders, names in os.walk(path):
        written = WRITTEN_BY_A_RUN.get(os.path.relpath(Path(parent).resolve()), set())
        kept, names = set(folders) - {"build", "dist", "__pycache__"} - written, list(set(names) - written)
        folders[:] = sorted(name for name in kept if name[0] != "." and not name.endswith(".egg-info"))
        files += filter(Path.is_file, (Path(parent, name) for name in sorted(names)))
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])
