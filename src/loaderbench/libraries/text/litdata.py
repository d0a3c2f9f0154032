"""Load rows with LitData's TokensLoader."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ...api import Epochs, Resumable
from ...pipeline.buckets import aws_arguments
from .. import litdata as for_images
from . import Corpus, Remainder, TextLibrary, TextRequest, TextSource


def rows_of(corpus: Corpus, source: TextSource, shard: range) -> Iterator[Any]:
    yield from corpus.blocks(source)[shard.start : shard.stop].astype("int32")


class LitDataText(TextLibrary):
    label = for_images.LitData.label
    colour = for_images.LitData.colour
    distribution = "litdata"
    format = "text_litdata"
    effort = 3
    guide = "https://github.com/Lightning-AI/litData#llm-training"
    stock = "`TokensLoader` and `CombinedStreamingDataset`, in a `StreamingDataLoader`"
    resumes = "`StreamingDataLoader.state_dict`"
    unsupported = {"online": "its `TokensLoader` cuts tokens that were stored ahead"}
    refusals = ("Elastic restripe is implemented for StreamingDataset",)
    write_options = ()
    s3_modules = for_images.LitData.s3_modules

    def load(self) -> None:
        for_images.LitData().load()

    def write(self, corpus: Corpus, folder: Path) -> None:  # type: ignore[override]
        from litdata import TokensLoader, optimize

        for source in corpus.sources:
            shards = corpus.shards(source)
            optimize(
                partial(rows_of, corpus, source),
                shards,
                str(folder / source.folder),
                chunk_size=max(map(len, shards)) * corpus.length,
                item_loader=TokensLoader(),
                # Each process would begin a chunk, so that their count would depend on the machine.
                num_workers=1,
                start_method="fork",
                keep_data_ordered=True,
            )

    def open(self, request: TextRequest) -> Epochs:  # type: ignore[override]
        from litdata import CombinedStreamingDataset, StreamingDataLoader, StreamingDataset, TokensLoader

        s3, remote = request.s3, dict[str, Any]()
        if s3:
            access = {**aws_arguments(s3), "region_name": s3.region}
            remote = {"cache_dir": str(request.cache_dir), "storage_options": access}
        order = {"shuffle": True, "drop_last": True, "seed": request.seed}
        sources = [
            StreamingDataset(place, item_loader=TokensLoader(request.corpus.length), **order, **remote)
            for place in request.locations
        ]
        dataset = sources[0]
        if request.is_mixed:
            dataset = CombinedStreamingDataset(sources, request.seed, request.weights, iterate_over_all=False)
        loader = StreamingDataLoader(dataset, batch_size=request.batch_size, num_workers=request.workers)
        if request.states:
            loader.load_state_dict(request.state)
        return lambda _: Resumable(({"input_ids": rows.long()} for rows in loader), loader.state_dict)

    def remainder(self, request: TextRequest) -> Remainder:
        dropped = request.batch_size * request.ranks * max(1, request.workers) - 1
        return Remainder(dropped, reason="`drop_last` gives every rank and worker as many whole batches")
