"""Load Arrow shards with Hugging Face Datasets: mapped into memory from a disk, and streamed from S3."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ..api import Epochs, Library, Request, Samples
from .shared.loading import data_loader, loader_arguments, sampled_epochs
from .shared.locations import fsspec_options
from .shared.rows import collate_rows, is_kept_row, row_of
from .shared.shards import ShardOptions, shard_ranges


@contextlib.contextmanager
def no_progress_bars() -> Iterator[None]:
    import datasets

    with contextlib.ExitStack() as stack:
        if datasets.is_progress_bar_enabled():
            stack.callback(datasets.enable_progress_bars)
            datasets.disable_progress_bars()
        yield


class HFDatasets(Library):
    label = "HF Datasets"
    colour = "#FFB000"
    distribution = "datasets"
    format = "arrow"
    last_release = "2026-11"
    guide = "https://huggingface.co/docs/datasets/use_with_pytorch"
    stock = "A DataLoader over the mapped set, or over the stream"
    shuffles = "With a sampler; from S3, shards and a buffer of 1,000"
    filters = "`filter` on the labels' column; from S3, on the stream"
    resumes = "In Torchdata's `StatefulDataLoader`"
    write_options = ("shard_mb",)
    s3_modules = ("s3fs",)
    resume_modules = ("torchdata.stateful_dataloader",)
    departures = {
        "To resume a stream, only its shards are shuffled": "its state leaves out what the buffer holds",
        "A fixed seed for the stream's shuffle": "without one, ranks repeat and lose samples",
        "`max_buffer_input_shards=1`": "interleaving ten shards leaves too few for the workers",
        "`keep_in_memory` for the filter": "it would write its cache into the data's folder",
    }
    Options = ShardOptions

    def load(self) -> None:
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        import datasets

        datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = (
            False  # its only request for files that are not on the Hub
        )

    def write(self, samples: Samples, folder: Path) -> None:
        from datasets import Dataset

        with tempfile.TemporaryDirectory(dir=folder) as cache, no_progress_bars():
            dataset = Dataset.from_generator(
                lambda: map(row_of, samples), cache_dir=cache, fingerprint="rows"
            )
            dataset.save_to_disk(folder, num_shards=len(shard_ranges(samples, self.options.shard_mb)))

    @no_progress_bars()
    def open(self, request: Request) -> Epochs:
        from datasets import load_dataset, load_from_disk
        from datasets.distributed import split_dataset_by_node

        def filtered(dataset: Any, **how: bool) -> Any:
            def is_wanted(target: str) -> bool:
                return is_kept_row(request, {"target": target})

            return (
                dataset if request.keep is None else dataset.filter(is_wanted, input_columns="target", **how)
            )

        collate = partial(collate_rows, request)
        if not request.s3:
            dataset = filtered(load_from_disk(request.location), keep_in_memory=True)
            return sampled_epochs(dataset, request, self.options, collate_fn=collate)

        place = {"data_files": f"{request.location}/*.arrow", "storage_options": fsspec_options(request.s3)}
        stream = filtered(
            load_dataset("arrow", split="train", streaming=True, cache_dir=request.cache_dir, **place)
        )
        buffer = 1 if request.resumes else self.options.shuffle_buffer
        stream = stream.shuffle(request.seed, buffer_size=buffer, max_buffer_input_shards=1)
        stream = split_dataset_by_node(stream, request.rank, request.ranks)
        loader = data_loader(
            request, stream, **loader_arguments(request, self.options) | {"collate_fn": collate}
        )

        def epoch(number: int) -> Any:
            stream.set_epoch(number)
            return loader

        return epoch
