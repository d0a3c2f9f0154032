"""Load loose files with Torchdata's DataPipes."""

import json
from functools import partial
from typing import Any

from loaderbench.api import Epochs, Request, Target
from loaderbench.libraries.shared.loading import Item, LoaderOptions, is_kept, loader_arguments
from loaderbench.libraries.shared.locations import fsspec_options
from loaderbench.libraries.shared.loose_files import TARGETS, LooseFiles, id_in, image_name


def open_files(paths: Any, request: Request) -> Any:
    if request.s3:
        return paths.open_files_by_fsspec(mode="rb", **fsspec_options(request.s3))
    return paths.open_files(mode="b")


def has_kept_label(request: Request, targets: list[Target], path: str) -> bool:
    return is_kept(targets[id_in(path)], request.keep)


def decode(request: Request, targets: list[Target], file: tuple[str, Any]) -> Item:
    path, stream = file
    image, id = stream.read(), id_in(path)
    stream.close()
    return *request.transform(image, targets[id]), id


class Torchdata(LooseFiles):
    label = "Torchdata"
    colour = "#E69F00"
    distribution = "torchdata"
    maintained = False
    shuffles, filters = "All file names", "The file names"
    departures = {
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

        [(_, stream)] = open_files(IterableWrapper([f"{request.location}/{TARGETS}"]), request)
        targets = json.loads(stream.read())
        stream.close()

        paths = [f"{request.location}/{image_name(id)}" for id in range(len(targets))]
        pipe = IterableWrapper(paths, deepcopy=False)
        if request.keep is not None:
            pipe = pipe.filter(partial(has_kept_label, request, targets))
        # Names are shuffled, then dealt to ranks and workers, before any file is opened.
        pipe = pipe.shuffle(buffer_size=len(paths)).sharding_filter()
        pipe = open_files(pipe, request).map(partial(decode, request, targets))
        loader = DataLoader(pipe, shuffle=True, **loader_arguments(request, self.options))
        return lambda _: loader
