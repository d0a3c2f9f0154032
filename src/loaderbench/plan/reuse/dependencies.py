"""What a result depends on that its name cannot cover, since only running it shows which files it imports."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from loaderbench.files import file_digest, user_path
from loaderbench.harness.install.addons import is_addon_file
from loaderbench.plan.stored.upgrade import StoredDependencies
from loaderbench.records import Dependencies


def portable_path(path: str) -> str:
    """Return a path from the working folder where there is one, so that the folder can be moved."""
    absolute = user_path(path).absolute()
    return str(absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else absolute)


def dependencies_of(
    imported: Mapping[str, str],
    origins: Iterable[str],
    thread_limits: dict[str, str],
    variables: dict[str, str],
) -> Dependencies:
    """Describe a result's dependencies. The origins' own content is left out, since its name covers that."""
    covered = {Path(origin).resolve() for origin in origins}
    files = {
        portable_path(file): sha256
        for file, sha256 in _users_files(imported).items()
        if Path(file).resolve() not in covered
    }
    return Dependencies(
        files=dict(sorted(files.items())),
        origins=list(origins),
        thread_limits=thread_limits,
        variables=variables,
    )


def _users_files(imported: Mapping[str, str]) -> dict[str, str]:
    """Leave out the add-ons' files. Their locks stand for them, and cleaning the cache removes them."""
    return {file: sha256 for file, sha256 in imported.items() if not is_addon_file(file)}


def file_digests(files: Iterable[str]) -> dict[str, str | None]:
    """Return each file's SHA-256 as it is now, or None if it is gone."""
    return {file: file_digest(Path(file)) if Path(file).is_file() else None for file in files}


class Changes:
    """Compares results' dependencies with the present."""

    def __init__(self, thread_limits: dict[str, str], variables: dict[str, str]) -> None:
        self._thread_limits, self._variables = thread_limits, variables
        self.stored = StoredDependencies()
        self._digests: dict[str, str | None] = {}

    def in_code(self, then: Dependencies, origins: list[str]) -> list[str]:
        """Return the user's files that have changed or gone, or whose place others have taken."""
        files = _users_files(then["files"])
        self._digests |= file_digests(files.keys() - self._digests.keys())
        changed = [file for file, sha256 in files.items() if self._digests[file] != sha256]
        return changed + [origin for origin in origins if files and origin not in then["origins"]]

    def in_variables(self, then: Dependencies) -> list[str]:
        """Return the environment variables that were set, unset or changed since."""
        noted = then["thread_limits"] | then["variables"]
        return sorted({name for name, _ in noted.items() ^ (self._thread_limits | self._variables).items()})
