"""Measures what `inspect` and the ingest cost on large sets in each layout. The images are generated.

Run it on an idle machine with 15 GB of free disk. It exits 1 if a figure misses its limit.
"""

import io
import json
import os
import sys
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow.parquet
from cost import cost_of, cost_of_job, growth
from PIL import Image
from result import Result, report
from setting import plan_of

from loaderbench.datasets.pictures import encode_jpeg
from loaderbench.datasets.standins import blotches
from loaderbench.files import remove

Files = Iterator[tuple[str, bytes]]
Layout = Callable[[int, bytes], Files]

MANY_FILES, PACKED_BYTES, FEW, MANY = 300_000, 5e9, 3_000, 30_000
CLASSES, BOXES, SHARD_IMAGES, GROUP_ROWS = 100, 3, 5_000, 100  # the Hub's row groups have 100 images
DATA = Path("set")


def jpeg_of(width: int, height: int) -> bytes:
    pixels = blotches(np.random.default_rng(0), width, height, patch=10, grain=21)
    return encode_jpeg(Image.fromarray(pixels), 95)


def distinct(jpeg: bytes) -> bytes:
    """Return the image with a random ending, so that no format stores all images as one."""
    return jpeg + os.urandom(16)


def class_folders(count: int, jpeg: bytes) -> Files:
    return ((f"train/class_{n % CLASSES}/image_{n:08}.jpg", distinct(jpeg)) for n in range(count))


def table(count: int, jpeg: bytes) -> Files:
    yield from ((f"train/image_{n:08}.jpg", jpeg) for n in range(count))
    rows = (f"image_{n:08},class_{n % CLASSES}\n" for n in range(count))
    yield "labels.csv", ("id,label\n" + "".join(rows)).encode()


def voc(count: int, jpeg: bytes) -> Files:
    width, height = Image.open(io.BytesIO(jpeg)).size
    box = "<bndbox><xmin>2</xmin><ymin>3</ymin><xmax>20</xmax><ymax>30</ymax></bndbox>"
    for n in range(count):
        things = f"<object><name>class_{n % CLASSES}</name><difficult>0</difficult>{box}</object>" * BOXES
        head = f"<filename>{n}.jpg</filename><size><width>{width}</width><height>{height}</height></size>"
        yield f"JPEGImages/image_{n:08}.jpg", jpeg
        yield f"Annotations/image_{n:08}.xml", f"<annotation>{head}{things}</annotation>".encode()


def yolo(count: int, jpeg: bytes) -> Files:
    yield "data.yaml", f"train: images/train\nnames: {[f'class_{n}' for n in range(CLASSES)]}".encode()
    for n in range(count):
        yield f"images/train/image_{n:08}.jpg", jpeg
        yield f"labels/train/image_{n:08}.txt", f"{n % CLASSES} 0.5 0.5 0.25 0.25\n".encode() * BOXES


def parquet(count: int, jpeg: bytes) -> Files:
    for start in range(0, count, SHARD_IMAGES):
        numbers = range(start, min(count, start + SHARD_IMAGES))
        images = [{"bytes": distinct(jpeg), "path": f"{n}.jpg"} for n in numbers]
        rows = pyarrow.table({"image": images, "label": [n % CLASSES for n in numbers]})
        pyarrow.parquet.write_table(rows, buffer := io.BytesIO(), row_group_size=GROUP_ROWS)
        yield f"data/train-{start:08}.parquet", buffer.getvalue()


def tar_of(files: Iterable[tuple[str, bytes]], path: Path | None = None) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(path, "w:gz", compresslevel=1) if path else tarfile.open(None, "w", buffer) as tar:
        for name, content in files:
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(content), 1.5  # as WebDataset's, it then has an extended header
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def shards(count: int, jpeg: bytes) -> Files:
    members = (
        (f"{n:08}.{field}", content)
        for n in range(count)
        for field, content in (("cls", b"%d" % (n % CLASSES)), ("jpg", jpeg))
    )
    for start in range(0, count, SHARD_IMAGES):
        yield f"train-{start:08}.tar", tar_of(islice(members, 2 * SHARD_IMAGES))


def written(layout: Layout, count: int, jpeg: bytes, packing: str = "") -> Path:
    remove(DATA)
    DATA.mkdir()
    path = DATA / f"set.{packing}" if packing else DATA
    if packing == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in layout(count, jpeg):
                archive.writestr(name, content)
    elif packing:
        tar_of(layout(count, jpeg), path)
    else:
        for name, content in layout(count, jpeg):
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
    os.sync()
    return path


def inspecting() -> Iterator[Result]:
    small, usual = jpeg_of(40, 40), jpeg_of(500, 375)
    packed = round(PACKED_BYTES / len(usual))
    cases: list[tuple[Layout, int, bytes, str]] = [
        *((layout, MANY_FILES, small, "") for layout in (class_folders, table)),
        *((layout, MANY_FILES // 2, small, "") for layout in (voc, yolo)),
        (class_folders, MANY_FILES, small, "zip"),
        *((layout, packed, usual, "") for layout in (parquet, shards)),
        (class_folders, packed, usual, "tar.gz"),
    ]
    for layout, count, jpeg, packing in cases:
        path = written(layout, count, jpeg, packing)
        cost = cost_of(Path(sys.executable).with_name("loaderbench"), "inspect", path, "--json")
        findings = json.loads(Path("printed").read_text())
        what = f"{layout.__name__} {packing}".strip() + f", {count:,} images"
        counted = f"{'estimated' if findings['estimated'] else 'counted'} {findings['images']:,}"
        assert findings["estimated"] or findings["images"] == count
        yield Result(f"Seconds to inspect {what}", cost.seconds, 0, 15, counted)
        yield Result("MB for it", cost.peak_bytes / 1e6, 0, 300)
    remove(DATA)


def ingesting() -> Iterator[Result]:
    jpeg = jpeg_of(250, 250)
    cases: list[tuple[Layout, str]] = [
        (layout, "") for layout in (class_folders, table, voc, yolo, parquet, shards)
    ]
    for layout, packing in [*cases, (class_folders, "zip"), (class_folders, "tar.gz")]:
        costs = []
        for count in (FEW, MANY):
            datasets = {"own": {"path": str(written(layout, count, jpeg, packing))}}
            plan = plan_of(datasets=datasets, experiments={"scale": {"dataset": "own"}})
            plan.save()
            costs.append(cost_of_job("ingest", plan, plan.sources["own"].key))
            remove(Path("data"))
        yield from growth(f"Ingest of {layout.__name__} {packing}".strip(), *costs)
    remove(DATA)


if __name__ == "__main__":
    report(__doc__, inspecting, ingesting)
