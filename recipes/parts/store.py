"""Turn each image into a plain JPEG, and convert them all again whenever they change."""

import hashlib
import io
import math
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from parts.files import REQUESTS_IN_FLIGHT, exists, is_in_bucket, read_file, upload, write_file
from parts.levels import in_eight_bits
from parts.samples import Sample
from parts.settings import DETECTION, IN_PLACE, STORE_SIZE

# AVIF needs Pillow 11.3 or newer.
FORMATS = sorted(
    {"JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF"} & {*Image.registered_extensions().values()}
)
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # some editors write over 1 MB of metadata


class Prepared(NamedTuple):
    jpeg: bytes
    target: Any
    original: str | None  # the file that holds these very bytes


Converter = Callable[[list[Sample], Path], None]


def prepare(sample: Sample) -> Prepared | None:
    """Return a plain RGB JPEG as it is, and convert any other image. Return None if it cannot be read."""
    try:
        image: Image.Image = Image.open(io.BytesIO(content := read_file(sample.path)), formats=FORMATS)
        is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        is_plain = image.format in ("JPEG", "MPO") and image.mode == "RGB" and is_upright
        if STORE_SIZE:
            is_plain = is_plain and min(image.size) <= STORE_SIZE
        if not is_plain:
            image = in_eight_bits(image, content)
        target, upright = sample.target, image if is_upright else ImageOps.exif_transpose(image)
        if DETECTION:
            # Some labelling tools ignore a quarter turn, and their boxes then lie on the stored pixels.
            said = labelled_size(target)
            upright = (
                image if said and is_turned(said, upright.size) and image.size != upright.size else upright
            )
            target = as_shares(target, said, upright.size)
        if not is_plain:
            return Prepared(as_jpeg(upright), target, None)
        image.draft("RGB", (1, 1))  # an eighth of the size is enough to find damage
        image.load()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        print(f"Skipping {sample.path}: {error}", file=sys.stderr)
        return None
    return Prepared(content, target, sample.path)


def labelled_size(target: Any) -> tuple[float, float] | None:
    try:
        width, height = map(float, target["size"])
    except (TypeError, ValueError):
        return None
    return (width, height) if min(width, height) > 0 else None


def is_turned(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return one[0] != one[1] and math.isclose(one[0] / one[1], other[1] / other[0], rel_tol=0.01)


def as_shares(target: Any, said: tuple[float, float] | None, size: tuple[int, int]) -> Any:
    """Give the boxes as shares of the image's sides, which hold at any scale, and drop the empty ones."""
    boxes = np.array(target["boxes"], float).reshape(-1, 4)
    sides = said[::-1] if said and is_turned(said, size) else said or size
    furthest = np.nan_to_num(boxes, posinf=0).reshape(-1, 2).max(axis=0, initial=0) / 1.1
    if said != (1, 1) and (furthest > sides).any() and (furthest <= size).all():  # the labels' size is wrong
        sides = size
    is_finite = np.isfinite(boxes).all(axis=1)
    boxes = (boxes / (sides * 2)).clip(0, 1)
    has_area = is_finite & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    return {"boxes": boxes[has_area].tolist(), "labels": np.array(target["labels"], int)[has_area].tolist()}


def as_jpeg(image: Image.Image) -> bytes:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image, jpeg = image.convert("RGB"), io.BytesIO()
    if STORE_SIZE:
        scale = min(1, STORE_SIZE / min(image.size))
        size = round(scale * image.width), round(scale * image.height)
        image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2).save(jpeg, "JPEG", quality=90)
    else:
        image.save(jpeg, "JPEG", quality=95)
    return jpeg.getvalue()


def prepare_all(samples: list[Sample]) -> Iterator[Prepared]:
    with ThreadPoolExecutor(REQUESTS_IN_FLIGHT) as pool:
        for start in range(0, len(samples), 256):
            yield from filter(None, pool.map(prepare, samples[start : start + 256]))


def split_into_shards(samples: list[Sample]) -> list[list[Sample]]:
    """Return shards of up to 2,000 samples, whose count divides evenly among most counts of workers."""
    count = min(len(samples), 48 * math.ceil(len(samples) / 48 / 2000))
    return [samples[shard::count] for shard in range(count)]


def converted(samples: list[Sample], store: str, convert: Converter) -> str:
    """Return the place of the converted samples. The first rank converts them if any has changed."""
    recipe: list[object] = [samples, convert.__doc__]
    if STORE_SIZE:
        recipe.append(STORE_SIZE)
    if not IN_PLACE:
        recipe.append("copies")
    place = f"{store}/{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    if os.environ.get("RANK", "0") == "0" and not exists(f"{place}.done"):
        print(f"Preparing {len(samples):,} images in {place}. Any older folder beside it can be deleted.")
        if is_in_bucket(place):
            with tempfile.TemporaryDirectory() as folder:
                convert(samples, Path(folder))
                upload(folder, place)
        else:
            shutil.rmtree(place, ignore_errors=True)
            Path(place).mkdir(parents=True)
            convert(samples, Path(place))
        write_file(f"{place}.done", b"")
    while not exists(f"{place}.done"):
        time.sleep(1)
    return place
