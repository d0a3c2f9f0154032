"""Install programs and native libraries from conda-forge, without conda."""

import logging
import os
import sys
import tomllib
from pathlib import Path

from loaderbench.files import PROJECT, digest, remove
from loaderbench.harness.install.cache import BuildError, cache_dir, cache_lock, run_installer
from loaderbench.records import CellError
from loaderbench.signatures import sign

logger = logging.getLogger(__name__)


def specs_of(name: str) -> list[str]:
    return list(tomllib.loads((PROJECT / "envs" / "programs.toml").read_text())[name])


def program(name: str) -> Path:
    """Return the path of a program in envs/programs.toml, after installing it if it is missing."""
    specs = specs_of(name)
    prefix = cache_dir() / "programs" / f"{name}-{digest(specs)}"
    if not (prefix / "ready").exists():
        with cache_lock(prefix.with_suffix(".lock")):
            if not (prefix / "ready").exists():
                install(specs, prefix, with_dependencies=True)
                (prefix / "ready").touch()
    return prefix / "bin" / name


def minio_program() -> Path:
    try:
        return program("minio")
    except BuildError as error:
        raise CellError("unavailable", f"MinIO could not be installed: {error}") from None


def install(specs: list[str], prefix: Path, *, with_dependencies: bool) -> None:
    logger.debug(f"Installing {', '.join(specs)} from conda-forge into {prefix}")
    remove(prefix)
    sign(prefix)
    run_installer(sys.executable, "-m", __name__, prefix, "all" if with_dependencies else "named", *specs)


async def _solve_and_install(prefix: str, scope: str, *specs: str) -> None:
    import rattler

    cache = cache_dir() / "rattler"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    if scope == "named":
        names = {spec.split()[0] for spec in specs}
        records = [record for record in records if record.name.normalized in names]
    await rattler.install(records, target_prefix=prefix, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    import asyncio  # every job imports this module, and asyncio is slow to import

    try:
        asyncio.run(_solve_and_install(*sys.argv[1:]))
    except Exception as error:
        sys.exit(f"conda-forge: {error}")
    # py-rattler sometimes crashes while the interpreter shuts down, hence the separate process.
    os._exit(0)
