"""Decode with Pillow."""

from typing import Any

from ..images import open_image, planes_of


def decode(content: bytes, side: int | None, choose: Any, flipped: bool, *facts: Any) -> Any:
    picture = open_image(content, *facts)
    return planes_of(picture, side, choose(*picture.size), flipped), picture.size
