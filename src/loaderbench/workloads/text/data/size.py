"""Estimate how large a corpus is, or will be once it is ingested."""

import math
from pathlib import Path

from loaderbench.config.text import CorpusSettings, GeneratedTextSettings
from loaderbench.datasets.readers.text import TextFiles
from loaderbench.datasets.sources import Source
from loaderbench.datasets.workload import Size
from loaderbench.libraries.text import Corpus
from loaderbench.workloads.text.data import generated
from loaderbench.workloads.text.data.parts import parts_of

TEXT_BYTES_A_TOKEN = 3
STORED_BYTES_A_TOKEN = {"blocks": 4, "online": 8}
BYTES_A_PIXEL = 3  # by which the check of the shared memory counts a sample


def stored_size(settings: CorpusSettings, folder: Path) -> Size:
    return _size(settings, sum(source.tokens for source in Corpus.read(folder).sources))


def expected_size(settings: CorpusSettings, source: Source) -> Size:
    text_bytes = 0
    for part in parts_of(settings):
        if isinstance(settings, GeneratedTextSettings):
            text_bytes += settings.documents * generated.MEAN_WORDS[0] * TEXT_BYTES_A_TOKEN
        elif part.layout and isinstance(part.layout.reader, TextFiles):
            text_bytes += part.layout.reader.bytes_of(part.files[: settings.limit])
    return _size(settings, min(text_bytes / TEXT_BYTES_A_TOKEN, settings.limit_tokens or math.inf))


def _size(settings: CorpusSettings, tokens: float) -> Size:
    rows, row_bytes = int(tokens / settings.length), 8 * settings.length
    return Size(
        rows, tokens * STORED_BYTES_A_TOKEN[settings.packing], row_bytes // BYTES_A_PIXEL, stays_uint8=True
    )
