"""Tell apart data sets whose files are equal in their names, sizes and times, and differ in their content.

Hashing all files for each plan would take too long, so such twins get the same key at first. What differs is
their `witness`, a cheap sign of which files they are. A note for each key holds a hash of its content, and
the witnesses that are known to have it. Files with a new witness are read once. They keep the key if they are
a copy of the same data, and get their own otherwise.
"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from loaderbench.config.datasets import Dataset
from loaderbench.datasets import ingest
from loaderbench.datasets.sources import Source
from loaderbench.datasets.workload import data_part
from loaderbench.files import write_json
from loaderbench.logs import PROGRESS
from loaderbench.notes import read_note
from loaderbench.plan import layout

logger = logging.getLogger(__name__)

NOTES = Path("results", ".samples")  # beside the records, which outlive data/
TWIN = "t"  # comes before the suffix of a twin's key


class ContentNote(TypedDict):
    content: str
    witnesses: list[str]


def note_content(key: str, witness: str, content: str) -> None:
    """Remember that the files with this witness give the samples of this key."""
    path = NOTES / f"{key}.json"
    earlier = read_note(path, ContentNote)
    witnesses = {witness, *(earlier["witnesses"] if earlier else ())}
    write_json(path, ContentNote(content=content, witnesses=sorted(witnesses)))


class Twins:
    def __init__(self, *, may_write: bool) -> None:
        self._may_write = may_write
        self._planned: dict[str, str] = {}  # the witness of each key in this plan, which may have no note yet

    def told_apart(self, name: str, settings: Dataset, source: Source) -> Source:
        """Give a data set a key of its own if its usual one stands for other content."""
        if not source.witness:
            return source
        paths = [NOTES / f"{source.key}.json", *sorted(NOTES.glob(f"{source.key}{TWIN}*.json"))]
        found = {path.stem: read_note(path, ContentNote) for path in paths}
        notes = {key: note for key, note in found.items() if note}
        key = next((key for key, note in notes.items() if source.witness in note["witnesses"]), None)
        return replace(source, key=key or self._key_of_unknown_files(name, settings, source, notes))

    def _key_of_unknown_files(
        self, name: str, settings: Dataset, source: Source, notes: dict[str, ContentNote]
    ) -> str:
        folder = layout.marker(layout.SAMPLES, source.key).parent
        data = data_part(settings.task)
        has_samples_alone = source.key not in notes and ingest.are_samples_whole(folder)
        if has_samples_alone or notes:
            logger.info(f"Checking once that {name} is the data that was ingested.", extra=PROGRESS)
        if has_samples_alone and (content := data.content_if_alike(settings, source, folder)):
            return self._noted(source.key, source, content)
        is_taken = has_samples_alone or source.key in notes
        if not is_taken and self._planned.setdefault(source.key, source.witness) == source.witness:
            key = source.key
        else:
            key = f"{source.key}{TWIN}{source.witness}"
        if not notes:
            return key
        content = data.content_of(settings, source)
        same = (known for known, note in notes.items() if note["content"] == content)
        return self._noted(next(same, key), source, content)

    def _noted(self, key: str, source: Source, content: str) -> str:
        if self._may_write:
            note_content(key, source.witness, content)
        return key
