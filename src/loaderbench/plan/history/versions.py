"""The version of the method, of each format and of each adapter, and what each puts into a key.

Version 1 named its results by hashes of its source files. `version1.json` keeps those hashes, and never
changes, so that the same results are still found. A later version adds its number to them.
"""

import importlib
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from loaderbench.files import digest, read_json
from loaderbench.libraries import adapter_in

METHOD, REVISION, WRITING = "method", "revision", "writing"
BUILT_IN = "loaderbench.libraries."
VERSIONS_FILE = Path(__file__).with_name("versions.toml")
VERSION_1 = read_json(Path(__file__).with_name("version1.json"))


@cache
def version_of(part: str) -> int:
    """Return the version of a part of versions.toml, such as `method` or `adapters.pytorch`."""
    table = tomllib.loads(VERSIONS_FILE.read_text("utf-8"))
    section, _, name = part.rpartition(".")
    return int((table[section] if section else table).get(name, 1))


def parts_in(lineage: Iterable[str]) -> list[str]:
    """Return the built-in adapters and formats that a class is, or inherits from."""
    parts = []
    for module in (entry for entry in lineage if entry.startswith(BUILT_IN)):
        if ".shared." not in module:
            parts.append(f"adapters.{module.removeprefix(BUILT_IN).replace('.', '_')}")
        if format_name := vars(adapter_in(importlib.import_module(module))).get("format"):
            parts.append(f"formats.{format_name}")
    return parts


def adapter_version(lineage: list[str]) -> int:
    """Return an adapter's version, which rises with that of each part that it is built on."""
    return _combined([WRITING, *parts_in(lineage)])


def format_version(writer_lineage: list[str]) -> int:
    return _combined(part for part in parts_in(writer_lineage) if part.startswith("formats."))


def shared_code(part: str, version: int) -> str:
    """Return what stands for a version of the method, or of the shared writing code, in a key."""
    return str(VERSION_1[part]) if version == 1 else f"{part} {version}"


def class_code(lineage: list[str], version: int) -> str:
    """Return what stands for a version of an adapter's class, or of its writer's, in a key."""
    hashes = [sha256 for entry in lineage for sha256 in VERSION_1["modules"].get(entry, [entry])]
    return digest(hashes) if version == 1 else digest(hashes, version)


def _combined(parts: Iterable[str]) -> int:
    return 1 + sum(version_of(part) - 1 for part in parts)
