"""Open the bytes of any image file."""

import io
from contextlib import suppress

from PIL import Image, ImageOps


def open_image(content: bytes, white: float | None = None) -> Image.Image:
    """Return the image upright and in RGB. With over 8 bits, `white` is the value that becomes 255."""
    picture: Image.Image = Image.open(io.BytesIO(content))
    if picture.format == "JPEG" and picture.mode == "RGB" and picture.info.keys().isdisjoint(("exif", "xmp")):
        return picture
    picture.load()
    if white or picture.mode.startswith(("I", "F")):
        from .levels import in_eight_bits

        picture = in_eight_bits(picture, content)
    with suppress(Exception):  # damaged metadata does not spoil the pixels
        ImageOps.exif_transpose(picture, in_place=True)
    return picture if picture.mode == "RGB" else picture.convert("RGB")
