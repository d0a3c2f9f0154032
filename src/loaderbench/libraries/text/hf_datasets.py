"""Stream rows from Parquet shards with Hugging Face Datasets."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...api import Epochs
from .. import hf_datasets
from ..shared.locations import fsspec_options
from ..shared.text_parquet import write_parquet
from . import Corpus, TextLibrary, TextRequest

SMALLEST_SHARE = 32  # a source has at least so many buffers of rows


class HFDatasetsText(TextLibrary):
    label = hf_datasets.HFDatasets.label
    colour = hf_datasets.HFDatasets.colour
    distribution = "datasets"
    format = "text_parquet"
    effort = 2
    guide = "https://huggingface.co/docs/datasets/stream"
    stock = "A stream with `shuffle`, `interleave_datasets` and `split_dataset_by_node`"
    resumes = "In Torchdata's `StatefulDataLoader`"
    unsupported = {"online": "it has no packer"}
    lacks = {"resume_other_ranks": "each rank's state is its own, and nothing deals it out anew"}
    admits = {"resume": "the examples in a shuffle buffer are lost in a resume"}
    write_options = ()
    s3_modules = ("s3fs",)
    resume_modules = ("torchdata.stateful_dataloader",)
    departures = {
        "A smaller buffer for a small corpus": "one that holds a whole epoch behaves unlike a real run's",
        "`max_buffer_input_shards=1`": hf_datasets.HFDatasets.departures["`max_buffer_input_shards=1`"],
    }

    @dataclass(frozen=True)
    class Options(TextLibrary.Options):
        shuffle_buffer: int = 1000

    def load(self) -> None:
        hf_datasets.HFDatasets().load()

    def write(self, corpus: Corpus, folder: Path) -> None:  # type: ignore[override]
        write_parquet(corpus, folder)

    @hf_datasets.no_progress_bars()
    def open(self, request: TextRequest) -> Epochs:  # type: ignore[override]
        from datasets import interleave_datasets, load_dataset
        from datasets.distributed import split_dataset_by_node
        from torchdata.stateful_dataloader import StatefulDataLoader

        fitting = min(source.rows for source in request.corpus.sources) // SMALLEST_SHARE
        buffer = max(1, min(self.options.shuffle_buffer, fitting))

        def shuffled(location: str) -> Any:
            place = {"data_files": f"{location}/*.parquet", "storage_options": fsspec_options(request.s3)}
            rows = load_dataset(
                "parquet", split="train", streaming=True, cache_dir=request.cache_dir, **place
            )
            return rows.shuffle(request.seed, buffer_size=buffer, max_buffer_input_shards=1)

        streams = list(map(shuffled, request.locations))
        stream = streams[0]
        if request.is_mixed:
            stream = interleave_datasets(streams, list(request.weights), request.seed)
        stream = split_dataset_by_node(stream, request.rank, request.ranks).with_format("torch")
        loader = StatefulDataLoader(stream, request.batch_size, num_workers=request.workers)
        if request.states:
            loader.load_state_dict(request.state)

        def epoch(number: int) -> Any:
            stream.set_epoch(number)
            return loader

        return epoch
