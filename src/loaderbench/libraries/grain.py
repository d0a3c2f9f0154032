"""Load one ArrayRecord file with Grain, or from S3 loose files."""

import json
import os
import pickle
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..api import Epochs, Library, Request, Resumable, Samples
from ..pipeline.buckets import REQUESTS_IN_FLIGHT
from ..samples import as_plain
from .pytorch import PyTorch
from .shared.loading import collate_for, collate_for_device
from .shared.loose_files import TARGETS, ImageFiles, kept_ids, read_targets
from .shared.rows import decode_row, row_of

FILE = "samples.array_record"


class Grain(Library):
    label = "Grain"
    colour = "#44AA99"
    distribution = "grain"
    format = "arrayrecord"
    worker_kind = "threads"
    workers_mean = "threads; 0 loads in the training process"
    last_release = "2026-11"
    guide = "https://google-grain.readthedocs.io/en/latest/tutorials/dataset_basic_tutorial.html"
    stock = "`MapDataset`, read in threads"
    tuned = "`ThreadPrefetchIterDataset` makes the batches; from S3, 16 threads a worker"
    shuffles, filters = "A permutation of all samples", "An index of the labels"
    resumes = "Its iterator's `get_state`"
    write_options = ()
    remote_writer = PyTorch
    s3_modules = ("boto3",)
    departures = {
        "Loose files, from S3": "ArrayRecord opens local files and gs://, but not s3://",
        "`group_size:1,uncompressed`": "each record is read alone, and a JPEG does not compress",
        "A new seed for each epoch": "iterating again would repeat the order",
        "Threads, unless `processes` is set": "`mp_prefetch` starts Python anew for each epoch",
    }

    @dataclass(frozen=True)
    class Options(Library.Options):
        prefetch_buffer_size: int = 500
        processes: int = 0

    def load(self) -> None:
        os.environ.pop("ENABLE_PYGRAIN_PROMETHEUS_TELEMETRY", None)
        import grain  # noqa: F401
        from absl import flags

        flags.FLAGS.mark_as_parsed()  # as absl.app.run would

    def write(self, samples: Samples, folder: Path) -> None:
        from array_record.python.array_record_module import ArrayRecordWriter

        writer = ArrayRecordWriter(str(folder / FILE), "group_size:1,uncompressed")
        targets = []
        for sample in samples:
            targets.append(as_plain(sample.target))
            writer.write(pickle.dumps(row_of(sample)))
        writer.close()
        (folder / TARGETS).write_text(json.dumps(targets))

    def open(self, request: Request) -> Epochs:
        import grain

        if request.s3:
            items = grain.MapDataset.source(ImageFiles(request))
        else:
            records = grain.sources.ArrayRecordDataSource(f"{request.location}/{FILE}")
            if request.keep is None:
                stored = grain.MapDataset.source(records)
            else:
                kept = kept_ids(read_targets(request), request)
                stored = grain.MapDataset.source(kept).map(records.__getitem__)
            items = stored.map(pickle.loads).map(partial(decode_row, request))
        threads = request.workers * (REQUESTS_IN_FLIGHT if request.s3 and request.is_tuned else 1)
        reading = grain.ReadOptions(threads, self.options.prefetch_buffer_size if threads else 0)
        # Pinned memory would not stay so on its way from another process.
        collate = collate_for(request) if self.options.processes else partial(collate_for_device, request)

        def epoch(number: int) -> Any:
            share = items.shuffle(request.seed + number)[request.rank :: request.ranks]
            batches = share.to_iter_dataset(reading).batch(request.batch_size, batch_fn=collate)
            if request.is_tuned and threads:
                batches = grain.experimental.ThreadPrefetchIterDataset(batches, prefetch_buffer_size=2)
            batches = batches.mp_prefetch(grain.MultiprocessingOptions(self.options.processes))
            if not request.resumes:
                return batches
            iterator = iter(batches)
            if request.state is not None:
                iterator.set_state(request.state)
            return Resumable(iterator, iterator.get_state)

        return epoch
