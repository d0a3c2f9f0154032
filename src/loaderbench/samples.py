"""Store ingested samples on disk, as one file of all images' bytes and a line of JSON for each sample."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

from .api import Sample, Target, Task

IMAGES, INDEX, SUMMARY = "images.bin", "index.jsonl", "samples.json"


def write_samples(samples: Iterable[Sample], folder: Path) -> None:
    """Write the samples into `folder`. Their targets must be plain numbers and lists."""
    with (folder / IMAGES).open("wb") as images, (folder / INDEX).open("w") as index:
        for sample in samples:
            entry = [images.tell(), len(sample.image), sample.width, sample.height, sample.target]
            index.write(json.dumps(entry) + "\n")
            images.write(sample.image)


def labels_of(target: Target) -> list[int]:
    return [int(label) for label in target["labels"]] if isinstance(target, dict) else [int(target)]


class Targets(Protocol):
    """This is what the stored samples of every workload tell. An id is a position."""

    def __len__(self) -> int: ...
    def target_of(self, id: int) -> Target: ...


class StoredSamples:
    def __init__(self, folder: Path, task: Task) -> None:
        self.task = task
        self._images = folder / IMAGES
        self.image_bytes = self._images.stat().st_size
        # Parsed on demand: 860,000 boxes as Python objects would cost hundreds of MB.
        self._lines = (folder / INDEX).read_bytes().splitlines()
        summary = json.loads((folder / SUMMARY).read_bytes())
        self.white: float | None = summary.get("white")
        self.are_plain_jpegs: bool = summary.get("are_plain_jpegs", True)  # as all were in earlier releases

    def __len__(self) -> int:
        return len(self._lines)

    def __iter__(self) -> Iterator[Sample]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, id: int) -> Sample:
        offset, length, *_ = json.loads(self._lines[id])
        with self._images.open("rb") as images:
            images.seek(offset)
            return Sample(int(id), images.read(length), *self.describe(id))

    def target_of(self, id: int) -> Target:
        return self.describe(id)[2]

    def describe(self, id: int) -> tuple[int, int, Target]:
        """Return a sample's width, height and target, without reading its image."""
        _, _, width, height, target = json.loads(self._lines[id])
        return width, height, as_arrays(target) if self.task == "detection" else target


def as_arrays(target: dict[str, Any]) -> dict[str, Any]:
    import numpy as np

    return {
        "boxes": np.array(target["boxes"], np.float32).reshape(-1, 4),
        "labels": np.array(target["labels"], np.int64).reshape(-1),
    }


def as_plain(target: Target) -> Target:
    """Return the target as plain numbers and lists, which JSON and msgpack can hold."""
    return {name: array.tolist() for name, array in target.items()} if isinstance(target, dict) else target
