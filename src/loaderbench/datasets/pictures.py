"""Convert any image file to a plain RGB JPEG that shows it the way it is meant to be seen."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from PIL import ExifTags, Image, ImageOps, PngImagePlugin, UnidentifiedImageError

from loaderbench.datasets.boxes import Sides, is_turned
from loaderbench.datasets.trees import LFS_POINTER, LFS_REASON, Tree
from loaderbench.pipeline.levels import in_eight_bits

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
MAX_FILES_SNIFFED, SNIFF_SAMPLE_SIZE = 200, 5

warnings.filterwarnings("ignore", module=r"PIL\.")  # it warns of odd metadata, and of sizes checked here
# An editor's history or a generator's settings can pass Pillow's 1 MB. Its limit for all chunks stays.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


class UnreadableImage(Exception):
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
    """Pick the images by extension, or else by their first bytes, judging a large group by a few files."""
    images, others = [], defaultdict(list)
    for name in names:
        if (extension := name.rpartition(".")[2].lower()) in EXTENSIONS:
            images.append(name)
        elif extension not in CONTAINERS:
            others[extension if extension.isalpha() and len(extension) <= 5 else ""].append(name)

    def is_image(name: str) -> bool:
        with suppress(OSError):
            return bool(SIGNATURE.match(tree.read(name, 16)))
        return False

    for group in others.values():
        if len(group) <= MAX_FILES_SNIFFED:
            images += filter(is_image, group)
        elif any(map(is_image, group[:: len(group) // SNIFF_SAMPLE_SIZE])):
            images += group
    return sorted(images)


def normalise(content: bytes, labelled_size: Sides | None = None) -> Picture:
    """Return the image as a plain RGB JPEG. `labelled_size` is the size at which its boxes were drawn."""
    try:
        picture = Image.open(io.BytesIO(content), formats=FORMATS)
        size = width, height = picture.size
        if width * height > MAX_PIXELS or max(size) > MAX_SIDE:
            raise Image.DecompressionBombError
        orientation = _orientation(picture)
        if picture.format in ("JPEG", "MPO") and picture.mode == "RGB" and orientation == 1:
            picture.draft("RGB", (1, 1))  # decodes at an eighth of the size, enough to find damage
            picture.load()
            return Picture(content, size, is_converted=False)
        loaded = in_eight_bits(picture, content)
        # Some labelling tools ignore a quarter turn, and their boxes then lie on the stored pixels.
        is_labelled_unturned = orientation > 4 and _has_shape(labelled_size, size)
        upright = loaded if orientation == 1 or is_labelled_unturned else ImageOps.exif_transpose(loaded)
        plain = _as_rgb(upright)
        return Picture(encode_jpeg(plain, CONVERSION_QUALITY), plain.size, is_converted=True)
    except Image.DecompressionBombError:
        limit = f"{MAX_PIXELS // 10**6} million pixels, and {MAX_SIDE:,} a side"
        raise UnreadableImage(f"it is too large: the limit is {limit}") from None
    except UnidentifiedImageError:
        raise UnreadableImage(_why_unknown(content)) from None
    except Exception as error:  # a damaged file can make a decoder raise nearly anything
        raise UnreadableImage(f"it is damaged: {error}") from None


def shrink(jpeg: bytes, shorter_side: int) -> tuple[bytes, tuple[int, int]]:
    """Return a plain RGB JPEG with so short a side, and its size."""
    picture = Image.open(io.BytesIO(jpeg))
    width, height = (round(side * shorter_side / min(picture.size)) for side in picture.size)
    _, whole = picture.draft("RGB", (2 * width, 2 * height)) or (None, None)
    small = picture.resize((width, height), Image.Resampling.LANCZOS, whole)
    return encode_jpeg(small, SHRINKING_QUALITY), small.size


def is_avif(content: bytes) -> bool:
    return content[4:11] == b"ftypavi"


def size_of(content: bytes) -> Sides | None:
    """Return the size of the stored pixels from the header alone, or None if that cannot be read."""
    with suppress(Exception):
        return Image.open(io.BytesIO(content), formats=FORMATS).size
    return None


def _has_shape(labelled: Sides | None, size: Sides) -> bool:
    if not labelled or size[0] == size[1]:
        return False
    return labelled == size or is_turned(labelled, (size[1], size[0]))


def _why_unknown(content: bytes) -> str:
    if content.startswith(LFS_POINTER):
        return LFS_REASON
    if content.startswith((b"II*\0", b"MM\0*")):
        return "it is damaged, or a TIFF that Pillow cannot read, such as one of several bands of floats"
    return "it is not a JPEG, PNG, WebP, AVIF, BMP, TIFF or GIF image" if content else "it is empty"


def _orientation(picture: Image.Image) -> int:
    with suppress(Exception):  # damaged metadata does not spoil the pixels
        if (orientation := picture.getexif().get(ExifTags.Base.Orientation, 1)) in range(2, 9):
            return int(orientation)
    return 1


def _as_rgb(picture: Image.Image) -> Image.Image:
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    plain = picture.convert("RGB")
    plain.info = {}
    return plain
