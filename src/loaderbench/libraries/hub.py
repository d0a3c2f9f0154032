"""Load with Hub 2, Deep Lake's predecessor, through its Python loader."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from ..api import Batch, Epochs, Library, Request, Samples, Target
from .shared.loading import collate_for
from .shared.locations import activeloop_creds

# Each tensor in the shuffle buffer is a separate memory mapping, of which Linux allows 65,530.
SMALLEST_SHARED_BYTES = 1 << 17


def decode(request: Request, row: dict[str, Any]) -> dict[str, Any]:
    """Transform a row into arrays and tensors, since the shuffle buffer takes no plain numbers."""
    if request.task == "detection":
        image, target = request.transform(row["image"], {"boxes": row["boxes"], "labels": row["labels"]})
        row.update((name, tensor.numpy()) for name, tensor in target.items())
    else:
        image, _ = request.transform(row["image"], row["labels"][0])
    return {**dict(row.items()), "image": image if image.nbytes >= SMALLEST_SHARED_BYTES else image.numpy()}


def collate_rows(request: Request, rows: list[dict[str, Any]]) -> Batch:
    from torch import as_tensor

    def target(row: dict[str, Any]) -> Target:
        if "boxes" in row:
            return {"boxes": as_tensor(row["boxes"]), "labels": as_tensor(row["labels"])}
        return int(row["labels"][0])

    return collate_for(request)([(as_tensor(row["image"]), target(row), int(row["id"][0])) for row in rows])


def mend_shuffling_of_views() -> None:
    """Make a filtered view keep its indexes in a list, since Hub tries to shuffle their tuple in place."""
    from hub.core.io import IOBlock

    original = IOBlock.__init__
    IOBlock.__init__ = lambda block, chunks, indexes: original(block, chunks, list(indexes))


class Hub(Library):
    label = "Hub"
    colour = "#CC79A7"
    distribution = "hub"
    format = "hub"
    maintained = False
    last_release = "2022-11"
    guide = "https://pypi.org/project/hub/2.8.5/"
    stock = "`Dataset.pytorch`"
    tuned = "Its workers cannot be made to last"
    shuffles, filters = "Chunks, then with workers a buffer of 2 GB", "A query"
    departures = {
        "`tobytes`": "so that it decodes as the others do",
        "A tensor of bytes, unless all are plain JPEGs": "a tensor of images has one format, and re-encodes",
        "A patch to `IOBlock`": "it fails to shuffle a filtered view",
    }
    write_options = ()

    @dataclass(frozen=True)
    class Options(Library.Options):
        shuffle_buffer_mb: int = 2048
        use_local_cache: bool = False

    def load(self) -> None:
        os.environ["BUGGER_OFF"] = "true"
        expand = os.path.expanduser
        # With these two files empty it reports nothing, looks for no newer version, and writes neither.
        empty = ("~/.activeloop/reporting_config.json", "~/.activeloop/pypi_version.json")
        with mock.patch("os.path.expanduser", lambda path: os.devnull if path in empty else expand(path)):
            import hub  # noqa: F401
        mend_shuffling_of_views()

    def write(self, samples: Samples, folder: Path) -> None:
        import hub
        import numpy as np

        with hub.empty(str(folder), verbose=False) as dataset:
            dataset.create_tensor("id", dtype="int64")
            if samples.are_plain_jpegs:
                dataset.create_tensor("image", htype="image", sample_compression="jpeg")
            else:
                dataset.create_tensor("image", dtype="uint8", tiling_threshold=-1)  # `tobytes` joins no tiles
            dataset.create_tensor("labels", htype="class_label", dtype="int64")
            if samples.task == "detection":
                dataset.create_tensor("boxes", htype="bbox")
            for sample in samples:
                if samples.are_plain_jpegs:
                    image = hub.core.sample.Sample(buffer=sample.image, compression="jpeg")
                else:
                    image = np.frombuffer(sample.image, np.uint8)
                target = sample.target if samples.task == "detection" else {"labels": sample.target}
                dataset.append({"id": sample.id, "image": image, **target})

    def open(self, request: Request) -> Epochs:
        import hub

        dataset = hub.load(
            request.location, read_only=True, creds=activeloop_creds(request.s3), verbose=False
        )
        if request.keep is not None:
            query = " or ".join(f"{label} in labels" for label in sorted(request.keep))
            dataset = dataset.filter(query, progressbar=False)
        # Hub splits the samples among the ranks of the process group by itself.
        loader = dataset.pytorch(
            transform=partial(decode, request),
            tobytes=["image"],
            collate_fn=partial(collate_rows, request),
            batch_size=request.batch_size,
            num_workers=request.workers,
            shuffle=True,
            buffer_size=self.options.shuffle_buffer_mb,
            use_local_cache=self.options.use_local_cache,
            pin_memory=request.device != "cpu",
            return_index=False,
        )
        return lambda _: loader
