"""Load loose files with SPDL's pipeline of threads."""

from collections.abc import Iterator
from dataclasses import dataclass

from loaderbench.api import Batch, Epochs, Library, Request
from loaderbench.libraries.shared.loading import collate, rank_order
from loaderbench.libraries.shared.loose_files import ImageFiles, LooseFiles


class SPDL(LooseFiles):
    label = "SPDL"
    colour = "#332288"
    distribution = "spdl"
    worker_kind = "threads"
    workers_mean = "threads"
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

        def load_batch(indexes: list[int]) -> Batch:
            batch = collate([files[index] for index in indexes])
            return batch if request.device == "cpu" else batch._replace(images=batch.images.pin_memory())

        def epoch(number: int) -> Iterator[Batch]:
            pipeline = (
                PipelineBuilder()
                .add_source(BatchSampler(rank_order(len(files), request, number), request.batch_size, False))
                .pipe(load_batch, concurrency=request.workers)
                .add_sink(self.options.buffer_size)
                .build(num_threads=request.workers, max_failures=0)
            )
            with pipeline.auto_stop():
                yield from pipeline.get_iterator()

        return epoch
