"""Notices source that was edited without a new version. Run this module to accept the source as it is."""

import argparse
import ast
import importlib
import inspect
import json
import sys
from functools import cache
from pathlib import Path

from loaderbench.config.cells import Cell
from loaderbench.config.schema import Config
from loaderbench.config.storage import LocalSettings, MinioSettings, S3Settings
from loaderbench.datasets.ingest import READING
from loaderbench.datasets.sources import SAMPLES_VERSION
from loaderbench.files import PACKAGE, digest, python_files, read_json
from loaderbench.libraries import built_in, built_in_modules
from loaderbench.plan.history.versions import METHOD, REVISION, WRITING, parts_in, version_of
from loaderbench.workload import WORKLOADS

ACCEPTED = Path(__file__).with_name("fingerprints.json")
INGEST = "ingest"
WORKLOAD_NAMES = sorted({workload.name for workload in WORKLOADS.values()})
SHARED_BASES = ("adapters.text",)  # the modules beside these have versions of their own
# Whole folders are named, so that a new file is covered at once.
SHARED_SOURCES = {
    METHOD: (
        *("api.py", "samples.py", "workload.py", "pipeline", "libraries/shared", "worker"),
        *("harness", "storage", "system", "jobs/rules/measure.py", "jobs/rules/ceiling.py"),
        *("workloads/images/compared.py", "workloads/video/stored.py", "workloads/text/rows.py"),
        *(f"workloads/{name}/{part}" for name in WORKLOAD_NAMES for part in ("timed", "checks")),
    ),
    WRITING: ("samples.py", "libraries/shared", "worker/write_format.py", "jobs/rules/prepare.py"),
    INGEST: (
        *("samples.py", "datasets", "pipeline/images.py", "pipeline/pixel_values.py"),
        *(f"workloads/{name}/data" for name in WORKLOAD_NAMES),
    ),
}
# These files of those folders change nothing that is timed, checked or written.
LEFT_OUT = (
    # They install what a lock names, and the lock is in the key.
    *(
        "harness/install/addons.py",
        "harness/install/cache.py",
        "harness/install/conda_forge.py",
        "harness/install/environments.py",
    ),
    # They move bytes as they are, before anything is timed.
    *("storage/bucket.py", "storage/remote_copy.py", "datasets/download.py"),
    # They describe, and clean up.
    *("harness/launch/redaction.py", "system/failures.py", "system/imports.py", "system/machine.py"),
    *("system/scratch.py", "datasets/inspection.py"),
    *(f"workloads/{name}/data/{part}.py" for name in WORKLOAD_NAMES for part in ("inspecting", "size")),
)


def sources_by_part() -> dict[str, list[Path]]:
    """Return the files of each part that has a version."""
    left_out = set(map(PACKAGE.joinpath, LEFT_OUT))
    sources = {
        part: [file for file in python_files(*map(PACKAGE.joinpath, names)) if file not in left_out]
        for part, names in SHARED_SOURCES.items()
    }
    for module in {base.__module__ for name in built_in_modules() for base in built_in(name).__mro__}:
        for part in parts_in([module]):
            file = Path(inspect.getfile(importlib.import_module(module)))
            is_package = file.name == "__init__.py" and part not in SHARED_BASES
            sources[part] = python_files(file.parent if is_package else file)
    return dict(sorted(sources.items()))


def current_fingerprints() -> dict[str, str]:
    """Return each part's version, and a hash of its source without comments, docstrings and layout."""
    hashes = {part: digest(*map(_syntax_digest, files)) for part, files in sources_by_part().items()}
    hashes[METHOD] = digest(hashes[METHOD], _defaults_left_out_of_keys())
    return {part: f"{_version(part)} {hashed}" for part, hashed in hashes.items()}


def _version(part: str) -> str:
    if part == INGEST:
        return f"{SAMPLES_VERSION}.{READING}"
    return f"{version_of(METHOD)}.{version_of(REVISION)}" if part == METHOD else str(version_of(part))


def _defaults_left_out_of_keys() -> list[object]:
    """Return the defaults of the settings that a key holds only where they differ from these."""
    fields = [(name, Config.model_fields[name]) for name in ("passes", "min_timed_s", "yardstick")]
    for model in (Cell, LocalSettings, MinioSettings, S3Settings):
        fields += model.model_fields.items()
    return [(name, repr(field.default)) for name, field in fields if not field.is_required()]


def edited_parts() -> list[str]:
    """Return the parts whose source has changed while their version has not."""
    accepted = read_json(ACCEPTED)
    edited = []
    for part, now in current_fingerprints().items():
        then = accepted.get(part, now)
        if then != now and then.split()[0] == now.split()[0]:  # the first word is the version
            edited.append(part)
    return edited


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
    constant = node.value if isinstance(node, ast.Expr) else None
    return isinstance(constant, ast.Constant) and isinstance(constant.value, str)


def main() -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}.fingerprints", description=__doc__)
    parser.add_argument(
        "--harmless", action="store_true", help="the edits change nothing that is timed, checked or written"
    )
    if not parser.parse_args().harmless and (edited := edited_parts()):
        sys.exit(
            f"The source of {', '.join(edited)} has changed. Raise each one's version in "
            f"plan/history/versions.toml (for {INGEST}, READING in datasets/ingest.py), "
            "or add --harmless if nothing that it times, checks or writes has changed."
        )
    ACCEPTED.write_text(json.dumps(current_fingerprints(), indent=2) + "\n")


if __name__ == "__main__":
    main()
