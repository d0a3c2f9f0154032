"""Load rows from MDS shards with MosaicML Streaming."""

from pathlib import Path
from typing import Any

from ...api import Epochs
from .. import mosaic as for_images
from . import Corpus, Remainder, TextLibrary, TextRequest


def collate(rows: list[dict[str, Any]]) -> dict[str, Any]:
    import numpy as np
    import torch

    return {"input_ids": torch.from_numpy(np.stack([row["tokens"] for row in rows]).astype("int64"))}


class MosaicText(TextLibrary):
    label = for_images.Mosaic.label
    colour = for_images.Mosaic.colour
    distribution = for_images.Mosaic.distribution
    format = "text_mds"
    maintained = for_images.Mosaic.maintained
    effort = 5
    guide = "https://docs.mosaicml.com/projects/streaming/en/stable/distributed_training/fast_resumption.html"
    stock = "A `Stream` for each source, with its `proportion`, in a `StreamingDataLoader`"
    resumes = "`StreamingDataLoader.state_dict`"
    unsupported = {"online": "it has no packer"}
    write_options = ()
    s3_modules = for_images.Mosaic.s3_modules
    departures = for_images.Mosaic.departures

    def load(self) -> None:
        for_images.Mosaic().load()

    def write(self, corpus: Corpus, folder: Path) -> None:  # type: ignore[override]
        from streaming import MDSWriter

        columns = {"tokens": f"ndarray:{corpus.dtype}:{corpus.length}"}
        for source in corpus.sources:
            rows = corpus.blocks(source)
            limit = max(rows.nbytes // len(corpus.shards(source)), 4 * rows[0].nbytes + 1024)
            with MDSWriter(out=str(folder / source.folder), columns=columns, size_limit=limit) as writer:
                for row in rows:
                    writer.write({"tokens": row})

    def open(self, request: TextRequest) -> Epochs:  # type: ignore[override]
        from streaming import Stream, StreamingDataLoader, StreamingDataset

        streams = []
        for source, location, weight in zip(
            request.corpus.sources, request.locations, request.weights, strict=True
        ):
            place = for_images.place_of(location, request.s3, request.cache_dir / source.folder)
            streams.append(Stream(**place, proportion=weight if request.is_mixed else None))
        dataset = StreamingDataset(
            streams=streams, batch_size=request.batch_size, shuffle=True, shuffle_seed=request.seed
        )
        loader = StreamingDataLoader(
            dataset,
            batch_size=request.batch_size,
            num_workers=request.workers,
            collate_fn=collate,
            worker_init_fn=lambda _: for_images.renew_clients(dataset),
        )
        if request.states:
            loader.load_state_dict(request.state)
        return lambda _: loader

    def remainder(self, request: TextRequest) -> Remainder:
        return Remainder(repeated=request.ranks - 1, reason="it evens out the ranks")
