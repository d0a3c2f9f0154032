"""Set a delivered image against the picture that it was made from, which takes the data's own look out."""

import sys
from typing import Any

import torch

from loaderbench.check.facts import Colours
from loaderbench.check.hook.dataset.inputs import Input
from loaderbench.check.hook.fields import Fields, as_tensor, input_of, is_image, planes_of, thinned

SIDE = 64


def colours_of(sample: Fields, inputs: list[Input]) -> Colours | None:
    if (name := input_of(sample)) is None or not is_image(sample[name]):
        return None
    source = next((found for found in map(_picture_in, inputs) if found is not None), None)
    if source is None or not (spread := _spread(source)):
        return None
    image = thinned(planes_of(sample[name]), SIDE)
    if not image.isfinite().all():
        return None
    return Colours(_warmth(source), _warmth(image), _spread(image) / spread)


def _picture_in(given: Input) -> Any:
    """Return an input that is an 8-bit picture in RGB, from 0 to 1. An array may be BGR, and is none."""
    if not (pillow := sys.modules.get("PIL.Image")):
        return None
    try:
        picture = pillow.open(given.path) if given.path else given.value
        if not isinstance(picture, pillow.Image) or picture.mode not in ("RGB", "RGBA", "L", "P"):
            return None
        return thinned(planes_of(as_tensor(picture.convert("RGB"))), SIDE) / 255
    except (OSError, AttributeError):  # it is no picture, or a tiny one
        return None


def _warmth(planes: Any) -> float:
    return float(planes[0].mean() - planes[2].mean()) if len(planes) >= 3 else 0


def _spread(planes: Any) -> float:
    return float(torch.std(planes.flatten(1), dim=1).mean())
