"""Load Deep Lake 4 as a map-style data set in PyTorch's DataLoader."""

import tempfile
from pathlib import Path
from typing import Any

from ..api import Epochs, Library, Request, Samples
from .shared.loading import Item, LoaderOptions, sampled_epochs
from .shared.locations import activeloop_creds
from .shared.variables import variables_set

ROWS_AN_APPEND = 1000


class Batches:
    """Reads each batch's rows with one asynchronous call for each column."""

    def __init__(self, dataset: Any, request: Request) -> None:
        self._dataset, self._request = dataset, request

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitems__(self, indexes: list[int]) -> list[Item]:
        has_boxes = self._request.task == "detection"
        names = ("id", "boxes", "labels") if has_boxes else ("id", "label")
        reads = [self._dataset["image"].get_bytes_async(indexes)]
        reads += [self._dataset[name].get_async(indexes) for name in names]
        images, ids, *columns = (read.result() for read in reads)
        targets = [dict(zip(names[1:], row, strict=True)) for row in zip(*columns, strict=True)]
        return [
            (*self._request.transform(image, target if has_boxes else target["label"]), int(id))
            for image, target, id in zip(images, targets, ids, strict=True)
        ]


class DeepLake(Library):
    label = "Deep Lake"
    colour = "#56B4E9"
    distribution = "deeplake"
    format = "deeplake"
    last_release = "2026-08"
    guide = "https://docs.deeplake.ai/latest/advanced/best-practices/"
    stock = "A DataLoader, with `get_async` on each batch's rows"
    tuned = "Its cache in memory lasts as long as the workers do"
    shuffles, filters = "With a sampler", "A query"
    write_options = ()
    departures = {"Batches of rows, not `.pytorch()`": "that reads a row at a time, against its docs' advice"}
    Options = LoaderOptions

    def load(self) -> None:
        # Its crash reporter has no switch, but gives up when its folder's name is taken by a file.
        with tempfile.TemporaryDirectory() as folder, variables_set(TMPDIR=folder):
            Path(folder, "indra").mkdir()
            Path(folder, "indra", ".sentry-native").touch()
            import deeplake  # noqa: F401

    def write(self, samples: Samples, folder: Path) -> None:
        import deeplake
        from deeplake import types

        dataset = deeplake.create(str(folder))
        dataset.add_column("id", "int64")
        # The column keeps any file's bytes as they are, and `get_bytes_async` does not decode them.
        dataset.add_column("image", types.Image(sample_compression="jpeg"))
        if samples.task == "detection":
            dataset.add_column("boxes", types.BoundingBox())
            dataset.add_column("labels", types.Array("int64", dimensions=1))
        else:
            dataset.add_column("label", "int64")
        for start in range(0, len(samples), ROWS_AN_APPEND):
            part = [samples[id] for id in range(start, min(start + ROWS_AN_APPEND, len(samples)))]
            columns = {"id": [sample.id for sample in part], "image": [sample.image for sample in part]}
            if samples.task == "detection":
                columns |= {name: [sample.target[name] for sample in part] for name in ("boxes", "labels")}
            else:
                columns["label"] = [sample.target for sample in part]
            dataset.append(columns)
        dataset.commit()

    def open(self, request: Request) -> Epochs:
        import deeplake

        dataset = deeplake.open_read_only(request.location, creds=activeloop_creds(request.s3))
        if request.keep is not None:
            test = "CONTAINS(labels, {})" if request.task == "detection" else "label = {}"
            dataset = dataset.query("SELECT * WHERE " + " OR ".join(map(test.format, sorted(request.keep))))
        return sampled_epochs(Batches(dataset, request), request, self.options)
