"""Notices source that was edited without a new version. Run this module to accept the source as it is."""

import argparse
import ast
import importlib
import inspect
import json
import sys
from functools import cache
from pathlib import Path

from loaderbench.files import PACKAGE, digest, python_files, read_json
from loaderbench.libraries import built_in, built_in_names
from loaderbench.plan.versions import METHOD, WRITING, parts_in, version_of

ACCEPTED = Path(__file__).with_name("fingerprints.json")
SHARED_SOURCES = {
    METHOD: (
        *("api.py", "samples.py", "libraries/shared", "worker", "system/proctree.py", "jobs/measure.py"),
        *("harness/checks", "harness/memory.py", "harness/processes.py", "harness/reading.py"),
        *("harness/traffic.py", "harness/trial.py", "storage/link.py", "storage/page_cache.py"),
        *("harness/disturbance.py", "harness/isolation.py", "harness/passes.py", "harness/servers.py"),
        *("harness/slicing.py", "harness/yardstick.py", "system/gate.py", "jobs/ceiling.py"),
    ),
    WRITING: ("samples.py", "libraries/shared", "worker/write_format.py"),
}


def sources_by_part() -> dict[str, list[Path]]:
    """Return the files of each part of versions.toml."""
    sources = {part: python_files(*map(PACKAGE.joinpath, names)) for part, names in SHARED_SOURCES.items()}
    for module in {base.__module__ for name in built_in_names() for base in built_in(name).__mro__}:
        for part in parts_in([module]):
            file = Path(inspect.getfile(importlib.import_module(module)))
            sources[part] = python_files(file.parent if file.name == "__init__.py" else file)
    return dict(sorted(sources.items()))


def current_fingerprints() -> dict[str, str]:
    """Return each part's version, and a hash of its source without comments, docstrings and layout."""
    return {
        part: f"{version_of(part)} {digest(*map(_syntax_digest, files))}"
        for part, files in sources_by_part().items()
    }


def edited_parts() -> list[str]:
    """Return the parts whose source has changed while their version has not."""
    accepted = read_json(ACCEPTED)
    return [
        part
        for part, now in current_fingerprints().items()
        if (then := accepted.get(part, now)) != now and then.split()[0] == now.split()[0]
    ]


@cache
def _syntax_digest(file: Path) -> str:
    return digest(_syntax(ast.parse(file.read_bytes())))


def _syntax(node: object) -> object:
    """Return a syntax tree as JSON values. `ast.dump` would differ between versions of Python."""
    if isinstance(node, list):
        return [_syntax(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.AST):
        fields = {name: _syntax(value) for name, value in ast.iter_fields(node) if value not in (None, [])}
        return [type(node).__name__, fields]
    return ascii(node)


def _is_docstring(node: object) -> bool:
    return (
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Constant)
        and isinstance(node.value.value, str)
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}.fingerprints", description=__doc__)
    parser.add_argument(
        "--harmless", action="store_true", help="the edits change nothing that is timed, checked or written"
    )
    if not parser.parse_args().harmless and (edited := edited_parts()):
        sys.exit(
            f"The source of {', '.join(edited)} has changed. Raise each one's version in plan/versions.toml, "
            "or add --harmless if nothing that it times, checks or writes has changed."
        )
    ACCEPTED.write_text(json.dumps(current_fingerprints(), indent=2) + "\n")


if __name__ == "__main__":
    main()
