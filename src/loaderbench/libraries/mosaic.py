"""Load MDS shards with MosaicML Streaming."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from ..api import Epochs, Library, Request, S3Access, Samples
from .shared.loading import Item, LoaderOptions, loader_arguments, restored
from .shared.locations import export_credentials
from .shared.rows import decode_row, is_kept_row, row_of
from .shared.shards import shard_count

ROW_BYTES = 32  # about what a row holds beside its image
SMALLEST_SHARD_BYTES = 1 << 16
NAMES_A_NODE = 1000


def place_of(location: str, s3: S3Access | None, cache: Path) -> dict[str, Any]:
    """Return the arguments that tell a stream where its shards are, and let it reach their bucket."""
    if not s3:
        return {"local": location}
    export_credentials(s3)
    if s3.endpoint_url:
        os.environ["S3_ENDPOINT_URL"] = s3.endpoint_url  # which boto3 itself ignores
    return {"remote": location, "local": str(cache)}


def renew_clients(dataset: Any) -> None:
    for stream in dataset.streams:
        stream._downloader.clean_up()


class Mosaic(Library):
    label = "Mosaic"
    colour = "#AA4499"
    distribution = "mosaicml-streaming"
    format = "mds"
    maintained = False
    last_release = "2025-07"
    guide = "https://docs.mosaicml.com/projects/streaming/en/stable/getting_started/quick_start.html"
    stock = "`StreamingDataset` in a DataLoader"
    shuffles, filters = "Its `py1e` algorithm", "The stream, before decoding"
    resumes = "`StreamingDataLoader.state_dict`"
    unsupported = {
        "filtered_resume": "its state counts the samples that came, and not those that a filter dropped"
    }
    write_options = ("shard_mb",)
    s3_modules = ("boto3",)
    departures = {
        "A new S3 client in each worker": "they would share their parent's socket, and corrupt shards"
    }

    @dataclass(frozen=True)
    class Options(LoaderOptions):
        shard_mb: int = 64

    def load(self) -> None:
        import streaming  # noqa: F401

    def write(self, samples: Samples, folder: Path) -> None:
        from streaming import MDSWriter

        columns = {"id": "int", "image": "bytes", "target": "str"}
        share = (samples.image_bytes + ROW_BYTES * len(samples)) // shard_count(
            samples, self.options.shard_mb
        )
        # A first sample over the limit would leave an empty shard before it.
        size_limit = max(share, len(samples[0].image) + SMALLEST_SHARD_BYTES)
        with MDSWriter(out=str(folder), columns=columns, size_limit=size_limit) as writer:
            for sample in samples:
                writer.write(row_of(sample))

    def open(self, request: Request) -> Epochs:
        from streaming import StreamingDataLoader, StreamingDataset
        from torch.utils.data import DataLoader

        class Items(StreamingDataset):
            def __iter__(self) -> Iterator[Item]:
                return (decode_row(request, row) for row in super().__iter__() if is_kept_row(request, row))

        place = place_of(request.location, request.s3, request.cache_dir)
        # Nodes that are containers may share /dev/shm, where each would take the first free name.
        names = partial(itertools.count, NAMES_A_NODE * (request.rank // request.local_ranks))
        with mock.patch("streaming.base.shared.prefix._each_prefix_int", names):
            dataset = Items(**place, batch_size=request.batch_size, shuffle=True, shuffle_seed=request.seed)
        kind = StreamingDataLoader if request.resumes else DataLoader
        arguments = loader_arguments(request, self.options)
        loader = restored(
            kind(dataset, worker_init_fn=lambda _: renew_clients(dataset), **arguments), request
        )
        return lambda _: loader
