"""Tokenise a corpus as a stream, into a file of tokens for each source."""

import hashlib
import json
import math
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from loaderbench.config.text import CorpusSettings
from loaderbench.datasets.ingest import READING, SamplesSummary, read_summary
from loaderbench.datasets.pools import mapped_ahead
from loaderbench.datasets.sources import Source
from loaderbench.errors import UserError
from loaderbench.files import write_json
from loaderbench.hints import setting
from loaderbench.libraries.text import FACTS, TOKENIZER, Corpus, TextSource
from loaderbench.system.limits import usable_cores
from loaderbench.workloads.text.data import tokenizing
from loaderbench.workloads.text.data.documents import LONGEST_PIECE, Piece
from loaderbench.workloads.text.data.parts import Part, all_skipped, nothing_usable_error, parts_of

BATCH_CHARACTERS, TRAINING_CHARACTERS = 1 << 17, 2_000_000


def store(settings: CorpusSettings, source: Source, folder: Path, pool: Executor) -> SamplesSummary:
    parts = parts_of(settings)
    texts = [] if settings.tokenizer else _training_texts(parts)
    end_token, highest = pool.submit(tokenizing.save_tokenizer, settings, texts, folder / TOKENIZER).result()
    corpus = Corpus(
        folder, (), settings.length, settings.packing, "uint16" if highest < 1 << 16 else "int32", end_token
    )
    notes = [note for part in parts if part.layout for note in part.layout.listing.notes]
    for part, weight in zip(parts, settings.mix.weights, strict=True):
        stored = _store_part(part, corpus, weight * (settings.limit_tokens or math.inf), pool, notes)
        corpus = replace(corpus, sources=(*corpus.sources, stored))
    write_json(folder / FACTS, {key: value for key, value in asdict(corpus).items() if key != "folder"})
    if source.provenance == "real" and not settings.tokenizer:
        notes.append(
            f"The tokenizer is a stand-in, trained on this text. {setting('tokenizer')} names a real one."
        )
    return SamplesSummary(
        task=settings.task,
        count=sum(stored.rows for stored in corpus.sources),
        classes=[],
        images_by_class=[],
        converted=0,
        skipped=list(all_skipped(parts)),
        notes=list(dict.fromkeys(notes)),
        reading=READING,
        content=_content(parts) if source.witness else "",
        files=sum(stored.documents for stored in corpus.sources),
    )


def _training_texts(parts: list[Part]) -> list[str]:
    share = TRAINING_CHARACTERS // len(parts)
    return [piece.text for part in parts for piece in next(_batches(part.pieces(), share), [])]


def _batches(pieces: Iterable[Piece], characters: int) -> Iterator[list[Piece]]:
    batch, size = [], 0
    for piece in pieces:
        batch.append(piece)
        if (size := size + len(piece.text)) >= characters:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _tokenised(part: Part, corpus: Corpus, pool: Executor) -> Generator[tuple[Piece, Any], None, None]:
    def encoded(batch: list[Piece]) -> list[Any]:
        return pool.submit(tokenizing.encode, corpus.tokenizer, [piece.text for piece in batch]).result()

    for batch, ids in mapped_ahead(encoded, _batches(part.pieces(), BATCH_CHARACTERS), usable_cores()):
        yield from zip(batch, ids, strict=True)


def _store_part(
    part: Part, corpus: Corpus, most_tokens: float, pool: Executor, notes: list[str]
) -> TextSource:
    folder = corpus.folder / str(part.number)
    folder.mkdir()
    documents = total = document_start = 0
    with (
        (folder / "tokens").open("wb") as tokens,
        (folder / "lengths").open("wb") as lengths,
        (folder / "texts").open("w", encoding="utf-8") as texts,
        closing(_tokenised(part, corpus, pool)) as pieces,
    ):
        for piece, ids in pieces:
            is_enough = total + len(ids) >= most_tokens
            ends_document = piece.is_last or corpus.is_online or is_enough
            tokens.write(np.r_[ids, [corpus.end_token] * ends_document].astype(corpus.dtype).tobytes())
            total += len(ids) + ends_document
            if ends_document:
                lengths.write(np.int64(total - document_start).tobytes())
                documents, document_start = documents + 1, total
            if corpus.is_online:
                texts.write(json.dumps(piece.text, ensure_ascii=False) + "\n")
            if corpus.is_online and not piece.is_last:
                notes.append(f"Documents of over {LONGEST_PIECE:,} characters were cut into several.")
            if is_enough:
                break
    if not documents:
        raise nothing_usable_error(part)
    if total < corpus.length:
        raise UserError(
            f"{part.name} has {total:,} tokens, which fill no row of {corpus.length:,}. "
            f"Give more text, or lower {setting('length')}."
        )
    return TextSource(part.name, folder.name, documents, total, total // corpus.length)


def is_whole(folder: Path, summary: SamplesSummary) -> bool:
    try:
        corpus = Corpus.read(folder)
        return bool(json.loads(corpus.tokenizer.read_bytes())) and all(
            len(corpus.tokens(source)) == source.tokens
            and len(corpus.lengths(source)) == source.documents
            and (not corpus.is_online or sum(1 for _ in corpus.texts(source)) == source.documents)
            for source in corpus.sources
        )
    except (OSError, ValueError, TypeError, KeyError):
        return False


def content_of(settings: CorpusSettings, source: Source) -> str:
    return _content(parts_of(settings))


def content_if_alike(settings: CorpusSettings, source: Source, folder: Path) -> str | None:
    content = content_of(settings, source)
    return content if content == read_summary(folder).content else None


def _content(parts: list[Part]) -> str:
    """Hash the files' names, and some pieces of each."""
    content = hashlib.sha256()
    for part in parts:
        assert part.layout  # only files can have a twin
        for name in part.files:
            content.update(json.dumps(name).encode())
            content.update(part.layout.reader.tree.pieces_of(name))
    return content.hexdigest()
