"""The format of libraries that have none: a JPEG file a sample, and one file of targets."""

import json
from pathlib import Path

from loaderbench.api import Library, Samples
from loaderbench.samples import as_plain

TARGETS = "targets.json"


def image_name(id: int) -> str:
    return f"images/{id // 1000:05d}/{id}.jpg"


def id_in(path: str) -> int:
    return int(path.rpartition("/")[2].removesuffix(".jpg"))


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
