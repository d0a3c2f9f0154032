"""Load LitData's chunks with its streaming loader."""

import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from loaderbench.api import Epochs, Library, Request, Samples
from loaderbench.libraries.shared.loading import LoaderOptions, is_kept, loader_arguments
from loaderbench.libraries.shared.locations import aws_arguments, read_bytes
from loaderbench.libraries.shared.loose_files import TARGETS
from loaderbench.libraries.shared.rows import decode_row, row_of
from loaderbench.samples import as_plain
from loaderbench.system.limits import usable_cores


def row_at(samples: Samples, id: int) -> dict[str, Any]:
    return row_of(samples[id])


class LitData(Library):
    label = "LitData"
    colour = "#792EE5"
    distribution = "litdata"
    format = "litdata"
    shuffles, filters = "Chunks, then within each", "`subset`, from an index of the labels"
    write_options = ("chunk_mb",)
    s3_modules = ("boto3", "obstore")
    departures = {
        "`drop_last=False`": "with several ranks it would drop up to a batch from each",
        "`keep_data_ordered=True`": "`subset` goes by a sample's place",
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

        inputs, chunk_bytes = list(range(len(samples))), f"{self.options.chunk_mb}MB"
        processes = min(usable_cores(), len(inputs))
        workers = {"num_workers": processes, "start_method": "fork", "keep_data_ordered": True}
        optimize(partial(row_at, samples), inputs, str(folder), chunk_bytes=chunk_bytes, **workers)
        (folder / TARGETS).write_text(json.dumps([as_plain(sample.target) for sample in samples]))

    def open(self, request: Request) -> Epochs:
        from litdata import StreamingDataLoader, StreamingDataset

        s3 = request.s3
        access = {**aws_arguments(s3), "region_name": s3.region} if s3 else None
        remote = {"cache_dir": str(request.cache_dir), "storage_options": access} if s3 else {}
        order = {"shuffle": True, "drop_last": False, "seed": request.seed}
        dataset = StreamingDataset(
            request.location, transform=partial(decode_row, request), **order, **remote
        )
        if request.keep is not None:
            targets = json.loads(read_bytes(f"{request.location}/{TARGETS}", s3))
            kept = [id for id, target in enumerate(targets) if is_kept(target, request.keep)]
            dataset = dataset.subset(kept)
        loader = StreamingDataLoader(dataset, **loader_arguments(request, self.options))
        return lambda _: loader
