"""Decode with Pillow, and a JPEG only at the scale that is needed."""

from typing import Any

from ..images import open_header, open_image, orientation_of, planes_of, upright_rgb


def decode(content: bytes, side: int | None, choose: Any, flipped: bool, white: Any, is_plain: bool) -> Any:
    picture = open_header(content)
    if picture.format not in ("JPEG", "MPO"):
        picture = open_image(content, white)
        return planes_of(picture, side, choose(*picture.size), flipped), picture.size
    orientation = 1 if is_plain else orientation_of(picture)
    width, height = size = picture.size[::-1] if orientation > 4 else picture.size
    part = choose(width, height) or (0, 0, width, height)
    if (reduction := reduction_for(part, side)) > 1:
        picture.draft("RGB", (picture.width // reduction, picture.height // reduction))
    # A reduced image ends with a partial pixel, which mirroring puts first.
    across = -width % reduction if orientation in (2, 3, 6, 7) else 0
    down = -height % reduction if orientation in (3, 4, 7, 8) else 0
    reduced = tuple((edge + shift) / reduction for edge, shift in zip(part, (across, down) * 2, strict=True))
    return planes_of(picture if is_plain else upright_rgb(picture), side, reduced, flipped), size


def reduction_for(part: tuple[int, int, int, int], side: int | None) -> int:
    """Return the most that a JPEG can shrink as it is decoded, with the part still covering the square."""
    shorter = min(part[2] - part[0], part[3] - part[1])
    return next((factor for factor in (8, 4, 2) if side and shorter >= factor * side), 1)
