"""Load Deep Lake 4 as a map-style data set in PyTorch's DataLoader."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from loaderbench.api import Epochs, Library, Request, Samples
from loaderbench.libraries.shared.loading import Item, LoaderOptions, sampled_epochs
from loaderbench.libraries.shared.locations import activeloop_creds

ROWS_AN_APPEND = 1000


def decode(request: Request, row: Any) -> Item:
    detection = request.task == "detection"
    target = {"boxes": row["boxes"], "labels": row["labels"]} if detection else row["label"]
    return *request.transform(row.get_bytes("image"), target), int(row["id"])


class DeepLake(Library):
    label = "Deep Lake"
    colour = "#56B4E9"
    distribution = "deeplake"
    format = "deeplake"
    shuffles, filters = "With a sampler", "A query"
    write_options = ()
    Options = LoaderOptions

    def load(self) -> None:
        # Its crash reporter has no switch, but gives up when its folder's name is taken by a file.
        reporter = Path(tempfile.gettempdir(), "indra", ".sentry-native")
        reporter.parent.mkdir(exist_ok=True)
        reporter.touch()
        import deeplake  # noqa: F401

    def write(self, samples: Samples, folder: Path) -> None:
        import deeplake
        from deeplake import types

        dataset = deeplake.create(str(folder))
        dataset.add_column("id", "int64")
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
        return sampled_epochs(dataset.pytorch(transform=partial(decode, request)), request, self.options)
