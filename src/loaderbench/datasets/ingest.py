"""A data set's raw images to numbered samples, encoded once for every library."""

import io
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from loaderbench.api import Sample, Target, Task
from loaderbench.datasets.listing import Entry, Listing, encode_jpeg
from loaderbench.datasets.settings import Dataset
from loaderbench.datasets.sources import Source, read_listing
from loaderbench.errors import UserError, unknown
from loaderbench.files import read_json, remove, replacing, write_json
from loaderbench.runtime.limits import usable_cores
from loaderbench.samples import labels_of, write_samples

SUMMARY = "samples.json"
IMAGES_IN_MEMORY = 256
CONVERSION_QUALITY = 95
SMALLEST_BOX_SIDE = 0.01


@dataclass(frozen=True)
class Summary:
    task: Task
    count: int
    classes: list[str]
    images_by_class: list[int]
    converted: int  # images that were not plain RGB JPEGs


def read_summary(folder: Path) -> Summary:
    return Summary(**read_json(folder / SUMMARY))


def kept_labels(names: list[str], classes: list[str]) -> frozenset[int]:
    for name in names:
        if name not in classes:
            raise UserError(f"filter: {unknown('class', name, classes)}")
    return frozenset(label for label, name in enumerate(classes) if name in names)


def ingest(settings: Dataset, source: Source, folder: Path) -> Summary:
    with replacing(folder) as partial:
        partial.mkdir()
        listing = read_listing(settings, source, scratch=partial / "standin")
        entries = listing.sample(settings.limit, settings.seed)
        images_by_class: Counter[int] = Counter()
        converted = 0

        def samples() -> Iterator[Sample]:
            nonlocal converted
            # Pillow and NumPy release the GIL, so threads fill the cores.
            with ThreadPoolExecutor(usable_cores()) as pool:
                for start in range(0, len(entries), IMAGES_IN_MEMORY):
                    ids = range(start, min(start + IMAGES_IN_MEMORY, len(entries)))
                    for sample, changed in pool.map(lambda id: prepare(listing, entries[id], id), ids):
                        images_by_class.update(set(labels_of(sample.target)))
                        converted += changed
                        yield sample

        write_samples(samples(), partial)
        remove(partial / "standin")
        counts = [images_by_class[label] for label in range(len(listing.classes))]
        summary = Summary(settings.task, len(entries), listing.classes, counts, converted)
        write_json(partial / SUMMARY, asdict(summary))
    return summary


def prepare(listing: Listing, entry: Entry, id: int) -> tuple[Sample, bool]:
    try:
        content = listing.read(entry.source)
        picture = Image.open(io.BytesIO(content))
        width, height = picture.size
        if is_plain := picture.format == "JPEG" and picture.mode == "RGB":
            picture.draft("RGB", (1, 1))  # decodes at an eighth of the size, enough to find damage
            picture.load()
        else:
            content = encode_jpeg(picture.convert("RGB"), CONVERSION_QUALITY)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "it is not an image" if isinstance(error, UnidentifiedImageError) else error
        raise UserError(
            f"{entry.source} is damaged: {cause}. Replace it, or download the data again."
        ) from None
    target = _inside(entry.target, width, height) if isinstance(entry.target, dict) else entry.target
    return Sample(id, content, width, height, target), not is_plain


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
