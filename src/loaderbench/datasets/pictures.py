"""Any image file to a plain RGB JPEG, the way it is meant to be seen."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from loaderbench.datasets.trees import Tree

PAPER_JPEG_QUALITY, CONVERSION_QUALITY = 75, 95
MOST_PIXELS, LONGEST_SIDE = 100_000_000, 65_500  # the second is JPEG's
# Named, since Pillow would hand a PostScript file to an interpreter.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM")
EXTENSIONS = frozenset(
    [
        *("jpg", "jpeg", "jpe", "jfif", "png", "webp", "bmp", "tif", "tiff", "gif", "ppm", "pgm"),
        *("heic", "heif", "avif", "jxl", "jp2"),  # not read, but named when they are skipped
    ]
)
SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*|GIF8[79]a", re.DOTALL
)
MOST_SNIFFED, SNIFFED_OF_MANY = 200, 5

warnings.filterwarnings("ignore", module=r"PIL\.")  # of odd metadata, and of sizes that are checked here


class Unreadable(Exception):
    """One image cannot be used. The message says why."""


class Picture(NamedTuple):
    jpeg: bytes
    size: tuple[int, int]
    is_converted: bool


def encode_jpeg(picture: Image.Image, quality: int = PAPER_JPEG_QUALITY) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def images_among(tree: Tree, names: Iterable[str]) -> list[str]:
    """By extension. Other files go by their first bytes, and many of one kind by those of a few."""
    images, others = [], defaultdict(list)
    for name in names:
        if (extension := name.rpartition(".")[2].lower()) in EXTENSIONS:
            images.append(name)
        else:
            others[extension if extension.isalpha() and len(extension) <= 5 else ""].append(name)

    def is_image(name: str) -> bool:
        with suppress(OSError):
            return bool(SIGNATURE.match(tree.read(name, 16)))
        return False

    for own in others.values():
        if len(own) <= MOST_SNIFFED:
            images += filter(is_image, own)
        elif any(map(is_image, own[:: len(own) // SNIFFED_OF_MANY])):
            images += own
    return sorted(images)


def normalise(content: bytes, labelled_size: tuple[int, int] | None = None) -> Picture:
    """`labelled_size` is that of the image on which its boxes were drawn."""
    try:
        picture = Image.open(io.BytesIO(content), formats=FORMATS)
        size = width, height = picture.size
        if width * height > MOST_PIXELS or max(size) > LONGEST_SIDE:
            raise Image.DecompressionBombError
        orientation = _orientation(picture)
        if picture.format in ("JPEG", "MPO") and picture.mode == "RGB" and orientation == 1:
            picture.draft("RGB", (1, 1))  # decodes at an eighth of the size, enough to find damage
            picture.load()
            return Picture(content, size, is_converted=False)
        picture.load()
        # Some labelling tools ignore a quarter turn, and their boxes then lie on the stored pixels.
        is_labelled_unturned = orientation > 4 and labelled_size == size != (height, width)
        upright = picture if orientation == 1 or is_labelled_unturned else ImageOps.exif_transpose(picture)
        plain = _as_rgb(upright)
        return Picture(encode_jpeg(plain, CONVERSION_QUALITY), plain.size, is_converted=True)
    except Image.DecompressionBombError:
        limit = f"{MOST_PIXELS // 10**6} million pixels, and {LONGEST_SIDE:,} a side"
        raise Unreadable(f"it is too large: the limit is {limit}") from None
    except UnidentifiedImageError:
        cause = "it is not a JPEG, PNG, WebP, BMP, TIFF or GIF image" if content else "it is empty"
        raise Unreadable(cause) from None
    except Exception as error:  # a damaged file can make a decoder raise nearly anything
        raise Unreadable(f"it is damaged: {error}") from None


def _orientation(picture: Image.Image) -> int:
    with suppress(Exception):  # damaged metadata does not spoil the pixels
        if (orientation := picture.getexif().get(ExifTags.Base.Orientation, 1)) in range(2, 9):
            return int(orientation)
    return 1


def _as_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):  # Pillow would clip these to white
        levels = np.nan_to_num(np.asarray(picture, np.float32))
        whites = (65_535,) if picture.mode.startswith("I;16") else (1, 255, 65_535, levels.max())
        white = next(white for white in whites if levels.max() <= white)
        picture = Image.fromarray((levels.clip(0) * (255 / white)).round().astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    plain = picture.convert("RGB")
    plain.info = {}
    return plain
