"""A data set's raw images to numbered samples, encoded once for every library."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from loaderbench.api import Sample, Target, Task
from loaderbench.datasets.listing import Entry, Listing, Skipped, as_text
from loaderbench.datasets.pictures import Unreadable, normalise
from loaderbench.datasets.settings import Dataset
from loaderbench.datasets.sources import Source, read_listing
from loaderbench.errors import UserError, unknown
from loaderbench.files import read_json, remove, replacing, write_json
from loaderbench.runtime.limits import usable_cores
from loaderbench.samples import labels_of, write_samples

SUMMARY = "samples.json"
QUEUED_A_READER = 4
SMALLEST_BOX_SIDE = 0.01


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
            raise UserError(f"filter: {unknown('class', name, classes)}")
    return frozenset(label for label, name in enumerate(classes) if name in wanted)


def ingest(settings: Dataset, source: Source, folder: Path) -> Summary:
    with replacing(folder) as partial:
        partial.mkdir()
        listing = read_listing(settings, source, scratch=partial / "standin")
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

        write_samples(samples(), partial)
        if not summary.count:
            raise none_readable(summary.skipped[-1])
        remove(partial / "standin")
        summary.images_by_class = [images_by_class[label] for label in range(len(listing.classes))]
        summary.skipped.sort()
        write_json(partial / SUMMARY, asdict(summary))
    return summary


def none_readable(example: tuple[str, str]) -> UserError:
    return UserError("there are no images that can be read. {}, for one: {}.".format(*example))


def prepare_all(listing: Listing, entries: Iterable[Entry]) -> Iterator[Prepared | Skipped]:
    """In order, with few in memory. Pillow and NumPy release the GIL, so threads fill the cores."""
    readers = max(listing.readers, usable_cores())
    queued: deque[Future[Prepared | Skipped]] = deque()
    with ThreadPoolExecutor(readers) as pool:
        for entry in entries:
            queued.append(pool.submit(prepare, listing, entry))
            if len(queued) > QUEUED_A_READER * readers:
                yield queued.popleft().result()
        yield from (future.result() for future in queued)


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
