"""Store a JPEG file for each sample and one file of targets, for libraries that have no format."""

import json
from pathlib import Path

from loaderbench.api import Library, Request, Samples
from loaderbench.libraries.shared.loading import Item, is_kept
from loaderbench.libraries.shared.locations import read_bytes
from loaderbench.samples import as_plain

TARGETS = "targets.json"


def image_name(id: int) -> str:
    return f"images/{id // 1000:05d}/{id}.jpg"


def id_in(path: str) -> int:
    return int(path.rpartition("/")[2].removesuffix(".jpg"))


class ImageFiles:
    """Gives the samples that pass the filter as a map-style data set."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.targets = json.loads(read_bytes(f"{request.location}/{TARGETS}", request.s3))
        self.ids = [id for id, target in enumerate(self.targets) if is_kept(target, request.keep)]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> Item:
        id = self.ids[index]
        image = read_bytes(f"{self.request.location}/{image_name(id)}", self.request.s3)
        return *self.request.transform(image, self.targets[id]), id


class LooseFiles(Library):
    format = "files"
    write_options = ()
    # No library takes part in writing, so adapters in different environments share one copy.
    writes_alike_everywhere = True

    def write(self, samples: Samples, folder: Path) -> None:
        targets = []
        for sample in samples:
            path = folder / image_name(sample.id)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(sample.image)
            targets.append(as_plain(sample.target))
        (folder / TARGETS).write_text(json.dumps(targets))
