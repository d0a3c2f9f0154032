"""Checks that a run can write all that it will, made before any job starts."""

import errno
import os
import tempfile
from pathlib import Path

from loaderbench.errors import error_context
from loaderbench.files import check_writable, files_in, folders_in
from loaderbench.harness.install.cache import cache_dir
from loaderbench.harness.install.environments import Environment
from loaderbench.plan import layout

DATA_FOLDERS = [
    layout.marker(kind, "any").parents[1] for kind in (layout.SAMPLES, layout.COPY, layout.UPLOAD)
]


def check_results(results: layout.Results) -> None:
    """Refuse a results folder that is read-only, full or a file, in whole or in part."""
    ours = [results.records, results.ceilings, results.figures, results.events.parent, results.stamps]
    check_writable(results.folder.parent, results.folder, *folders_in(*ours))
    # Records are never written again, so a user may protect them.
    for path in (*results.tables, results.report, results.config, *files_in(results.figures)):
        if path.exists() and not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), str(path))


def check_others(makes_data: bool, environments: list[Environment]) -> None:
    """Refuse the same of the temporary folder, and of data/ and the cache if the run adds to them."""
    with error_context("TMPDIR"):
        check_writable(Path(tempfile.gettempdir()))
    if makes_data:
        check_writable(*DATA_FOLDERS)
    if not all(environment.is_ready() for environment in environments):
        with error_context("the cache, which LOADERBENCH_CACHE can move"):
            check_writable(cache_dir())
