"""Load one ArrayRecord file with Grain."""

import os
import pickle
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from loaderbench.api import Epochs, Library, Request, Samples
from loaderbench.libraries.shared.loading import collate
from loaderbench.libraries.shared.rows import decode_row, is_kept_row, row_of

FILE = "samples.array_record"


class Grain(Library):
    label = "Grain"
    colour = "#44AA99"
    distribution = "grain"
    format = "arrayrecord"
    worker_kind = "threads"
    workers_mean = "threads; 0 loads in the training process"
    shuffles, filters = "A permutation of all samples", "The records, before decoding"
    write_options = ()
    unsupported = {"remote": "ArrayRecord opens local files and gs://, but not s3://"}
    departures = {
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
        for sample in samples:
            writer.write(pickle.dumps(row_of(sample)))
        writer.close()

    def open(self, request: Request) -> Epochs:
        import grain

        source = grain.MapDataset.source(grain.sources.ArrayRecordDataSource(f"{request.location}/{FILE}"))
        buffer_size = self.options.prefetch_buffer_size if request.workers else 0
        reading = grain.ReadOptions(request.workers, buffer_size)

        def epoch(number: int) -> Any:
            rows = source.shuffle(request.seed + number)[request.rank :: request.ranks].map(pickle.loads)
            if request.keep is not None:
                rows = rows.filter(partial(is_kept_row, request))
            items = rows.map(partial(decode_row, request)).to_iter_dataset(reading)
            batches = items.batch(request.batch_size, batch_fn=collate)
            return batches.mp_prefetch(grain.MultiprocessingOptions(self.options.processes))

        return epoch
