"""Load loose files with Torchdata's nodes, which replaced its DataPipes."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from ..api import Batch, Epochs, Library, Request
from .shared.loading import collate_for, rank_order, restored
from .shared.loose_files import ImageFiles, LooseFiles, image_files


def load_batch(files: ImageFiles, indexes: list[int]) -> Batch:
    return collate_for(files.request)(files.items_at(indexes))


class TorchdataNodes(LooseFiles):
    label = "Torchdata nodes"
    colour = "#8C510A"
    distribution = "torchdata"
    worker_kind = "threads"
    zero_workers_load_ahead = True
    workers_mean = "threads; 0 loads in one background thread"
    last_release = "2025-02"
    guide = "https://docs.pytorch.org/data/main/getting_started_with_torchdata_nodes.html"
    stock = "`ParallelMapper` over batches, and a `Prefetcher`"
    tuned = "From S3, each batch is fetched in 16 threads a worker"
    shuffles, filters = "With a sampler", "An index of the labels"
    resumes = "`Loader.state_dict`, with `in_order=True`"
    s3_modules = ("boto3",)
    departures = {
        "`drop_last=False`": "`Batcher` would drop the last samples",
        "`in_order=False`": "a finished batch need not wait for a slower one",
    }

    @dataclass(frozen=True)
    class Options(Library.Options):
        prefetch_factor: int = 2

    def load(self) -> None:
        import torchdata.nodes  # noqa: F401

    def open(self, request: Request) -> Epochs:
        from torchdata import nodes

        files = image_files(request)

        def epoch(number: int) -> Any:
            node = nodes.SamplerWrapper(rank_order(len(files), request, number))
            node = nodes.Batcher(node, request.batch_size, drop_last=False)
            # Threads, its default: forked processes hang at random.
            node = nodes.ParallelMapper(
                node, partial(load_batch, files), request.workers, in_order=request.resumes
            )
            if request.device != "cpu":
                node = nodes.PinMemory(node)
            return restored(nodes.Loader(nodes.Prefetcher(node, self.options.prefetch_factor)), request)

        return epoch
