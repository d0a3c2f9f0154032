"""Detection data in COCO's layout."""

import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from loaderbench.datasets.listing import Entry, Listing, encode_jpeg
from loaderbench.datasets.settings import Archive
from loaderbench.datasets.standins import blotches
from loaderbench.errors import UserError

LAYOUT = "annotations/instances_train2017.json beside train2017/, or the same for another split"
CLASSES = Path(__file__).with_name("coco_classes.txt").read_text().splitlines()
OFFICIAL_COUNTS = {"train": 118_287, "val": 5_000}
DEFAULT_SPLIT = "val"  # 0.8 GB against 19
RAW_BYTES, JPEG_BYTES = 170_000, 163_000
YEAR = "2017"
ANNOTATIONS = "annotations/annotations_trainval2017"
CHECKSUMS = {
    "zips/train2017": "69a8bb58ea5f8f99d24875f21416de2e9ded3178e903f1f7603e283b9e06d929",
    "zips/val2017": "4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05",
    ANNOTATIONS: "113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268",
}
UNUSED_KEYS = ("segmentation", "coco_url", "flickr_url", "date_captured", "license", "area")

# Like the real images: about 274,000 pixels, 160 kB and 7 boxes, a third of them people.
STANDIN_SIZES = [(640, 480), (640, 427), (480, 640), (640, 426), (500, 375), (427, 640)]
STANDIN_PATCH, STANDIN_GRAIN, STANDIN_QUALITY, STANDIN_BOXES = 40, 21, 95, 7


def archives(split: str) -> list[Archive]:
    names = [ANNOTATIONS, f"zips/{split}{YEAR}"]
    return [
        Archive(url=f"http://images.cocodataset.org/{name}.zip", sha256=CHECKSUMS[name]) for name in names
    ]


def splits(root: Path) -> list[str]:
    return list(_folders(root))


def files(root: Path, split: str) -> list[Path]:
    folder = _folders(root)[split]
    names = sorted(name for name in os.listdir(folder) if not name.startswith("."))  # noqa: PTH208
    return [_annotations(folder), *(path for name in names if (path := folder / name).is_file())]


def read(root: Path, split: str) -> Listing:
    folder = _folders(root)[split]
    path = _annotations(folder)
    try:
        # Polygons are most of the file; dropping them while parsing keeps memory low.
        content = json.loads(path.read_text(encoding="utf-8-sig"), object_hook=_without_unused)
        # Ids may be numbers or text. Shorter first puts both in numeric order.
        categories = sorted(content["categories"], key=lambda own: (len(str(own["id"])), str(own["id"])))
        labels = {str(category["id"]): label for label, category in enumerate(categories)}
        entries = {
            str(image["id"]): Entry(folder / image["file_name"], {"boxes": [], "labels": []})
            for image in content["images"]
        }
        if len(entries) < len(content["images"]):
            raise ValueError("two images have the same id")
        for annotation in content["annotations"]:
            x, y, width, height = map(float, annotation["bbox"])
            if not math.isfinite(x + y + width + height):
                raise ValueError(f"a box is {annotation['bbox']}")
            target = _look_up(entries, annotation, "image_id").target
            target["boxes"].append([x, y, x + width, y + height])
            target["labels"].append(_look_up(labels, annotation, "category_id"))
        classes = [str(category["name"]) for category in categories]
    except (ValueError, KeyError, TypeError) as error:
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise UserError(f"{path} is damaged: {cause}. Mend it, or unpack or download it again.") from None
    if missing := [entry.source for entry in entries.values() if not entry.source.is_file()]:
        raise UserError(
            f"{len(missing):,} of the {len(entries):,} images in {path} are missing, such as {missing[0]}. "
            "Unpack or download them again."
        )
    return Listing(classes, list(entries.values()), Path.read_bytes)


def write_standin(root: Path, split: str, count: int, seed: int) -> None:
    folder = root / f"{split}{YEAR}"
    folder.mkdir(parents=True)
    rng = np.random.default_rng(seed)
    images, annotations = [], []
    for id in range(count):
        width, height = STANDIN_SIZES[id % len(STANDIN_SIZES)]
        pixels = blotches(rng, width, height, patch=STANDIN_PATCH, grain=STANDIN_GRAIN)
        name = f"{id:012d}.jpg"
        (folder / name).write_bytes(encode_jpeg(Image.fromarray(pixels), STANDIN_QUALITY))
        images.append({"id": id, "file_name": name, "width": width, "height": height})
        for _ in range(0 if id % 100 == 1 else 1 + rng.poisson(STANDIN_BOXES - 1)):
            size = rng.uniform(0.05, 0.6, 2) * (width, height)
            corner = rng.random(2) * ((width, height) - size)
            category = 0 if rng.random() < 0.3 else int(rng.integers(1, len(CLASSES)))
            annotations.append({"image_id": id, "category_id": category, "bbox": [*corner, *size]})
    categories = [{"id": id, "name": name} for id, name in enumerate(CLASSES)]
    _annotations(folder).parent.mkdir()
    content = {"images": images, "annotations": annotations, "categories": categories}
    _annotations(folder).write_text(json.dumps(content))


def _folders(root: Path) -> dict[str, Path]:
    """The splits that have both annotations and images."""
    names = sorted(path.stem.removeprefix("instances_") for path in root.glob("annotations/instances_*.json"))
    return {name.removesuffix(YEAR): root / name for name in names if (root / name).is_dir()}


def _annotations(folder: Path) -> Path:
    return folder.parent / "annotations" / f"instances_{folder.name}.json"


def _without_unused(entry: dict[str, Any]) -> dict[str, Any]:
    for key in UNUSED_KEYS:
        entry.pop(key, None)
    return entry


def _look_up(known: dict[str, Any], annotation: dict[str, Any], key: str) -> Any:
    if str(annotation[key]) not in known:
        raise ValueError(f"an annotation has the unknown {key} {annotation[key]!r}")
    return known[str(annotation[key])]
