"""Load loose files with Torchdata's DataPipes."""

import io
import json
import os
from functools import cache, partial
from typing import Any, BinaryIO

from ..api import Epochs, Request, S3Access, Target
from ..pipeline.buckets import REQUESTS_IN_FLIGHT
from .shared.loading import Item, LoaderOptions, is_kept, loader_arguments
from .shared.locations import fsspec_options
from .shared.loose_files import TARGETS, LooseFiles, id_in, image_name


@cache
def _bucket(s3: S3Access, pid: int) -> Any:
    import fsspec

    return fsspec.filesystem("s3", **fsspec_options(s3))


def fetch(s3: S3Access, path: str) -> tuple[str, BinaryIO]:
    # With more concurrency, s3fs first asks for the size, to see whether to fetch the object in parts.
    return path, io.BytesIO(_bucket(s3, os.getpid()).cat_file(path, max_concurrency=1))


def open_files(paths: Any, request: Request) -> Any:
    if not request.s3:
        return paths.open_files(mode="b")
    if request.is_tuned:
        return paths.threadpool_map(partial(fetch, request.s3), max_workers=REQUESTS_IN_FLIGHT)
    return paths.map(partial(fetch, request.s3))


def has_kept_label(request: Request, targets: list[Target], path: str) -> bool:
    return is_kept(targets[id_in(path)], request.keep)


def decode(request: Request, targets: list[Target], file: tuple[str, Any]) -> Item:
    path, stream = file
    image = stream.read()
    stream.close()
    if isinstance(path, ListedPath):
        return *request.transform(image, path.target), path.id
    id = id_in(path)
    return *request.transform(image, targets[id]), id


class ListedPath(str):
    """Leads to one of the user's own files, whose name tells neither its id nor its target."""

    id: int
    target: Target


def listed_path(files: Any, id: int) -> ListedPath:
    name, target = files[id]
    path = ListedPath(name)
    path.id, path.target = id, target
    return path


class Torchdata(LooseFiles):
    label = "Torchdata"
    colour = "#E69F00"
    distribution = "torchdata"
    maintained = False
    last_release = "2024-10"
    guide = "https://docs.pytorch.org/data/0.9/dp_tutorial.html"
    stock = "DataPipes in a DataLoader, with one request at a time"
    tuned = "From S3, `threadpool_map` with 16 threads a worker"
    shuffles, filters = "All file names", "The file names"
    unsupported = {
        "resume=true": "`DataLoader2` resumes only at an epoch's start, and `StatefulDataLoader` saves "
        "another seed than the one that DataPipes shuffle with"
    }
    departures = {
        "s3fs's `cat_file(max_concurrency=1)`": "`open_files_by_fsspec` makes two requests for each sample",
        "`sharding_filter`": "each worker would deliver everything",
        "A shuffle buffer as large as the data": "it holds only names",
    }
    s3_modules = ("s3fs",)
    Options = LoaderOptions

    def load(self) -> None:
        import torchdata.datapipes.iter  # noqa: F401

    def open(self, request: Request) -> Epochs:
        from torch.utils.data import DataLoader
        from torchdata.datapipes.iter import IterableWrapper

        if request.files:
            targets, pipe = [], IterableWrapper(range(request.count))
        else:
            [(_, stream)] = open_files(IterableWrapper([f"{request.location}/{TARGETS}"]), request)
            targets = json.loads(stream.read())
            stream.close()
            paths = [f"{request.location}/{image_name(id)}" for id in range(len(targets))]
            pipe = IterableWrapper(paths, deepcopy=False)
        if request.keep is not None:
            pipe = pipe.filter(partial(has_kept_label, request, targets))
        # Names are shuffled, then dealt to ranks and workers, before any file is opened.
        pipe = pipe.shuffle(buffer_size=request.count).sharding_filter()
        if request.files:
            pipe = pipe.map(partial(listed_path, request.files))
        pipe = open_files(pipe, request).map(partial(decode, request, targets))
        loader = DataLoader(pipe, shuffle=True, **loader_arguments(request, self.options))
        return lambda _: loader
