"""Read the documents of one file as a stream, and say what was skipped."""

import io
import json
import lzma
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from loaderbench.config.text import TextSettings
from loaderbench.datasets.listing import Skipped, as_text
from loaderbench.datasets.readers.text import COMPRESSIONS, JSONL, PARQUET, form_of
from loaderbench.datasets.trees import LFS_POINTER, LFS_REASON, RangeFile, extension_of
from loaderbench.hints import setting_or_option

BUFFER_BYTES = 1 << 20
LONGEST_PIECE = 1 << 17  # in characters. A tokenizer needs about 200 bytes of memory for each
LONGEST_LINE = 1 << 28
ROWS_AT_ONCE = 256
Opener: TypeAlias = Callable[[], RangeFile]


class Piece(NamedTuple):
    """Is a document, or a part of a long one."""

    text: str
    is_last: bool = True


class Unusable(Exception):
    """One document cannot be used. The message says why."""


def pieces_of(
    open_file: Opener, name: str, settings: TextSettings, skipped: list[Skipped]
) -> Iterator[Piece]:
    """Yield a file's documents. Each cause for skipping some of them adds one entry to `skipped`."""
    form, by_cause = form_of(name), dict[str, tuple[int, int]]()
    try:
        if open_file().read(len(LFS_POINTER)) == LFS_POINTER:
            raise Unusable(LFS_REASON)
        if form not in (JSONL, PARQUET):
            yield from _whole_file(open_file, name, settings)
            return
        values = _lines(open_file, name, settings) if form == JSONL else _rows(open_file, settings)
        for number, value in values:
            try:
                text = _checked(_text_in(str(value), settings) if form == JSONL else value, settings)
            except Unusable as cause:
                first, count = by_cause.get(str(cause), (number, 0))
                by_cause[str(cause)] = first, count + 1
            else:
                yield from _in_pieces(io.StringIO(text))
    except Unusable as cause:
        skipped.append(Skipped(as_text(name), str(cause)))
    except (OSError, EOFError, UnicodeError, lzma.LZMAError, pa.ArrowException) as error:
        skipped.append(
            Skipped(as_text(name), f"it cannot be read to its end: {' '.join(str(error).split())}")
        )
    finally:
        for reason, (first, count) in by_cause.items():
            place = f"{'line' if form == JSONL else 'row'} {first:,}" + f" and {count - 1:,} more" * (
                count > 1
            )
            skipped.append(Skipped(as_text(name), f"{place}: {reason}"))


def _opened(open_file: Opener, name: str, settings: TextSettings) -> IO[str]:
    stream: Any = io.BufferedReader(open_file(), BUFFER_BYTES)
    if compression := COMPRESSIONS.get(extension_of(name)):
        stream = lzma.open(stream) if compression == "xz" else pa.CompressedInputStream(stream, compression)  # noqa: SIM115
    # Bytes that do not decode become lone surrogates, so that they cost only their own document.
    return io.TextIOWrapper(stream, settings.encoding, "surrogateescape")


def _whole_file(open_file: Opener, name: str, settings: TextSettings) -> Iterator[Piece]:
    """Read it twice, so that no part of a file is taken whose rest turns out to be unusable."""
    has_text = False
    with _opened(open_file, name, settings) as file:
        while chunk := file.read(LONGEST_PIECE):
            _check_characters(chunk, settings)
            has_text |= not chunk.isspace()
    if not has_text:
        raise Unusable("it is empty")
    with _opened(open_file, name, settings) as file:
        yield from _in_pieces(file)


def _in_pieces(file: IO[str]) -> Iterator[Piece]:
    """Cut a long document before a line break or a space, where tokenizers cut too."""
    text = file.read(LONGEST_PIECE)
    while more := file.read(LONGEST_PIECE // 2):
        cut = next((place for mark in "\n " if (place := text.rfind(mark)) > len(text) // 2), len(text))
        yield Piece(text[:cut], is_last=False)
        text = text[cut:] + more
    yield Piece(text)


def _lines(open_file: Opener, name: str, settings: TextSettings) -> Iterator[tuple[int, str]]:
    with _opened(open_file, name, settings) as file:
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), ""), 1):
            if len(line) == LONGEST_LINE:
                raise Unusable(f"it was left at line {number:,}, which has over {LONGEST_LINE:,} characters")
            if not line.isspace():
                yield number, line


def _text_in(line: str, settings: TextSettings) -> object:
    _check_characters(line, settings)
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise Unusable("it is not an object in JSON")
    if settings.text_column not in fields:
        raise _no_column(list(fields), settings)
    return fields[settings.text_column]


def _rows(open_file: Opener, settings: TextSettings) -> Iterator[tuple[int, object]]:
    file, column = pq.ParquetFile(open_file(), buffer_size=BUFFER_BYTES), settings.text_column
    if column not in file.schema_arrow.names:
        raise _no_column(file.schema_arrow.names, settings)
    batches = file.iter_batches(ROWS_AT_ONCE, columns=[column], use_threads=False)
    return enumerate((value for batch in batches for value in batch[column].to_pylist()), 1)


def _no_column(columns: list[str], settings: TextSettings) -> Unusable:
    present = ", ".join(columns[:8]) or "none"
    return Unusable(
        f"it has no column {settings.text_column!r}, but {present}. "
        f"Name one with {setting_or_option('text_column')}"
    )


def _checked(value: object, settings: TextSettings) -> str:
    if not isinstance(value, str | None):
        raise Unusable(f"its {settings.text_column!r} is no text, but of the type {type(value).__name__}")
    if not value or value.isspace():
        raise Unusable("it is empty")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise Unusable("it has half of a surrogate pair, which is no character") from None
    return value


def _check_characters(text: str, settings: TextSettings) -> None:
    """UTF-16 without a mark decodes as UTF-8, with a NUL between its letters."""
    try:
        is_sound = b"\0" not in text.encode()
    except UnicodeEncodeError:
        is_sound = False
    if not is_sound:
        name = settings.encoding.removesuffix("-sig").upper()
        raise Unusable(f"it is not text in {name}. Save it so, or give its {setting_or_option('encoding')}")
