"""Remember what takes long to learn about a data set: an archive's kind, and whether a release misread it."""

import logging
from collections.abc import Callable, Container
from dataclasses import replace
from pathlib import Path

from loaderbench.config.datasets import AutoSettings, Dataset
from loaderbench.datasets import ingest, inspection
from loaderbench.datasets.finding import READERS, single_file
from loaderbench.datasets.rereading import content_if_alike
from loaderbench.datasets.sources import Source
from loaderbench.files import digest, write_json
from loaderbench.logs import PROGRESS, printable
from loaderbench.notes import read_note
from loaderbench.plan import layout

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
        if source.provenance != "real" or settings.kind == "cifar10" or source.needs_download:
            return source
        folder = layout.marker(layout.SAMPLES, source.key).parent
        question = f"{source.key} by {ingest.READING}"
        if question not in self._notes() and not _are_of_an_earlier_reading(folder):
            return source

        corrected = f"{source.key}{ingest.CORRECTED}{ingest.READING}"

        def key() -> str:
            logger.info(f"Comparing the samples of {name} with its files, once.", extra=PROGRESS)
            if content_if_alike(settings, source, folder):
                return source.key
            logger.info(f"An earlier release misread {name}, so it is ingested anew.", extra=PROGRESS)
            return corrected

        return replace(source, key=self._remembered(question, key, (source.key, corrected)))

    def _notes(self) -> dict[str, str]:
        return read_note(NOTES, dict[str, str]) or {}  # they can all be learnt again

    def _remembered(self, question: str, answer: Callable[[], str], possible: Container[str]) -> str:
        if (notes := self._notes()).get(question, "") not in possible:
            notes[question] = answer()
            if self._may_write:
                write_json(NOTES, notes)
        return notes[question]


def _are_of_an_earlier_reading(folder: Path) -> bool:
    summary = ingest.find_summary(folder)  # without one they are missing, or a job will mend them
    return summary is not None and summary.reading < ingest.READING and ingest.are_samples_whole(folder)
