"""Make samples and copies again that were damaged on disk, so that no library is blamed for them."""

import logging
import os
from pathlib import Path

from loaderbench.datasets.ingest import are_samples_whole
from loaderbench.files import locked
from loaderbench.jobs.rules import prepare
from loaderbench.jobs.run_lock import is_of_this_run
from loaderbench.logs import PROGRESS
from loaderbench.plan import layout
from loaderbench.plan.plan import Plan
from loaderbench.plan.stored.markers import Marker, read_marker
from loaderbench.records import CellError

logger = logging.getLogger(__name__)

LOCK = Path("results", ".mending.lock")  # jobs on several nodes may find the same damage


def whole_samples(plan: Plan, log: Path, dataset: str) -> Path:
    """Return the folder of a data set's samples, which are ingested again if they were damaged."""
    folder = plan.samples_folder(dataset)
    if not are_samples_whole(folder):
        with locked(LOCK):
            if not are_samples_whole(folder):
                logger.info(f"The samples in {folder} were damaged, and are made again.", extra=PROGRESS)
                prepare.ingest(plan, log, plan.sources[dataset].key)
    return folder


def convert(plan: Plan, log: Path, key: str) -> None:
    whole_samples(plan, log, plan.readers_of(key)[0].cell.dataset)
    prepare.convert(plan, log, key)


def whole_copy(plan: Plan, log: Path, key: str) -> Marker:
    """Return what a copy's conversion reported, after making it again if need be."""
    whole_samples(plan, log, plan.readers_of(key)[0].cell.dataset)
    if damage_of(key):
        with locked(LOCK):
            if damage := damage_of(key):
                logger.info(f"{layout.files_of(key)} is made again, since {damage}.", extra=PROGRESS)
                prepare.convert(plan, log, key)
    if not (outcome := prepare.read_outcome(layout.COPY, key)):
        raise CellError("failed", f"{layout.marker(layout.COPY, key)} was damaged as soon as it was written")
    return outcome


def damage_of(key: str) -> str | None:
    """Say why a copy has to be made again, if it has. Files that a library added do no harm."""
    if not (written := read_marker(layout.COPY, key)):
        return "its description is damaged"
    if written["status"] != "ok":
        return None if is_of_this_run(written) else "its conversion failed in an earlier run"
    walk = os.fwalk(layout.files_of(key)) if layout.files_of(key).is_dir() else ()
    sizes = [os.stat(name, dir_fd=folder).st_size for _, _, names, folder in walk for name in names]
    if len(sizes) < written["files"]:
        return f"it lost {written['files'] - len(sizes):,} of its {written['files']:,} files"
    if sum(sizes) < written["stored_bytes"]:
        return f"it lost {written['stored_bytes'] - sum(sizes):,} of its {written['stored_bytes']:,} bytes"
    return None
