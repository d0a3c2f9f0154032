"""Open listed images in parallel, and make each a sample or say why it is skipped."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from loaderbench.api import Sample, Target
from loaderbench.datasets.boxes import Boxes, Sides, is_turned
from loaderbench.datasets.listing import Entry, Listing, Skipped, as_text
from loaderbench.datasets.pictures import ImageFacts, UnreadableImage, examine, reencode
from loaderbench.datasets.pools import QUEUED_TASKS_PER_WORKER, mapped_ahead
from loaderbench.datasets.scale import white_of
from loaderbench.errors import UserError
from loaderbench.system.limits import usable_cores

IMAGES_PER_TASK = 8


class Storing(NamedTuple):
    """Says how a data set's images are re-encoded. By default none is."""

    size: int | None = None  # its `store_size`
    format: str | None = None  # its `store_format`
    white: float | None = None  # its scale; without one, each image that is re-encoded takes its own


class Prepared(NamedTuple):
    sample: Sample
    file: ImageFacts  # `white_of` gives a data set's scale from the `values` of all its files
    is_original: bool  # whether the sample's bytes are the file's
    is_plain_jpeg: bool  # said of the sample's bytes
    raw_bytes: int
    box_changes: list[str]  # the cause of each
    raw_hash: bytes  # of the file, since another Pillow might re-encode it differently

    @property
    def is_avif(self) -> bool:
        return self.is_original and self.file.format == "AVIF"


PreparedOrSkipped = Prepared | Skipped
UNCHANGED = Storing()


def prepare_all(
    listing: Listing, entries: Iterable[Entry], storing: Storing = UNCHANGED, pool: Executor | None = None
) -> Iterator[tuple[Entry, PreparedOrSkipped]]:
    """Prepare the entries in order, a few at a time.

    Threads read them, and decode them too unless there is a pool of processes, which Pillow needs to encode
    in parallel.
    """
    threads = listing.concurrent_reads or usable_cores() * (QUEUED_TASKS_PER_WORKER if pool else 1)
    remaining, size = iter(entries), IMAGES_PER_TASK if pool and not listing.concurrent_reads else 1
    chunks = iter(lambda: list(islice(remaining, size)), [])
    work = partial(_prepare_chunk, listing, storing=storing, pool=pool)
    for chunk, outcomes in mapped_ahead(work, chunks, threads):
        yield from zip(chunk, outcomes, strict=True)


def prepare(listing: Listing, entry: Entry, storing: Storing = UNCHANGED) -> PreparedOrSkipped:
    return _prepare_chunk(listing, [entry], storing, None)[0]


def _prepare_chunk(
    listing: Listing, entries: list[Entry], storing: Storing, pool: Executor | None
) -> list[PreparedOrSkipped]:
    generate = listing.read if listing.is_generated else None
    loaded = entries if generate else [_loaded(listing, entry) for entry in entries]
    work = partial(_convert_all, loaded, storing, generate)
    try:
        outcomes = pool.submit(work).result() if pool else work()
    except MemoryError:
        name = as_text(listing.name_of(entries[0].source))
        raise UserError(
            f"memory ran out while opening {name!r} or an image beside it. Free some memory or raise its "
            "limit, or use fewer cores with taskset, since each opens one image at a time."
        ) from None
    return [
        Skipped(as_text(listing.name_of(entry.source)), outcome) if isinstance(outcome, str) else outcome
        for entry, outcome in zip(entries, outcomes, strict=True)
    ]


def _loaded(listing: Listing, entry: Entry) -> Entry | str:
    """Return the entry with its content, or the reason that it has none."""
    try:
        return entry._replace(content=listing.read(entry.source)) if entry.content is None else entry
    except FileNotFoundError:
        return "it is missing"
    except OSError as error:
        return f"it cannot be read: {error.strerror or error}"


def _convert_all(
    entries: Sequence[Entry | str], storing: Storing, generate: Callable[[Any], bytes] | None
) -> list[Prepared | str]:
    return [
        one
        if isinstance(one, str)
        else _convert(generate(one.source) if generate else one.content or b"", one.target, storing)
        for one in entries
    ]


def _convert(content: bytes, target: int | Boxes, storing: Storing) -> Prepared | str:
    try:
        file = examine(content)
    except UnreadableImage as error:
        return str(error)
    fitted, changes = _fitted(target, file) if isinstance(target, Boxes) else (target, [])
    sample = Sample(0, content, *file.size, fitted)
    if storing.size and min(file.size) > storing.size:
        sample = _shrunk(sample, storing.size)
    size, as_jpeg = (sample.width, sample.height), storing.format == "jpeg" or file.format == "JPEG"
    is_original = size == file.size and (file.is_plain_jpeg or not storing.format)
    if not is_original:
        white = storing.white or white_of([file.values])
        sample = replace(sample, image=reencode(content, file, size, white, as_jpeg=as_jpeg))
    is_plain_jpeg = file.is_plain_jpeg if is_original else as_jpeg
    raw_hash = hashlib.sha256(content).digest()
    return Prepared(sample, file, is_original, is_plain_jpeg, len(content), changes, raw_hash)


def _fitted(boxes: Boxes, file: ImageFacts) -> tuple[Target, list[str]]:
    """Fit the boxes to the upright image. Some labelling tools ignore a quarter turn, as their sizes show."""
    width, height = file.size
    if file.orientation <= 4 or not _has_shape(boxes.size, (height, width)):
        return boxes.fitted(file.size)
    target, changes = boxes.fitted((height, width))
    turned = []
    for top, left, bottom, right in target["boxes"]:  # each quarter turn swaps the axes, and may mirror them
        across = (width - right, width - left) if file.orientation in (6, 7) else (left, right)
        down = (height - bottom, height - top) if file.orientation in (7, 8) else (top, bottom)
        turned.append([round(edge, 2) for edge in (across[0], down[0], across[1], down[1])])
    return target | {"boxes": turned}, changes


def _has_shape(labelled: Sides | None, size: Sides) -> bool:
    if not labelled or size[0] == size[1]:
        return False
    return labelled == size or is_turned(labelled, (size[1], size[0]))


def _shrunk(sample: Sample, shorter_side: int) -> Sample:
    """Return the sample with the size and the boxes that it has at so short a side."""
    sides = sample.width, sample.height
    width, height = (round(side * shorter_side / min(sides)) for side in sides)
    target, scales = sample.target, (width / sample.width, height / sample.height) * 2
    if isinstance(target, dict):
        boxes = [[edge * scale for edge, scale in zip(box, scales, strict=True)] for box in target["boxes"]]
        target = target | {"boxes": boxes}
    return replace(sample, width=width, height=height, target=target)


def box_changes(entry: Entry, outcome: PreparedOrSkipped) -> list[str]:
    if isinstance(outcome, Prepared):
        return outcome.box_changes
    return ["no_image"] * len(entry.target.labels) if isinstance(entry.target, Boxes) else []
