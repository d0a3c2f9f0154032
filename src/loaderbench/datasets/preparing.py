"""Open listed images in parallel, and make each a sample or say why it is skipped."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import NamedTuple

from loaderbench.api import Sample
from loaderbench.datasets.boxes import Boxes
from loaderbench.datasets.listing import Entry, Listing, Skipped, as_text
from loaderbench.datasets.pictures import UnreadableImage, normalise, shrink
from loaderbench.datasets.pools import forked_pool
from loaderbench.errors import UserError
from loaderbench.system.limits import usable_cores

IMAGES_PER_TASK, QUEUED_TASKS_PER_WORKER = 8, 2

_worker_listing: list[Listing] = []  # a worker inherits it by fork, since a listing cannot be pickled


class Prepared(NamedTuple):
    sample: Sample
    is_converted: bool
    raw_bytes: int
    box_changes: list[str]  # the cause of each


Outcome = Prepared | Skipped


def prepare_all(
    listing: Listing, entries: Iterable[Entry], store_size: int | None = None, *, in_threads: bool = False
) -> Iterator[tuple[Entry, Outcome]]:
    """Prepare the entries in order, a few at a time, in processes since Pillow holds the GIL to encode."""
    workers = listing.concurrent_reads or usable_cores()
    # Reads from a bucket mostly wait for the network, and its client cannot be forked.
    in_threads = in_threads or bool(listing.concurrent_reads)
    pool = (
        ThreadPoolExecutor(workers)
        if in_threads
        else forked_pool(workers, partial(_worker_listing.append, listing))
    )
    work = partial(_prepare_chunk, listing if in_threads else None)
    queued: deque[tuple[list[Entry], Future[list[Outcome]]]] = deque()
    remaining = iter(entries)
    try:
        while (chunk := list(islice(remaining, 1 if in_threads else IMAGES_PER_TASK))) or queued:
            if chunk:
                queued.append((chunk, pool.submit(work, chunk, store_size)))
            if not chunk or len(queued) > QUEUED_TASKS_PER_WORKER * workers:
                done, future = queued.popleft()
                yield from zip(done, future.result(), strict=True)
    except BrokenExecutor:
        raise UserError("a process died while decoding an image. Check the free memory.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare_chunk(listing: Listing | None, entries: list[Entry], store_size: int | None) -> list[Outcome]:
    return [prepare(listing or _worker_listing[0], entry, store_size) for entry in entries]


def prepare(listing: Listing, entry: Entry, store_size: int | None = None) -> Outcome:
    source, target, content = entry
    try:
        content = listing.read(source) if content is None else content
        picture = normalise(content, target.size if isinstance(target, Boxes) else None)
    except FileNotFoundError:
        return Skipped(as_text(listing.name_of(source)), "it is missing")
    except OSError as error:
        return Skipped(as_text(listing.name_of(source)), f"it cannot be read: {error.strerror or error}")
    except UnreadableImage as error:
        return Skipped(as_text(listing.name_of(source)), str(error))
    fitted, changes = target.fitted(picture.size) if isinstance(target, Boxes) else (target, [])
    sample = Sample(0, picture.jpeg, *picture.size, fitted)
    if store_size and min(picture.size) > store_size:
        sample = _shrunk(sample, store_size)
    return Prepared(sample, picture.is_converted, len(content), changes)


def _shrunk(sample: Sample, shorter_side: int) -> Sample:
    jpeg, (width, height) = shrink(sample.image, shorter_side)
    target, scales = sample.target, (width / sample.width, height / sample.height) * 2
    if isinstance(target, dict):
        boxes = [[edge * scale for edge, scale in zip(box, scales, strict=True)] for box in target["boxes"]]
        target = target | {"boxes": boxes}
    return Sample(0, jpeg, width, height, target)


def box_changes(entry: Entry, outcome: Outcome) -> list[str]:
    if isinstance(outcome, Prepared):
        return outcome.box_changes
    return ["no_image"] * len(entry.target.labels) if isinstance(entry.target, Boxes) else []


def no_readable_images_error(example: tuple[str, str]) -> UserError:
    return UserError("there are no images that can be read. {}, for one: {}.".format(*example))
