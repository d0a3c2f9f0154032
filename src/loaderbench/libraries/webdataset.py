"""Load tar shards with WebDataset."""

import json
import random
from functools import partial
from pathlib import Path
from typing import Any

from ..api import Epochs, Library, Request, Samples, Target
from ..samples import as_plain
from .shared.loading import Item, is_kept, loader_arguments
from .shared.locations import open_stream, read_bytes
from .shared.shards import ShardOptions, ShardShuffle, shard_ranges

SHARD_LIST = "shards.json"


def target_of(sample: dict[str, Any]) -> Target:
    return json.loads(sample["json"]) if "json" in sample else int(sample["cls"])


def has_kept_label(request: Request, sample: dict[str, Any]) -> bool:
    return is_kept(target_of(sample), request.keep)


def decode(request: Request, sample: dict[str, Any]) -> Item:
    return *request.transform(sample["jpg"], target_of(sample)), int(sample["__key__"])


class WebDataset(Library):
    label = "WebDataset"
    colour = "#0072B2"
    distribution = "webdataset"
    format = "tar"
    write_options = ("shard_mb",)
    last_release = "2025-06"
    guide = "https://github.com/webdataset/webdataset#readme"
    stock = "A pipeline of shards in a `WebLoader`"
    shuffles, filters = "Shards, then a buffer of 1,000", "The stream, before decoding"
    departures = {
        "An explicit `DataPipeline`": "`shardshuffle` gives a rank the same shards in every epoch",
        "The buffer draws from `random`": "the DataLoader seeds that, and its own follows the clock",
        "`s3://` through boto3": "the documented `pipe:aws s3 cp` starts a process for each shard",
    }
    s3_modules = ("boto3",)
    Options = ShardOptions

    def load(self) -> None:
        import webdataset  # noqa: F401

    def write(self, samples: Samples, folder: Path) -> None:
        import webdataset as wds

        extension = "json" if samples.task == "detection" else "cls"
        names = []
        for number, ids in enumerate(shard_ranges(samples, self.options.shard_mb)):
            names.append(f"shard-{number:06d}.tar")
            with (folder / names[-1]).open("wb") as file, wds.TarWriter(file, mtime=0) as shard:
                for sample in (samples[id] for id in ids):
                    target = as_plain(sample.target)
                    shard.write({"__key__": str(sample.id), "jpg": sample.image, extension: target})
        (folder / SHARD_LIST).write_text(json.dumps(names))

    def open(self, request: Request) -> Epochs:
        import webdataset as wds

        wds.gopen_schemes["s3"] = lambda url, *_, **__: open_stream(url, request.s3)
        names = json.loads(read_bytes(f"{request.location}/{SHARD_LIST}", request.s3))
        urls = [f"{request.location}/{name}" for name in names]
        shuffle = ShardShuffle(request.seed)
        dataset = wds.DataPipeline(
            wds.SimpleShardList(urls),
            shuffle,
            wds.split_by_node,
            wds.split_by_worker,
            wds.tarfile_to_samples(),
            *([] if request.keep is None else [wds.select(partial(has_kept_label, request))]),
            wds.shuffle(self.options.shuffle_buffer, rng=random),
            wds.map(partial(decode, request)),
        )
        loader = wds.WebLoader(dataset, **loader_arguments(request, self.options))
        return shuffle.epochs_of(loader)
