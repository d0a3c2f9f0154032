"""Make the transform that a data set's steps describe."""

from functools import partial
from typing import Any

from ...api import Cutout, Flip, Function, Normalize, RandomResizedCrop, Resize, Step
from ...pipeline.batches import Normaliser
from ...pipeline.transform import SharedTransform, UsersFunction, random_crop
from ...pipeline.users_file import FromFile


def transform_of(
    steps: tuple[Step, ...],
    decode: Any,
    kind: type[SharedTransform] = SharedTransform,
    *,
    yields_bytes: bool = False,
    white: float | None = None,
    are_plain_jpegs: bool = False,
) -> Any:
    """Return the transform. It keeps the steps, for a library that has operators of its own."""
    settings: dict[str, Any] = {"size": None, "yields_bytes": yields_bytes, "white": white}
    settings["are_plain_jpegs"] = are_plain_jpegs
    transform: Any = None
    for step in steps:
        match step:
            case Resize(size):
                settings["size"] = size
            case RandomResizedCrop(size, scale, ratio):
                settings |= {"size": size, "crop": partial(random_crop, scale=scale, ratio=ratio)}
            case Flip(probability):
                settings["flip"] = probability
            case Normalize(mean, std):
                settings["normaliser"] = Normaliser(mean, std)
            case Cutout(size):
                settings["cutout"] = size
            case Function(file, name):
                transform = UsersFunction(FromFile(file, name), white, are_plain_jpegs)
    transform = transform or kind(decode, **settings)
    transform.steps = steps
    return transform
