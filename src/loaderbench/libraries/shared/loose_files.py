"""Store a file for each sample and one file of targets, for libraries that have no format."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...api import Library, Request, Samples, Target
from ...pipeline.buckets import ConcurrentFetches
from ...pipeline.dataset import ImageDataset, read_file
from ...samples import as_plain
from .loading import Item, is_kept
from .locations import read_bytes

TARGETS = "targets.json"


def image_name(id: int) -> str:
    """Name a sample's file. Every decoder tells the format from the bytes, whatever the name ends in."""
    return f"images/{id // 1000:05d}/{id}.jpg"


def id_in(path: str) -> int:
    return int(path.rpartition("/")[2].removesuffix(".jpg"))


def read_targets(request: Request) -> list[Target]:
    return list(json.loads(read_bytes(f"{request.location}/{TARGETS}", request.s3)))


def kept_ids(targets: list[Target], request: Request) -> list[int]:
    return [id for id, target in enumerate(targets) if is_kept(target, request.keep)]


class CopiedFiles:
    """Gives the path and the target of each sample in a copy."""

    def __init__(self, request: Request) -> None:
        self._location, self.targets = request.location, read_targets(request)

    def __getitem__(self, id: int) -> tuple[str, Target]:
        return f"{self._location}/{image_name(id)}", self.targets[id]


class ImageFiles(ImageDataset):
    """Gives the samples that pass the filter as a map-style data set, each with its id."""

    def __init__(self, request: Request) -> None:
        files = request.files or CopiedFiles(request)
        super().__init__(files, request.transform, request.s3.read if request.s3 else read_file)
        self.request, self.workers = request, request.workers
        is_copy = isinstance(files, CopiedFiles)
        self.ids = kept_ids(self.files.targets, request) if is_copy else range(request.count)

    def __len__(self) -> int:
        return len(self.ids)

    def fetch(self, index: int) -> tuple[Any, int]:
        id = self.ids[index]
        return super().fetch(id), id

    def decode(self, fetched: tuple[Any, int]) -> Item:
        sample, id = fetched
        image, target = super().decode(sample)
        return image, target, id

    def all_targets(self) -> list[Target]:
        """Return the target of each id, also of those that the filter leaves out."""
        return [target for _, target in self.files] if self.request.files else list(self.files.targets)

    def items_at(self, indexes: Sequence[int]) -> list[Item]:
        return [self[index] for index in indexes]


class ConcurrentImageFiles(ConcurrentFetches, ImageFiles):
    def items_at(self, indexes: Sequence[int]) -> list[Item]:
        return self.__getitems__(list(indexes))


def image_files(request: Request) -> ImageFiles:
    return (ConcurrentImageFiles if request.s3 and request.is_tuned else ImageFiles)(request)


class LooseFiles(Library):
    format = "files"
    write_options = ()
    # No library takes part in writing, so adapters in different environments share one copy.
    writes_alike_everywhere = True
    lists_its_objects = False  # if so, it cannot read a bucket whose images lie among other files

    def write(self, samples: Samples, folder: Path) -> None:
        targets = []
        for sample in samples:
            path = folder / image_name(sample.id)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(sample.image)
            targets.append(as_plain(sample.target))
        (folder / TARGETS).write_text(json.dumps(targets))
