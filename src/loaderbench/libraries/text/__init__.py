"""This is the adapter API for text. Each module beside it holds the adapter of one library."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

from ...api import Epochs, Library, S3Access

FACTS, TOKENIZER = "corpus.json", "tokenizer.json"
SHARDS, SHARD_TOKENS = 16, 32_000_000  # a source has so many shards, or a multiple if they would be larger


@dataclass(frozen=True)
class TextSource:
    name: str
    folder: str  # its place within the samples, and within every copy
    documents: int
    tokens: int  # with each document's end token
    rows: int  # that those fill


@dataclass(frozen=True)
class Corpus:
    """Describes tokenised text. The methods read it from `folder`, which only a writer may do."""

    folder: Path
    sources: tuple[TextSource, ...]
    length: int  # of a row, in tokens
    packing: Literal["blocks", "online"]
    dtype: Literal["uint16", "int32"]
    end_token: int

    @classmethod
    def read(cls, folder: Path) -> Self:
        facts = json.loads((folder / FACTS).read_bytes())
        sources = tuple(TextSource(**source) for source in facts.pop("sources"))
        return cls(folder, sources, **facts)

    @property
    def is_online(self) -> bool:
        return self.packing == "online"

    @property
    def tokenizer(self) -> Path:
        """Return the file for `tokenizers`. It adds no token, so each document still needs `end_token`."""
        return self.folder / TOKENIZER

    def tokens(self, source: TextSource) -> Any:
        """Map all of a source's tokens into memory, as one array."""
        import numpy as np

        return np.memmap(self.folder / source.folder / "tokens", self.dtype, "r")

    def blocks(self, source: TextSource) -> Any:
        """Return the tokens as rows, without the few that would not fill a last one."""
        return self.tokens(source)[: source.rows * self.length].reshape(-1, self.length)

    def lengths(self, source: TextSource) -> Any:
        """Return the number of tokens in each document."""
        import numpy as np

        return np.memmap(self.folder / source.folder / "lengths", "int64", "r")

    def texts(self, source: TextSource) -> Iterator[str]:
        """Yield the documents' text, which is kept only for `online` packing."""
        with (self.folder / source.folder / "texts").open("rb") as lines:
            yield from map(json.loads, lines)

    def count(self, source: TextSource) -> int:
        """Return how many rows of a source a loader reads, or for `online` packing how many documents."""
        return source.documents if self.is_online else source.rows

    def shards(self, source: TextSource) -> list[range]:
        """Divide those into enough even shards for several ranks and workers."""
        total = self.count(source)
        count = min(total, SHARDS * (1 + source.tokens // (SHARDS * SHARD_TOKENS)))
        return [range(*ends) for ends in pairwise(shard * total // count for shard in range(count + 1))]


@dataclass(frozen=True, kw_only=True)
class TextRequest:
    """Describes the loader that one rank asks a library to open."""

    location: str  # a folder or an s3:// URL, holding what `write` wrote
    s3: S3Access | None
    corpus: Corpus
    weights: tuple[float, ...]  # of the corpus's sources; they add up to 1
    batch_size: int  # in rows. Its product with `ranks` stays the same in a resume on other ranks
    workers: int
    rank: int
    ranks: int
    most_ranks: int  # on which this run will ever be resumed; a multiple of `ranks`
    seed: int  # the same on every rank
    cache_dir: Path  # empty at first, and the same on every rank
    states: tuple[Any, ...] = field(default=(), repr=False)  # what each rank saved, if this is a resume

    @property
    def state(self) -> Any:
        """Return what this rank saved, or on another number of ranks what the first one did."""
        if not self.states:
            return None
        return self.states[self.rank if len(self.states) == self.ranks else 0]

    @property
    def is_mixed(self) -> bool:
        return len(self.weights) > 1

    @property
    def locations(self) -> list[str]:
        return [f"{self.location}/{source.folder}" for source in self.corpus.sources]


class Remainder(NamedTuple):
    """States how many rows' worth of tokens an epoch may at most drop and repeat by design, and why."""

    dropped: int = 0
    repeated: int = 0
    reason: str = ""


class TextLibrary(Library):
    """Writes text in one library's format and opens its loader.

    A batch is a mapping with `input_ids`, of the shape (rows, length). If it has padding, its
    `attention_mask` is 0 there. An epoch that can be resumed has a `state_dict()`.
    """

    workloads = ("text",)
    effort: ClassVar[int] = 9  # of adopting it; `advise` takes the lowest that will do
    weights_count: ClassVar[Literal["tokens", "documents"]] = "tokens"  # under `online` packing
    # A key of these two is a guarantee, which a condition may follow, as in "resume_other_ranks online".
    lacks: ClassVar[Mapping[str, str]] = {}  # why the library has no API for it
    admits: ClassVar[Mapping[str, str]] = {}  # what its docs say on it, for where it fails
    refusals: ClassVar[tuple[str, ...]] = ()  # parts of the errors by which it says that it cannot

    @abstractmethod
    def write(self, corpus: Corpus, folder: Path) -> None:  # type: ignore[override]
        """Store each source in `folder / source.folder`, which exists and is empty."""

    @abstractmethod
    def open(self, request: TextRequest) -> Epochs:  # type: ignore[override]
        """Return a function from an epoch's number to its batches. A state is of the first one asked for."""

    def remainder(self, request: TextRequest) -> Remainder:
        return Remainder()
