"""Load loose files with SPDL's pipeline of threads."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..api import Batch, Epochs, Library, Request
from ..pipeline.buckets import REQUESTS_IN_FLIGHT
from .shared.loading import collate_for_device, rank_order
from .shared.loose_files import ImageFiles, LooseFiles


class SPDL(LooseFiles):
    label = "SPDL"
    colour = "#332288"
    distribution = "spdl"
    worker_kind = "threads"
    workers_mean = "threads"
    last_release = "2026-10"
    guide = "https://facebookresearch.github.io/spdl/main/getting_started/intro.html"
    stock = "One stage, which reads and decodes a batch"
    tuned = "From S3, a stage of its own fetches in 16 threads a worker"
    shuffles, filters = "With a sampler", "An index of the labels"
    s3_modules = ("boto3",)
    unsupported = {"workers=0": "SPDL runs each stage in a pool of at least one thread"}
    departures = {
        "`max_failures=0`": "it would skip a sample that raises, and end the epoch as usual",
        "A source of batches, not `aggregate`": "passing each index through its event loop is slow",
        "The shared transform, not `spdl.io`": "that needs FFmpeg's libraries, which its wheel lacks",
    }

    @dataclass(frozen=True)
    class Options(Library.Options):
        buffer_size: int = 3

    def load(self) -> None:
        import spdl.pipeline  # noqa: F401

    def open(self, request: Request) -> Epochs:
        from spdl.pipeline import PipelineBuilder
        from torch.utils.data import BatchSampler

        files = ImageFiles(request)

        def decode_batch(fetched: Iterable[Any]) -> Batch:
            return collate_for_device(request, list(map(files.decode, fetched)))

        def load_batch(indexes: list[int]) -> Batch:
            return decode_batch(map(files.fetch, indexes))

        fetchers = REQUESTS_IN_FLIGHT * request.workers if request.s3 and request.is_tuned else 0

        def epoch(number: int) -> Iterator[Batch]:
            order, stages = rank_order(len(files), request, number), PipelineBuilder()
            if fetchers:
                stages.add_source(order).pipe(files.fetch, concurrency=fetchers).aggregate(request.batch_size)
            else:
                stages.add_source(BatchSampler(order, request.batch_size, drop_last=False))
            stages.pipe(decode_batch if fetchers else load_batch, concurrency=request.workers)
            stages.add_sink(self.options.buffer_size)
            pipeline = stages.build(num_threads=request.workers + fetchers, max_failures=0)
            with pipeline.auto_stop():
                yield from pipeline.get_iterator()

        return epoch
