"""Prepare a few of a loader's samples for the page: images with their masks and boxes, and rows of text."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Literal, NamedTuple

from loaderbench.check.facts import IGNORED, Pipeline, Thumbnail, Vocabulary
from loaderbench.check.report import SeenLoader

if TYPE_CHECKING:
    from loaderbench.check.rules.case import Case
    from loaderbench.check.rules.tokens.text import Text, TokenRow

PICTURES, ROWS, MOST_TOKENS = 12, 4, 400
MASK_COLOURS = [(230, 25, 75), (60, 180, 75), (0, 130, 200), (255, 225, 25), (145, 30, 180), (70, 240, 240)]
MASK_OPACITY = 130
Levels = list[tuple[float, float]]  # the values that are black and white, in each channel
Use = Literal["target", "context", "padding"]


class SheetImage(NamedTuple):
    png: bytes
    mask_png: bytes | None
    picture: Thumbnail
    caption: str


class TokenSpan(NamedTuple):
    use: Use
    text: str


class Line(NamedTuple):
    title: str
    spans: list[TokenSpan]


@dataclass(frozen=True)
class Sheet:
    loader: SeenLoader
    images: list[SheetImage]
    levels: Levels
    lines: list[Line]


def sheet_of(case: "Case", text: "Text | None", loader: SeenLoader) -> Sheet:
    """Validation is drawn on training's scale and with training's class names, so that a difference shows."""
    pictures = case.facts(Thumbnail)[:PICTURES]
    training = case.validated[0] if case.validated else case.usage
    reference = case.facts(Thumbnail, training)[:PICTURES]
    if not (pictures and reference and len(reference[0].planes) == len(pictures[0].planes)):
        reference = pictures
    pipeline, levels = case.fact(Pipeline, training), _levels_of(reference)
    names = pipeline.class_names if pipeline else ()
    images = [SheetImage(_draw(one, levels), _draw_mask(one), one, _caption(one, names)) for one in pictures]
    words = {token: word for found in case.facts(Vocabulary) for token, word in found.texts.items()}
    rows = text.rows[:ROWS] if text else []
    return Sheet(
        loader,
        images,
        levels,
        [line for number, row in enumerate(rows, 1) for line in _lines(number, row, words)],
    )


def _levels_of(pictures: list[Thumbnail]) -> Levels:
    """Return the usual scale that holds the values, or else each channel's own, which undoes normalising."""
    channels = [
        sorted(value for plane in planes for value in plane[::7])
        for planes in zip(*(one.planes for one in pictures), strict=False)
    ]
    levels = [(values[len(values) // 500], values[-1 - len(values) // 500]) for values in channels]
    for white in (1, 255):
        if all(low >= 0 and high <= white for low, high in levels):
            return [(0, white)] * len(levels)
    return levels


def _draw(picture: Thumbnail, levels: Levels) -> bytes:
    pixels = bytearray(b"\xff" * 4 * picture.width * picture.height)
    for channel in range(3):
        place = min(channel, len(picture.planes) - 1, len(levels) - 1)
        black, white = levels[place]
        scale = 255 / ((white - black) or 1)
        pixels[channel::4] = bytes(
            min(255, max(0, int((value - black) * scale))) for value in picture.planes[place]
        )
    return _png(pixels, picture.width)


def _draw_mask(picture: Thumbnail) -> bytes | None:
    if picture.mask is None:
        return None
    colours = [
        bytes([*MASK_COLOURS[(number - 1) % len(MASK_COLOURS)], MASK_OPACITY * bool(number)])
        for number in range(256)
    ]
    return _png(b"".join(colours[number] for number in picture.mask), picture.width)


def _png(pixels: bytes | bytearray, width: int) -> bytes:
    """Encode RGBA pixels. The check may use only the standard library, which has no encoder."""

    def chunk(kind: bytes, content: bytes) -> bytes:
        return (
            struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
        )

    rows = [b"\0" + pixels[start : start + 4 * width] for start in range(0, len(pixels), 4 * width)]
    header = struct.pack(">IIBBBBB", width, len(rows), 8, 6, 0, 0, 0)
    chunks = chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(b"".join(rows))), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def _caption(picture: Thumbnail, class_names: Sequence[str]) -> str:
    labels = list(picture.labels.values())
    parts = [f"{label:.4g}" if isinstance(label, float) else str(label) for label in labels]
    if labels and isinstance(labels[0], int) and 0 <= labels[0] < len(class_names):
        parts[0] += f" {class_names[labels[0]]}"
    return ", ".join(parts)


def _lines(number: int, row: "TokenRow", words: dict[int, str]) -> Iterator[Line]:
    labels = row.labels or []
    is_aligned = len(labels) == len(row.ids) and IGNORED in labels[row.real.start : row.real.stop]
    flags = row.is_target or (
        [label != IGNORED for label in labels] if is_aligned else [False] * len(row.ids)
    )
    uses: list[Use] = [
        "target" if is_target else "context" if place in row.real else "padding"
        for place, is_target in enumerate(flags)
    ]
    yield Line(f"Row {number}", _spans(row.ids, uses, words))
    if labels and not (row.is_target or is_aligned):
        kept = [label for label in labels if label != IGNORED]
        yield Line("Its labels", _spans(kept, ["target"] * len(kept), words))


def _spans(ids: list[int], uses: list[Use], words: dict[int, str]) -> list[TokenSpan]:
    """Return the text in runs. Many equal tokens are counted, and the middle of a long row is left out."""
    pieces = []
    for (token, use), run in groupby(zip(ids, uses, strict=True)):
        word, times = words.get(token, f" {token}"), len(list(run))
        pieces.append(TokenSpan(use, word * times if times < 4 else f"{word} ×{times} "))
    if len(pieces) > MOST_TOKENS:
        gap = TokenSpan("padding", f" [{len(pieces) - MOST_TOKENS:,} more tokens] ")
        pieces[MOST_TOKENS // 2 : -MOST_TOKENS // 2] = [gap]
    runs = groupby(pieces, key=lambda piece: piece.use)
    return [TokenSpan(use, "".join(piece.text for piece in run)) for use, run in runs]
