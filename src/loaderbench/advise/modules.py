"""Copy the modules that a folder's scripts import into loader/, byte for byte."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from loaderbench.advise.editable import place_for
from loaderbench.errors import UserError
from loaderbench.files import PACKAGE, file_digest, remove, write_json
from loaderbench.notes import read_note

MANIFEST = "modules.json"
# Not a syntax tree, since the user may be in the middle of an edit.
IMPORT = re.compile(rb"^\s*(?:from|import) loader\.([\w.]+)", re.MULTILINE)
# The package's own would import the adapter API, which the DataLoader does without.
TOP = {"__init__.py": PACKAGE / "training" / "__init__.py"}


def check_is_ours(folder: Path) -> None:
    if folder.exists() and not (folder / MANIFEST).is_file():
        raise UserError(f"{folder} is not loaderbench's. Move it, or export to another folder with --to.")


def imports_of(script: Path) -> list[str]:
    return [name.decode() for name in IMPORT.findall(script.read_bytes())] if script.is_file() else []


def write_modules(folder: Path, imported: Iterable[str], unneeded: Collection[str]) -> list[Path]:
    """Replace the earlier modules, and return where those that the user had edited now lie."""
    sources = TOP | {str(file.relative_to(PACKAGE)): file for file in _closure(imported, unneeded)}
    earlier, kept = read_note(folder / MANIFEST, dict[str, str]) or {}, []
    for name in {*earlier, *sources}:
        path = folder / name
        if not path.is_file() or not path.resolve().is_relative_to(folder.resolve()):
            continue
        if file_digest(path) not in (earlier.get(name), name in sources and file_digest(sources[name])):
            kept.append(path.rename(place_for(path.with_suffix(".edited"))))
        remove(path)
    write_json(folder / MANIFEST, {name: file_digest(file) for name, file in sources.items()})
    for name, file in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(file.read_bytes())
    return sorted(kept)


def _closure(imported: Iterable[str], unneeded: Collection[str]) -> list[Path]:
    """Return the modules' files and all that those import, but what only a function imports of `unneeded`."""
    waiting = [file for name in imported for file in _files_of(PACKAGE, name)]
    left_out, found = {_files_of(PACKAGE, name)[-1] for name in unneeded}, set[Path]()
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += _imported_by(file, left_out)
    return sorted(file for file in found if _has_code(file))


def _has_code(file: Path) -> bool:
    """A folder is a package without an __init__.py too, so one that holds only a docstring is left out."""
    return len(ast.parse(file.read_bytes()).body) > 1


def _imported_by(file: Path, left_out: set[Path]) -> Iterator[Path]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            for alias in node.names:
                files = _files_of(file.parents[node.level - 1], f"{node.module or ''}.{alias.name}")
                yield from (one for one in files if not (node.col_offset and one in left_out))


def _files_of(package: Path, name: str) -> list[Path]:
    """Return the files that Python runs to import a dotted name, whose end may be a member of a module."""
    files: list[Path] = []
    for part in filter(None, name.split(".")):
        package = package / part
        files += filter(Path.is_file, [package / "__init__.py", package.with_suffix(".py")])
    return files
