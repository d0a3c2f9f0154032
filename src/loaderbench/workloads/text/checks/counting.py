"""Find delivered tokens in the corpus, and count those that are missing, repeated or not of it.

A block is known by its fingerprint. Packing erases that, so there a token is known by itself and the few
before it in its document. Such keys need not be unique: the corpus has each so many times, and a sound
loader cannot deliver it more often. So repetitive text can hide a fault, but never feign one.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from loaderbench.libraries.text import Corpus, TextSource
from loaderbench.workloads.text.rows import ROW_TYPE, fingerprint

CONTEXT = 8  # tokens, the last of which is the one that they identify
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
CUT = -1  # stands between rows, where a token's context is not known
TOKENS_AT_ONCE = 1 << 21
UNKNOWN, FOREIGN = -1, -2  # in place of a key's number
SHARED = -1  # in place of a source


class Found(NamedTuple):
    """Holds an entry for each delivered block, or for each delivered token."""

    keys: Any  # its key's number in the index
    starts_row: Any
    ends_document: Any


class Difference(NamedTuple):
    """Counts tokens. For packed rows, each is a lower bound."""

    missing: int
    repeated: int
    foreign: int


class Index:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.weight = 1 if corpus.is_online else corpus.length  # the tokens that a key stands for
        by_source = [np.concatenate(list(self._keys_of(source))) for source in corpus.sources]
        ends = np.cumsum([len(keys) for keys in by_source])
        keys = np.concatenate(by_source)
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.r_[True, np.diff(keys[order]) != 0])
        self._keys, self.counts = keys[order[starts]], np.diff(np.r_[starts, len(keys)])
        self.places = order[starts]  # where each first stands in the corpus
        first, last = (np.searchsorted(ends, order[at], "right") for at in (starts, starts + self.counts - 1))
        self.sources = np.where(first == last, first, SHARED).astype(np.int16)
        self.tokens = len(keys) * self.weight

    def _keys_of(self, source: TextSource) -> Iterator[Any]:
        if not self.corpus.is_online:
            yield np.frombuffer(b"".join(map(fingerprint, self.corpus.blocks(source))), np.uint64)
            return
        tokens, end = self.corpus.tokens(source), self.corpus.end_token
        for start in range(0, len(tokens), TOKENS_AT_ONCE):
            before = tokens[start - CONTEXT : start] if start else [end]
            stream = np.r_[before, tokens[start : start + TOKENS_AT_ONCE]].astype(ROW_TYPE)
            yield _contexts(stream, end)[0][len(before) :]

    def find(self, rows: Sequence[bytes]) -> Found:
        if not self.corpus.is_online:
            keys = self._numbers(np.frombuffer(b"".join(rows), np.uint64))
            return Found(keys, np.ones(len(rows), bool), np.ones(len(rows), bool))
        at_once = max(1, TOKENS_AT_ONCE // self.corpus.length)
        parts = [
            self._find_packed(rows[start : start + at_once]) for start in range(0, len(rows) + 1, at_once)
        ]
        return Found(*map(np.concatenate, zip(*parts, strict=True)))

    def _find_packed(self, rows: Sequence[bytes]) -> Found:
        cut = ROW_TYPE(CUT).tobytes()
        stream = np.frombuffer(cut + cut.join(rows), ROW_TYPE)
        hashes, is_known, is_whole = _contexts(stream, self.corpus.end_token)
        keys = self._numbers(hashes)
        # A packer may put the rest of a document after another's end, where it looks like a beginning.
        keys[~is_known | ((keys == FOREIGN) & ~is_whole)] = UNKNOWN
        is_token = stream != CUT
        return Found(
            keys[is_token], np.roll(~is_token, 1)[is_token], stream[is_token] == self.corpus.end_token
        )

    def _numbers(self, hashes: Any) -> Any:
        order = np.argsort(hashes)  # a search in order is several times as fast
        numbers = np.empty(len(hashes), np.int32)
        numbers[order] = np.searchsorted(self._keys, hashes[order]).clip(max=len(self._keys) - 1)
        return np.where(self._keys[numbers] == hashes, numbers, FOREIGN)

    def difference(self, found: Found, reference: Found | None = None) -> Difference:
        """Set an epoch against the corpus or, for a mixture, against another run of that epoch."""
        allowed, wanted = self.counts, self.tokens
        if reference:
            counts = self._counts(reference)
            allowed = np.maximum(counts, self.counts) if self.corpus.is_online else counts
            wanted = len(reference.keys) * self.weight
        foreign = int((found.keys == FOREIGN).sum()) * self.weight
        own = len(found.keys) * self.weight - foreign
        repeated = max(int((self._counts(found) - allowed).clip(min=0).sum()) * self.weight, own - wanted)
        return Difference(wanted - own + repeated, repeated, foreign)

    def _counts(self, found: Found) -> Any:
        return np.bincount(found.keys[found.keys >= 0], minlength=len(self.counts))

    def row_places(self, found: Found) -> Any:
        """Return where in the corpus each row comes from, for the rows that tell."""
        is_unique = (found.keys >= 0) & (self.counts[found.keys.clip(min=0)] == 1)
        _, firsts = np.unique(np.cumsum(found.starts_row)[is_unique], return_index=True)
        return self.places[found.keys[is_unique][firsts]]


def _contexts(stream: Any, end_token: int) -> tuple[Any, Any, Any]:
    """Hash each token's context. Also tell where that is known, and where no document's start shortens it."""
    hashes = stream.astype(np.uint64) + np.uint64(1)
    is_known, is_whole = stream != CUT, np.ones(len(stream), bool)
    padded = np.r_[np.full(CONTEXT, CUT, stream.dtype), stream]
    for back in range(1, CONTEXT):
        earlier = padded[CONTEXT - back : -back]
        is_whole &= earlier != end_token
        is_known &= ~is_whole | (earlier != CUT)
        hashes = hashes * MULTIPLIER + np.where(is_whole, earlier + 1, 0).astype(np.uint64)
    return hashes, is_known, is_whole
