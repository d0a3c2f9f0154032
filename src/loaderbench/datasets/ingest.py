"""A data set's raw images to numbered samples, encoded once for every library."""

import multiprocessing
import signal
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from loaderbench.api import Sample, Target, Task
from loaderbench.config.datasets import Dataset
from loaderbench.datasets.listing import Entry, Listing, Skipped, as_text
from loaderbench.datasets.pictures import Unreadable, normalise
from loaderbench.datasets.sources import Source, read_listing
from loaderbench.errors import UserError, did_you_mean
from loaderbench.files import atomic_path, read_json, remove, write_json
from loaderbench.samples import labels_of, write_samples
from loaderbench.system.limits import usable_cores
from loaderbench.system.proctree import die_with_parent

SUMMARY = "samples.json"
IMAGES_A_TASK, QUEUED_A_WORKER = 8, 2
SMALLEST_BOX_SIDE = 0.01

_inherited: list[Listing] = []  # in a worker; a listing does not pickle


@dataclass
class Summary:
    task: Task
    count: int
    classes: list[str]
    images_by_class: list[int]
    converted: int  # images that were not plain RGB JPEGs
    skipped: list[tuple[str, str]] = field(default_factory=list)  # paths and reasons


class Prepared(NamedTuple):
    sample: Sample
    is_converted: bool


def read_summary(folder: Path) -> Summary:
    return Summary(**read_json(folder / SUMMARY))


def kept_labels(names: list[str], classes: list[str]) -> frozenset[int]:
    wanted = list(map(as_text, names))
    for name in wanted:
        if name not in classes:
            raise UserError(f"filter: {did_you_mean('class', name, classes)}")
    return frozenset(label for label, name in enumerate(classes) if name in wanted)


def ingest(settings: Dataset, source: Source, folder: Path) -> Summary:
    with atomic_path(folder) as unfinished:
        unfinished.mkdir()
        listing = read_listing(settings, source, scratch=unfinished / "standin")
        summary = Summary(settings.task, 0, listing.classes, [], 0, list(listing.skipped))
        images_by_class: Counter[int] = Counter()

        def samples() -> Iterator[Sample]:
            for outcome in prepare_all(listing, listing.sample(settings.limit, settings.seed)):
                if isinstance(outcome, Skipped):
                    summary.skipped.append(outcome)
                    continue
                yield replace(outcome.sample, id=summary.count)
                images_by_class.update(set(labels_of(outcome.sample.target)))
                summary.converted += outcome.is_converted
                summary.count += 1

        write_samples(samples(), unfinished)
        if not summary.count:
            raise no_readable_images_error(summary.skipped[-1])
        remove(unfinished / "standin")
        summary.images_by_class = [images_by_class[label] for label in range(len(listing.classes))]
        summary.skipped.sort()
        write_json(unfinished / SUMMARY, asdict(summary))
    return summary


def no_readable_images_error(example: tuple[str, str]) -> UserError:
    return UserError("there are no images that can be read. {}, for one: {}.".format(*example))


def prepare_all(listing: Listing, entries: Iterable[Entry]) -> Iterator[Prepared | Skipped]:
    """In order, with few in memory. On processes, since Pillow encodes under Python's lock."""
    workers, pool, work = listing.readers, Executor(), partial(_prepare_part, listing)
    if workers:  # they wait for the network, and its client cannot be forked
        pool = ThreadPoolExecutor(workers)
    else:
        workers, work = usable_cores(), partial(_prepare_part, None)
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _inherit, (listing,))
    queued: deque[Future[list[Prepared | Skipped]]] = deque()
    remaining, part_size = iter(entries), 1 if listing.readers else IMAGES_A_TASK
    try:
        while part := list(islice(remaining, part_size)):
            queued.append(pool.submit(work, part))
            if len(queued) > QUEUED_A_WORKER * workers:
                yield from queued.popleft().result()
        for future in queued:
            yield from future.result()
    except BrokenExecutor:
        raise UserError("a process died while decoding an image. Check the free memory.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _inherit(listing: Listing) -> None:
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _inherited.append(listing)


def _prepare_part(listing: Listing | None, entries: list[Entry]) -> list[Prepared | Skipped]:
    return [prepare(listing or _inherited[0], entry) for entry in entries]


def prepare(listing: Listing, entry: Entry) -> Prepared | Skipped:
    try:
        picture = normalise(listing.read(entry.source), entry.labelled_size)
    except FileNotFoundError:
        return Skipped(as_text(entry.source), "it is missing")
    except OSError as error:
        return Skipped(as_text(entry.source), f"it cannot be read: {error.strerror or error}")
    except Unreadable as error:
        return Skipped(as_text(entry.source), str(error))
    target = _inside(entry.target, *picture.size) if isinstance(entry.target, dict) else entry.target
    return Prepared(Sample(0, picture.jpeg, *picture.size, target), picture.is_converted)


def _inside(target: Target, width: int, height: int) -> Target:
    """Boxes clipped to the image, less those left with no area."""
    kept: dict[str, list[object]] = {"boxes": [], "labels": []}
    for box, label in zip(target["boxes"], target["labels"], strict=True):
        left, top, right, bottom = (
            round(min(max(value, 0), side), 2) for value, side in zip(box, (width, height) * 2, strict=True)
        )
        if min(right - left, bottom - top) >= SMALLEST_BOX_SIDE:
            kept["boxes"].append([left, top, right, bottom])
            kept["labels"].append(label)
    return kept
