"""Load LitData's chunks with its streaming loader."""

import json
import math
import multiprocessing
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..api import Epochs, Library, Request, Samples
from ..pipeline.buckets import aws_arguments
from ..samples import as_plain
from .shared.loading import LoaderOptions, loader_arguments, restored
from .shared.loose_files import TARGETS, kept_ids, read_targets
from .shared.rows import decode_row, row_of
from .shared.shards import shard_count

CHUNKS_AHEAD = 8


def row_at(samples: Samples, id: int) -> dict[str, Any]:
    return row_of(samples[id])


class LitData(Library):
    label = "LitData"
    colour = "#792EE5"
    distribution = "litdata"
    format = "litdata"
    last_release = "2026-12"
    guide = "https://github.com/Lightning-AI/litData#readme"
    stock = "`StreamingDataLoader`"
    tuned = "`max_pre_download=8`"
    shuffles, filters = "Chunks, then within each", "`subset`, from an index of the labels"
    resumes = "`StreamingDataLoader.state_dict`"
    write_options = ("chunk_mb",)
    s3_modules = ("boto3", "obstore")
    departures = {
        "`batch_decode=0`": "it takes JPEGs that are stored as bytes for text, and would unpack 256 at once",
        "`drop_last=False`": "with several ranks it would drop up to a batch from each",
        "`keep_data_ordered=True`": "`subset` goes by a sample's place",
        "Tuned, each worker is told its epoch": "one that lasts repeats the order of an unfinished epoch",
        "`allow_http`, a private setting": "it refuses an endpoint without TLS",
    }

    @dataclass(frozen=True)
    class Options(LoaderOptions):
        chunk_mb: int = 64

    def load(self) -> None:
        os.environ["LITDATA_DISABLE_VERSION_CHECK"] = "1"
        from litdata.streaming import downloader

        downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True

    def write(self, samples: Samples, folder: Path) -> None:
        from litdata import optimize

        inputs = list(range(len(samples)))
        chunk_size = math.ceil(len(samples) / shard_count(samples, self.options.chunk_mb))
        # Each process would begin a chunk, so that their count would depend on the machine.
        workers = {"num_workers": 1, "start_method": "fork", "keep_data_ordered": True}
        optimize(partial(row_at, samples), inputs, str(folder), chunk_size=chunk_size, **workers)
        (folder / TARGETS).write_text(json.dumps([as_plain(sample.target) for sample in samples]))

    def open(self, request: Request) -> Epochs:
        from litdata import StreamingDataLoader, StreamingDataset

        s3 = request.s3
        access = {**aws_arguments(s3), "region_name": s3.region} if s3 else None
        remote = {"cache_dir": str(request.cache_dir), "storage_options": access} if s3 else {}
        order = {"shuffle": True, "drop_last": False, "seed": request.seed}
        reading = {"batch_decode": 0} | ({"max_pre_download": CHUNKS_AHEAD} if request.is_tuned else {})
        current = multiprocessing.RawValue("q")

        class ToldItsEpoch(StreamingDataset):
            def __iter__(self) -> Any:
                self.current_epoch = current.value
                return super().__iter__()

        dataset = (ToldItsEpoch if request.is_tuned else StreamingDataset)(
            request.location, transform=partial(decode_row, request), **order, **reading, **remote
        )
        if request.keep is not None:
            dataset = dataset.subset(kept_ids(read_targets(request), request))
        loader = restored(StreamingDataLoader(dataset, **loader_arguments(request, self.options)), request)

        def epoch(_: int) -> Any:
            current.value += 1  # as the loader counts them, for its state
            return loader

        return epoch
