"""Note which of the user's files a job imports. After an edit, its cells are measured again."""

import contextlib
import json
import os
import tempfile
from importlib.machinery import ExtensionFileLoader, SourceFileLoader
from pathlib import Path
from typing import Any

from loaderbench.files import file_digest

JOURNAL = "imported-files"
INSTALLED = ("/site-packages/", "/dist-packages/")


def track_imports(scratch: Path) -> None:
    """Note each imported file that is not an installed one, here and in forked processes.

    It is noted before it runs, so the host learns of it even if the process then crashes or hangs.
    """
    # Our package and the plugin itself are linked into the scratch folder.
    foreign = (f"{Path(os.__file__).parent}/", f"{scratch}/", f"{tempfile.gettempdir()}/")

    def note_calls(loader: type, method: str) -> None:
        load = getattr(loader, method)

        def noting_load(self: Any, *arguments: Any) -> Any:
            if not (self.path.startswith(foreign) or any(part in self.path for part in INSTALLED)):
                with contextlib.suppress(OSError), (scratch / JOURNAL).open("a") as journal:
                    file = Path(self.path).resolve()
                    journal.write(json.dumps([str(file), file_digest(file)]) + "\n")
            return load(self, *arguments)

        setattr(loader, method, noting_load)

    note_calls(SourceFileLoader, "get_code")
    note_calls(ExtensionFileLoader, "create_module")


def imported_files(scratch: Path) -> dict[str, str]:
    """Return the SHA-256 that each noted file had when it was first imported, by its absolute path."""
    journal = scratch / JOURNAL
    lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
    return {file: sha256 for file, sha256 in map(json.loads, reversed(lines)) if Path(file).exists()}
