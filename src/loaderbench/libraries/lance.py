"""Load Lance's map-style data set in the DataLoader that it recommends."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from ..api import Epochs, Library, Request, Samples
from ..pipeline.buckets import aws_arguments
from ..samples import labels_of
from .shared.loading import LoaderOptions, sampled_epochs
from .shared.rows import collate_rows, row_of

ROWS_A_BATCH = 256


class Lance(Library):
    label = "Lance"
    colour = "#FF734A"
    distribution = "pylance"
    format = "lance"
    last_release = "2026-11"
    guide = "https://lance.org/integrations/pytorch/"
    stock = "`SafeLanceDataset`, in spawned workers that last"
    shuffles, filters = "With a sampler", "A query"
    write_options = ()

    @dataclass(frozen=True)
    class Options(LoaderOptions):
        persistent_workers: bool = True  # as in its `get_safe_loader`

    def load(self) -> None:
        import lance.torch.data  # noqa: F401

    def write(self, samples: Samples, folder: Path) -> None:
        import lance
        import pyarrow as pa

        columns = {"id": pa.int64(), "image": pa.large_binary(), "target": pa.string()}
        schema = pa.schema(columns | {"labels": pa.list_(pa.int64())})
        rows = (row_of(sample) | {"labels": labels_of(sample.target)} for sample in samples)
        parts = iter(lambda: list(islice(rows, ROWS_A_BATCH)), [])
        lance.write_dataset((pa.RecordBatch.from_pylist(part, schema) for part in parts), folder, schema)

    def open(self, request: Request) -> Epochs:
        import lance
        from lance.torch.data import SafeLanceDataset
        from torch.utils.data import Subset

        s3 = request.s3
        access = {**aws_arguments(s3), "aws_region": s3.region, "allow_http": "true"} if s3 else {}
        if "endpoint_url" in access:
            access["aws_endpoint"] = access.pop("endpoint_url")
        options = {"storage_options": access, "default_scan_options": {"columns": ["id", "image", "target"]}}
        dataset = SafeLanceDataset(request.location, dataset_options=options)
        if request.keep is not None:
            query = f"array_has_any(labels, {sorted(request.keep)})"
            kept = lance.dataset(request.location, storage_options=access).to_table(["id"], query)
            dataset = Subset(dataset, kept["id"].to_pylist())
        # Lance's threads do not survive a fork.
        context = "spawn" if request.workers else None
        collate = partial(collate_rows, request)
        return sampled_epochs(
            dataset, request, self.options, collate_fn=collate, multiprocessing_context=context
        )
