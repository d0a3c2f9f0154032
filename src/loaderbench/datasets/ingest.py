"""Turn a data set's raw files into numbered samples, from which every library's format is written."""

import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path

from loaderbench.api import Task
from loaderbench.config.datasets import Dataset
from loaderbench.datasets.listing import as_text, nothing_readable_error
from loaderbench.datasets.pools import forked_pool
from loaderbench.datasets.sources import AS_JPEG, ListedSource, Source, locate
from loaderbench.datasets.workload import data_part
from loaderbench.errors import UserError, did_you_mean
from loaderbench.files import atomic_path, write_json
from loaderbench.notes import read_note
from loaderbench.samples import SUMMARY
from loaderbench.signatures import sign
from loaderbench.system.limits import usable_cores

logger = logging.getLogger(__name__)

# READING is the readers' version. Raise it when some files would give other samples. Older samples are then
# compared with their files once, and those that differ get a new key that ends with CORRECTED and READING.
READING, CORRECTED = 3, "c"


@dataclass
class SamplesSummary:
    task: Task
    count: int
    classes: list[str]
    images_by_class: list[int]
    converted: int  # files that are not plain RGB JPEGs
    skipped: list[tuple[str, str]] = field(default_factory=list)  # paths and reasons
    box_changes: dict[str, int] = field(default_factory=dict)  # by cause
    notes: list[str] = field(default_factory=list)
    reading: int = 1  # the value of READING when the samples were made
    content: str = ""  # a hash of the classes, and of the images and targets as the files hold them
    are_plain_jpegs: bool = True  # said of the samples
    has_avif: bool = False
    store_format: str | None = None
    white: float | None = None  # the scale of the images of over eight bits
    files: int = 0  # that the samples are taken from, if they are not one each

    @property
    def was_reencoded(self) -> bool:
        """Tell whether JPEGs were made of some files, as the first two readings did of all but plain ones."""
        return self.converted > 0 and (self.reading < 3 or self.store_format is not None)


def find_summary(folder: Path) -> SamplesSummary | None:
    """Return the summary of the samples in a folder, or None if it is missing or damaged."""
    summary = read_note(folder / SUMMARY, SamplesSummary)
    is_sound = summary and summary.count > 0 and len(summary.classes) == len(summary.images_by_class)
    return summary if is_sound else None


def read_summary(folder: Path) -> SamplesSummary:
    if not (summary := find_summary(folder)):
        raise UserError(f"{folder / SUMMARY} is damaged. Run the same command, which makes it again.")
    return summary


def are_samples_whole(folder: Path) -> bool:
    summary = find_summary(folder)
    return bool(summary and data_part(summary.task).is_whole(folder, summary))


def kept_labels(names: list[str], classes: list[str]) -> frozenset[int]:
    """Return the labels of the classes that a data set's `filter` names."""
    wanted = list(map(as_text, names))
    if wanted and not classes:
        raise UserError("filter: its samples have no labels, so there are no classes to keep. Leave it out.")
    for name in wanted:
        if name not in classes:
            raise UserError(f"filter: {did_you_mean('class', name, classes)}")
    return frozenset(label for label, name in enumerate(classes) if name in wanted)


def ingest(settings: Dataset, source: Source, folder: Path) -> SamplesSummary:
    """Write a data set's samples and their summary to a folder, which appears only once it is whole."""
    with atomic_path(folder) as unfinished:
        sign(unfinished)
        with forked_pool(usable_cores()) as pool:
            summary = data_part(settings.task).store(settings, source, unfinished, pool)
        if source.provenance == "real":
            _check_files_unchanged(settings, source)
        if not summary.count:
            raise nothing_readable_error(summary.skipped[-1], settings.workload.items)
        summary.skipped.sort()
        write_json(unfinished / SUMMARY, asdict(summary))
    logger.debug(f"Wrote {summary.count:,} samples to {folder}, in the order of seed {settings.seed}")
    return summary


def _check_files_unchanged(settings: Dataset, source: Source) -> None:
    listed = source.listed if isinstance(source, ListedSource) else None
    key_now = locate(settings, listed).key.removesuffix(AS_JPEG)
    if not source.key.startswith(key_now):  # the planner may have added an ending
        raise UserError("its files changed after the run was planned. Run again once they stay as they are.")
