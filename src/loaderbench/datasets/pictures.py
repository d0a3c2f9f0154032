"""Tell what an image file holds and whether it is sound, and re-encode it where the user asks for that."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from loaderbench.datasets.boxes import Sides
from loaderbench.datasets.scale import ValueRange, range_of
from loaderbench.datasets.trees import LFS_POINTER, LFS_REASON, Tree
from loaderbench.pipeline.images import open_header, open_image, orientation_of, upright_rgb
from loaderbench.pipeline.pixel_values import deep_values

PAPER_JPEG_QUALITY, CONVERSION_QUALITY, SHRINKING_QUALITY = 75, 95, 90
MAX_PIXELS, MAX_SIDE = 100_000_000, 65_500  # JPEG allows no longer side
# The formats are listed, since Pillow would hand a PostScript file to an interpreter.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF")
EXTENSIONS = {
    *("jpg", "jpeg", "jpe", "jfif", "png", "webp", "bmp", "tif", "tiff", "gif", "ppm", "pgm", "avif"),
    *("heic", "heif", "jxl", "jp2"),  # not read, but named when they are skipped
}
SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*|GIF8[79]a|....ftypavi[fs]", re.DOTALL
)
CONTAINERS = {"parquet", "tar", "gz", "tgz", "zip"}  # not worth a request each to look into
DECODING_BYTES = 8  # for each pixel, at most
MAX_FILES_SNIFFED, SNIFF_SAMPLE_SIZE = 200, 5

warnings.filterwarnings("ignore", module=r"PIL\.")  # it warns of odd metadata, and of sizes checked here


class UnreadableImage(Exception):
    """One image cannot be used. The message says why."""


class ImageFacts(NamedTuple):
    """Holds the facts of an image file."""

    format: str
    size: Sides  # once it is upright
    orientation: int = 1
    is_plain_jpeg: bool = False  # in RGB, and stored upright
    is_transparent: bool = False
    values: ValueRange | None = None  # if it has over eight bits


def encode_jpeg(picture: Image.Image, quality: int = PAPER_JPEG_QUALITY) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def images_among(tree: Tree, names: Iterable[str]) -> list[str]:
    """Pick the images by extension, or else by their first bytes, judging a large group by a few files."""
    images, others = [], defaultdict(list)
    for name in names:
        if (extension := name.rpartition(".")[2].lower()) in EXTENSIONS:
            images.append(name)
        elif extension not in CONTAINERS:
            others[extension if extension.isalpha() and len(extension) <= 5 else ""].append(name)

    def is_image(name: str) -> bool:
        try:
            return bool(SIGNATURE.match(tree.read(name, 16)))
        except OSError as error:
            tree.unreadable[name] = f"it cannot be read: {error.strerror or error}"
            return False

    for group in others.values():
        if len(group) <= MAX_FILES_SNIFFED:
            images += filter(is_image, group)
        elif any(map(is_image, group[:: len(group) // SNIFF_SAMPLE_SIZE])):
            images += group
    return sorted(images)


def examine(content: bytes) -> ImageFacts:
    """Decode a file to find any damage, and return its facts. A lack of memory stays a MemoryError."""
    pixels = 0
    try:
        picture = Image.open(io.BytesIO(content), formats=FORMATS)
        pixels = picture.width * picture.height
        if pixels > MAX_PIXELS or max(picture.size) > MAX_SIDE:
            raise Image.DecompressionBombError
        return _examine_jpeg(picture) if picture.format in ("JPEG", "MPO") else _examine(picture, content)
    except Image.DecompressionBombError:
        limit = f"{MAX_PIXELS // 10**6} million pixels, and {MAX_SIDE:,} a side"
        raise UnreadableImage(f"it is too large: the limit is {limit}") from None
    except UnidentifiedImageError:
        raise UnreadableImage(_why_unknown(content)) from None
    except Exception as error:  # a damaged file can make a decoder raise nearly anything
        if isinstance(error, MemoryError) or "out of memory" in str(error).lower():
            raise MemoryError from None
        # Some decoders call their lack of memory a broken file. If that was the cause, this fails too.
        np.empty((pixels or min(_webp_pixels(content), MAX_PIXELS), DECODING_BYTES), np.uint8)
        raise UnreadableImage(f"it is damaged: {error}") from None


def _examine_jpeg(picture: Image.Image) -> ImageFacts:
    orientation = orientation_of(picture)
    size = (picture.height, picture.width) if orientation > 4 else picture.size
    is_plain = picture.mode == "RGB" and orientation == 1
    picture.draft("RGB", (1, 1))  # decodes at an eighth of the size, enough to find damage
    picture.load()
    return ImageFacts("JPEG", size, orientation, is_plain)


def _examine(picture: Image.Image, content: bytes) -> ImageFacts:
    # Decoding takes a TIFF's orientation away, and asking for a PNG's decodes it, which hides its depth.
    orientation = orientation_of(picture) if picture.format == "TIFF" else None
    values = deep_values(picture, content)
    orientation = orientation or orientation_of(picture)
    is_transparent = picture.has_transparency_data and _has_transparent_pixels(picture)
    return ImageFacts(
        format=picture.format or "",
        size=upright_rgb(picture).size,
        orientation=orientation,
        is_transparent=is_transparent,
        values=None if values is None else range_of(values),
    )


def _has_transparent_pixels(picture: Image.Image) -> bool:
    return picture.convert("RGBA").getchannel("A").getextrema() != (255, 255)


def _webp_pixels(content: bytes) -> int:
    """Read the area from a WebP's header, which Pillow cannot open without memory for all its pixels."""
    layouts = {b"VP8 ": (26, 16, 14), b"VP8L": (21, 14, 14), b"VP8X": (24, 24, 24)}
    if content[12:16] not in layouts:
        return 0
    start, height_shift, bits = layouts[content[12:16]]
    sides = int.from_bytes(content[start : start + 6], "little")
    return (sides % (1 << bits)) * ((sides >> height_shift) % (1 << bits))


def reencode(content: bytes, file: ImageFacts, size: Sides, white: float | None, *, as_jpeg: bool) -> bytes:
    """Return the upright image at this size, as a plain RGB JPEG or else as a PNG, which loses nothing."""
    if size == file.size:
        picture = open_image(content, white)
    elif file.format == "JPEG" and file.orientation == 1:
        picture = open_header(content)
        _, whole = picture.draft("RGB", (2 * size[0], 2 * size[1])) or (None, None)
        picture = picture.resize(size, Image.Resampling.LANCZOS, whole).convert("RGB")
    else:
        picture = open_image(content, white).resize(size, Image.Resampling.LANCZOS)
    if as_jpeg:
        return encode_jpeg(picture, CONVERSION_QUALITY if size == file.size else SHRINKING_QUALITY)
    is_grey = Image.getmodebase(open_header(content).mode) == "L"
    buffer = io.BytesIO()
    (picture.convert("L") if is_grey else picture).save(buffer, "PNG")
    return buffer.getvalue()


def size_of(content: bytes) -> Sides | None:
    """Return the size of the stored pixels from the header alone, or None if that cannot be read."""
    with suppress(Exception):
        return Image.open(io.BytesIO(content), formats=FORMATS).size
    return None


def _why_unknown(content: bytes) -> str:
    if content.startswith(LFS_POINTER):
        return LFS_REASON
    if content.startswith((b"II*\0", b"MM\0*")):
        return "it is damaged, or a TIFF that Pillow cannot read, such as one of several bands of floats"
    return "it is not a JPEG, PNG, WebP, AVIF, BMP, TIFF or GIF image" if content else "it is empty"
