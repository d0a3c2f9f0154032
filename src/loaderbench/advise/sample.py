"""Draw the rounds' sample from the one listing of the user's data, so that no round lists it again."""

import logging
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from loaderbench.advise.question import DATASET, Question
from loaderbench.advise.workload import SampleSizing
from loaderbench.datasets.budget import Budget
from loaderbench.datasets.finding import KINDS_LISTED_TO_A_LIMIT, find_layout, reading_of
from loaderbench.datasets.ingest import are_samples_whole, ingest
from loaderbench.datasets.inspection import with_kind
from loaderbench.datasets.sources import ListedSource, Source, locate
from loaderbench.datasets.spool import Spool
from loaderbench.jobs.rules.prepare import log_findings
from loaderbench.jobs.run_lock import claiming_folder
from loaderbench.plan import layout
from loaderbench.plan.data.locating import with_final_key
from loaderbench.plan.data.readings import Readings
from loaderbench.plan.data.twins import Twins, note_content

logger = logging.getLogger(__name__)

NAME = "the sample"


class DataSample:
    """Gives the very keys and samples that an ordinary run of a round's config would."""

    def __init__(self, question: Question, sizing: SampleSizing) -> None:
        entry = question.shared["datasets"][DATASET]
        # These are entries of the config's `datasets`.
        self.datasets: dict[str, Any] = {name: entry | keys for name, keys in sizing.datasets().items()}
        self._settings = {name: with_kind(given, given["kind"]) for name, given in self.datasets.items()}
        self._sources: dict[str, Source] = {}
        self._listed = listed = question.found.layout
        if listed.listing.share < 1 or listed.reader.kind in KINDS_LISTED_TO_A_LIMIT:
            # Only the labels are read again. The tree keeps its files' names.
            settings, budget = self._settings[DATASET], Budget(image_bytes=math.inf, spool=Spool(Path()))
            self._listed = find_layout(settings, reading_of(settings, listed.reader.tree, budget))

    @property
    def identity(self) -> tuple[str, int]:
        """Return what changes with the sample's files, and with the number of all files."""
        return self.source(DATASET).key, len(self._listed.reader.files(self._listed.split))

    def source(self, dataset: str) -> Source:
        if dataset not in self._sources:
            settings = self._settings[dataset]
            source = ListedSource(**asdict(locate(settings, self._listed)), listed=self._listed)
            earlier = Readings(may_write=True), Twins(may_write=True)
            self._sources[dataset] = with_final_key(NAME, settings, source, *earlier)
        return self._sources[dataset]

    def ingest(self, dataset: str) -> None:
        """Store the samples, unless they are there."""
        source = self.source(dataset)
        folder = layout.marker(layout.SAMPLES, source.key).parent
        if are_samples_whole(folder):
            return
        settings = self._settings[dataset]
        with claiming_folder():
            summary = ingest(settings, source, folder)
        if source.witness:
            note_content(source.key, source.witness, summary.content)
        if dataset == DATASET:
            logger.info(f"Read {NAME}: {summary.files or summary.count:,} {settings.workload.items}")
            log_findings(NAME, summary)
