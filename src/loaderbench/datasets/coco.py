"""Describe the official COCO, and write its stand-in."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from loaderbench.config.datasets import Archive
from loaderbench.datasets.pictures import encode_jpeg
from loaderbench.datasets.standins import blotches

YEAR = "2017"
CLASSES = Path(__file__).with_name("coco_classes.txt").read_text().splitlines()
OFFICIAL_COUNTS = {"train": 118_287, "val": 5_000}
DEFAULT_SPLIT = "val"  # its download is 0.8 GB, and that of train 19 GB
RAW_BYTES, JPEG_BYTES = 170_000, 163_000
SERVER = "http://images.cocodataset.org"
ANNOTATIONS = "annotations/annotations_trainval2017"
CHECKSUMS = {
    "zips/train2017": "69a8bb58ea5f8f99d24875f21416de2e9ded3178e903f1f7603e283b9e06d929",
    "zips/val2017": "4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05",
    ANNOTATIONS: "113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268",
}

# Like the real images: about 274,000 pixels, 160 kB and 7 boxes, a third of them people.
STANDIN_SIZES = [(640, 480), (640, 427), (480, 640), (640, 426), (500, 375), (427, 640)]
STANDIN_PATCH, STANDIN_GRAIN, STANDIN_QUALITY, STANDIN_BOXES = 40, 21, 95, 7


def archives(split: str) -> list[Archive]:
    names = [ANNOTATIONS, f"zips/{split}{YEAR}"]
    return [Archive(url=f"{SERVER}/{name}.zip", sha256=CHECKSUMS[name]) for name in names]


def write_standin(root: Path, split: str, count: int, seed: int) -> None:
    folder = root / f"{split}{YEAR}"
    folder.mkdir(parents=True)
    rng = np.random.default_rng(seed)
    images, boxes = [], []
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
            boxes.append({"image_id": id, "category_id": category, "bbox": [*corner, *size]})
    categories = [{"id": id, "name": name} for id, name in enumerate(CLASSES)]
    (root / "annotations").mkdir()
    content = {"images": images, "annotations": boxes, "categories": categories}
    (root / "annotations" / f"instances_{folder.name}.json").write_text(json.dumps(content))
