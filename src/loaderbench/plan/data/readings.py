"""Remember what takes long to learn: an archive's kind, and whether an earlier release misread the data."""

import logging
from collections.abc import Callable, Container
from dataclasses import replace
from pathlib import Path

from loaderbench.config.datasets import AutoSettings, Dataset
from loaderbench.datasets import ingest, inspection
from loaderbench.datasets.finding import READERS, single_file
from loaderbench.datasets.sources import AS_JPEG, Source
from loaderbench.files import digest, write_json
from loaderbench.hints import either
from loaderbench.logs import PROGRESS, printable
from loaderbench.notes import read_note
from loaderbench.plan import layout
from loaderbench.plan.stored.upgrade import has_records_without_store_format
from loaderbench.workloads.images.data.rereading import are_plain_jpegs, content_if_alike, is_listed_alike

logger = logging.getLogger(__name__)

NOTES = Path("data", ".readings.json")


class Readings:
    def __init__(self, *, may_write: bool) -> None:
        self._may_write = may_write

    def with_kind(self, settings: Dataset) -> Dataset:
        """Return the settings of the kind that the files are found to be, if the config names none."""
        if not isinstance(settings, AutoSettings):
            return settings
        given = settings.model_dump(exclude_unset=True)

        def kind() -> str:
            found = inspection.find(given)
            for note in found.layout.notes:  # the ingest, which is told the kind, has no such doubts
                logger.info(printable(f"Note on {settings.path}: {note}"), extra=PROGRESS)
            return found.settings.kind

        tree, name = single_file(settings)
        if not name:
            return inspection.with_kind(given, kind())
        question = digest(given, tree.stamp(name), tree.witness())
        return inspection.with_kind(given, self._remembered(question, kind, READERS))

    def corrected(self, name: str, settings: Dataset, source: Source) -> Source:
        """Give a data set a new key if an earlier release's samples of it are not what its files give."""
        if source.provenance != "real" or not settings.had_other_readers:
            return source
        notes = self._notes()
        key = _earlier_key(source.key.removesuffix(AS_JPEG), notes)
        summary = ingest.find_summary(_folder_of(key))
        was_reencoded = bool(summary and summary.was_reencoded)
        if settings.store_format:
            may_compare = was_reencoded and not source.needs_download
            return self._with_earlier_jpegs(name, settings, source, key, may_compare=may_compare)
        corrected = f"{key}{ingest.CORRECTED}{ingest.READING}"
        was_compared = f"{key} by 2" in notes

        def answer() -> str:
            if _folder_of(corrected).exists():
                return corrected
            cause = _fault_of(name, settings, replace(source, key=key), was_compared=was_compared)
            if not cause:
                return key
            logger.info(f"An earlier release {cause} {name}, so it is ingested anew.", extra=PROGRESS)
            if was_reencoded:
                hint = either(
                    "To go on with those JPEGs and their results, set `store_format: jpeg`.",
                    "The advice measures such JPEGs apart, as an offer.",
                )
                logger.info(hint, extra=PROGRESS)
            return corrected

        possible = (corrected,) if was_reencoded else (key, corrected)
        return replace(source, key=self._remembered(f"{key} by {ingest.READING}", answer, possible))

    def _with_earlier_jpegs(
        self, name: str, settings: Dataset, source: Source, earlier_key: str, *, may_compare: bool
    ) -> Source:
        """Keep the JPEGs that an earlier release made unasked, and their results, if today's are alike."""

        def answer() -> str:
            logger.info(f"Comparing the samples of {name} with its files, once.", extra=PROGRESS)
            folder = _folder_of(earlier_key)
            is_alike = ingest.are_samples_whole(folder) and content_if_alike(settings, source, folder)
            return earlier_key if is_alike else source.key

        question = f"{source.key} of {source.witness} by {ingest.READING}"
        if not may_compare and question not in self._notes():
            return source
        return replace(source, key=self._remembered(question, answer, (earlier_key, source.key)))

    def _notes(self) -> dict[str, str]:
        return read_note(NOTES, dict[str, str]) or {}  # they can all be learnt again

    def _remembered(self, question: str, answer: Callable[[], str], possible: Container[str]) -> str:
        """Return the noted answer to a question. If there is none that is possible, find and note it."""
        notes = self._notes()
        if notes.get(question, "") not in possible:
            notes[question] = answer()
            if self._may_write:
                write_json(NOTES, notes)
        return notes[question]


def _folder_of(key: str) -> Path:
    return layout.marker(layout.SAMPLES, key).parent


def _earlier_key(key: str, notes: dict[str, str]) -> str:
    """Return the key under which the earlier readings left these samples."""
    for reading in range(2, ingest.READING):
        corrected = f"{key}{ingest.CORRECTED}{reading}"
        key = corrected if corrected in notes.values() or _folder_of(corrected).exists() else key
    return key


def _fault_of(name: str, settings: Dataset, source: Source, *, was_compared: bool) -> str | None:
    """Say what an earlier release did wrong to the samples of this key, if anything."""
    folder, reencoded = _folder_of(source.key), "made JPEGs of the images of"
    summary = ingest.find_summary(folder)
    if not summary:
        if not _has_earlier_results(source.key):
            return None
        if source.needs_download:  # there is nothing to look at yet, and COCO has grey JPEGs
            return reencoded
        logger.info(f"Looking at the formats of the images of {name}, once.", extra=PROGRESS)
        return None if are_plain_jpegs(settings, source) else reencoded
    if summary.was_reencoded:
        return reencoded
    if summary.reading == ingest.READING or source.needs_download:
        return None
    if not ingest.are_samples_whole(folder):  # they will be ingested again
        return None
    logger.info(f"Comparing the samples of {name} with its files, once.", extra=PROGRESS)
    # Of plain JPEGs, the readings since the second differ only in what they list.
    if (summary.reading > 1 or was_compared) and is_listed_alike(settings, source, folder):
        return None
    return None if content_if_alike(settings, source, folder) else "misread"


def _has_earlier_results(key: str) -> bool:
    """Tell whether a copy, or a record from before `store_format`, has outlived the samples of this key."""
    has_copies = any(Path().glob(layout.COPY.format(key=f"{key}-*")))
    return has_copies or has_records_without_store_format(key)
