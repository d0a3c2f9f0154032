"""Open the bytes of any image file with Pillow, and take pixels from the image."""

import io
import re
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

# For the EXIF orientations 2 to 8, the numbers of the `Image.Transpose` methods that set them upright.
TURNS = dict(enumerate(map(Image.Transpose, (0, 3, 1, 5, 4, 6, 2)), start=2))
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # an editor's history can pass the usual 1 MB


def open_image(content: bytes, white: float | None = None, is_plain_jpeg: bool = False) -> Image.Image:
    """Return the image upright and in RGB. `white` is the scale of a data set of over 8 bits."""
    picture = open_header(content)
    if is_plain_jpeg:
        return picture
    if white:
        from .pixel_values import in_eight_bits

        picture = in_eight_bits(picture, content, white)
    return upright_rgb(picture)


def open_header(content: bytes) -> Image.Image:
    if content[4:8] == b"ftyp":  # AVIF, for which a Pillow before 11.3 needs this plugin
        with suppress(ImportError):
            import pillow_avif  # noqa: F401
    return Image.open(io.BytesIO(content))


def upright_rgb(picture: Image.Image) -> Image.Image:
    picture.load()  # this turns a TIFF, and takes its orientation away
    turn = TURNS.get(orientation_of(picture))
    # Without the metadata, a transform that heeds the orientation cannot apply it again.
    # Pillow 13 fails on a loaded WebP that has lost its timestamp.
    picture.info = {name: value for name, value in picture.info.items() if name == "timestamp"}
    picture.getexif().clear()
    picture = picture if picture.mode == "RGB" else picture.convert("RGB")
    return picture if turn is None else picture.transpose(turn)


def orientation_of(picture: Image.Image) -> int:
    """Return the EXIF orientation. It is 1 for an upright image, and over 4 if the sides change places."""
    with suppress(Exception):  # damaged metadata does not spoil the pixels
        orientation = picture.getexif().get(ExifTags.Base.Orientation)
        in_xmp = re.search(rb'tiff:Orientation(?:="|>)(\d)', picture.info.get("xmp") or b"")
        if orientation is None and in_xmp:  # where only a recent Pillow looks for it
            orientation = int(in_xmp[1])
        if orientation in TURNS:
            return int(orientation)
    return 1


def planes_of(picture: Image.Image, side: int | None, part: Any, flipped: bool) -> Any:
    if side:
        picture = picture.resize((side, side), Image.Resampling.BILINEAR, part)
    if flipped:
        picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    planes = bytearray().join(picture.tobytes("raw", band) for band in "RGB")
    return np.frombuffer(planes, np.uint8).reshape(3, picture.height, picture.width)
