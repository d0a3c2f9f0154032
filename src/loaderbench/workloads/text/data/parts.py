"""Open the sources of a corpus, whether they are files or generated."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from loaderbench.config.text import CorpusSettings, GeneratedTextSettings, TextSettings
from loaderbench.datasets.finding import FoundLayout, find_layout
from loaderbench.datasets.listing import Skipped, as_text
from loaderbench.datasets.sources import reader_of
from loaderbench.datasets.trees import RangeFile
from loaderbench.errors import UserError
from loaderbench.workloads.text.data.documents import Piece, pieces_of
from loaderbench.workloads.text.data.generated import generated


@dataclass
class Part:
    settings: CorpusSettings
    number: int
    layout: FoundLayout | None
    skipped: list[Skipped] = field(default_factory=list)  # in the latest reading
    files_begun: int = 0
    _file: RangeFile | None = None

    @property
    def name(self) -> str:
        return (
            as_text(self.settings.path)
            if isinstance(self.settings, TextSettings)
            else f"source {self.number + 1}"
        )

    @property
    def files(self) -> list[str]:
        """Return its files in their own order, or in a seeded one if only a sample is taken."""
        names = [entry.source for entry in self.layout.listing.entries] if self.layout else []
        is_sampled = self.settings.limit or self.settings.limit_tokens
        return random.Random(self.settings.seed).sample(names, len(names)) if is_sampled else names

    def pieces(self, files: list[str] | None = None) -> Iterator[Piece]:
        """Yield the pieces of its documents, up to the `limit`."""
        documents = 0
        for piece in self._all_pieces(files):
            yield piece
            documents += piece.is_last
            if documents == self.settings.limit:
                return

    def _all_pieces(self, files: list[str] | None) -> Iterator[Piece]:
        settings = self.settings
        if isinstance(settings, GeneratedTextSettings):
            yield from generated(self.number, settings.documents, settings.seed)
            return
        assert self.layout and isinstance(settings, TextSettings)
        self.skipped, self.files_begun = list(self.layout.listing.skipped), 0
        for name in files or self.files:
            self.files_begun += 1
            yield from pieces_of(partial(self._open, name), name, settings, self.skipped)

    def _open(self, name: str) -> RangeFile:
        assert self.layout
        self._file = RangeFile(self.layout.reader.tree, name)
        return self._file

    @property
    def position(self) -> int:
        """Return how many bytes have been read of the latest file."""
        return self._file.tell() if self._file else 0


def parts_of(settings: CorpusSettings) -> list[Part]:
    if not isinstance(settings, TextSettings):
        return [Part(settings, number, None) for number in range(len(settings.given_weights))]
    return [
        Part(part, number, find_layout(part, reader_of(part).reading))
        for number, part in enumerate(settings.parts)
    ]


def all_skipped(parts: list[Part]) -> list[Skipped]:
    """Return what was skipped. In a mixture, each path begins with its source's."""
    prefix = "{}/" if len(parts) > 1 else ""
    return [
        Skipped(prefix.format(part.name) + path, reason) for part in parts for path, reason in part.skipped
    ]


def nothing_usable_error(part: Part) -> UserError:
    example = "".join(f" In {path}, {reason}." for path, reason in part.skipped[:1])
    return UserError(f"{part.name} has no text that can be read.{example}")
