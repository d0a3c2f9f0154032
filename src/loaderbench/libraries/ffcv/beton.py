"""Write a beton file that keeps each JPEG's bytes and any other image's pixels, and read its labels alone."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ffcv.fields import BytesField, IntField, RGBImageField
from ffcv.fields.rgb_image import IMAGE_MODES
from ffcv.reader import Reader
from ffcv.writer import DatasetWriter

from ...api import Sample, Samples, Task
from ...pipeline.decoders.fallback import JPEGS, orientation_if_read
from ...pipeline.images import open_image
from ...system.limits import usable_cores

DEFAULT_PAGE_BYTES = 1 << 23
BOX = np.dtype([("label", "<i8"), ("corners", "<f4", 4)])


def is_kept_as_jpeg(samples: Samples, sample: Sample) -> bool:
    """Tell whether FFCV decodes the file rightly. It reads only JPEGs, and neither CMYK nor a rotation."""
    return samples.are_plain_jpegs or orientation_if_read(sample.image, JPEGS, applies_exif=False) == 1


def stored_bytes(samples: Samples, sample: Sample) -> int:
    return len(sample.image) if is_kept_as_jpeg(samples, sample) else 3 * sample.width * sample.height


def store_image(samples: Samples, destination: Any, sample: Sample, malloc: Any) -> None:
    if is_kept_as_jpeg(samples, sample):
        mode, content = "jpg", sample.image
    else:
        mode, content = "raw", open_image(sample.image, samples.white).tobytes()
    destination["mode"] = IMAGE_MODES[mode]
    destination["width"], destination["height"] = sample.width, sample.height
    destination["data_ptr"], storage = malloc(len(content))
    storage[:] = np.frombuffer(content, np.uint8)


class BetonRows:
    """Presents samples as the tuples of fields that the writer takes."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, id: int) -> tuple[Any, ...]:
        sample = self.samples[id]
        if self.samples.task == "classification":
            return sample, sample.id, sample.target
        count = len(sample.target["labels"])
        boxes = np.zeros(max(count, 1), BOX)  # a field cannot be empty
        boxes["label"][:count], boxes["corners"][:count] = sample.target["labels"], sample.target["boxes"]
        return sample, sample.id, boxes.view(np.uint8), count, sample.width, sample.height


def write(samples: Samples, path: Path) -> None:
    # The stock field would encode again, and a subclass would need a custom reader.
    image = RGBImageField(write_mode="jpg")
    image.encode = partial(store_image, samples)
    fields = {"image": image, "id": IntField()}
    if samples.task == "classification":
        fields["label"] = IntField()
    else:
        fields |= {"boxes": BytesField(), "count": IntField(), "width": IntField(), "height": IntField()}
    # A sample must fit in a page, or the writer hangs.
    largest = max(stored_bytes(samples, sample) for sample in samples)
    page_bytes = max(DEFAULT_PAGE_BYTES, 2 << largest.bit_length())
    writer = DatasetWriter(str(path), fields, page_bytes, num_workers=usable_cores())
    writer.from_indexed_dataset(BetonRows(samples))


def matching_ids(path: str, task: Task, keep: frozenset[int]) -> Any:
    """Return the ids for `indices=`. Loader.filter compiles a pipeline, and is unsafe with several ranks."""
    metadata = Reader(path).metadata
    if task == "classification":
        return np.flatnonzero(np.isin(metadata["f2"], list(keep)))
    file = np.memmap(path, np.uint8, "r")
    places = zip(metadata["f2"]["ptr"].tolist(), metadata["f3"].tolist(), strict=True)
    labels_by_image = (np.frombuffer(file, BOX, count, start)["label"].tolist() for start, count in places)
    return np.flatnonzero([not keep.isdisjoint(labels) for labels in labels_by_image])
