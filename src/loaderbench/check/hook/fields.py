"""Take samples and batches of any structure apart into named fields, and tell images from other tensors."""

import dataclasses
import re
import sys
from collections.abc import Mapping
from typing import Any

import torch

from loaderbench.check.hook.indexes import length_of

Fields = dict[str, Any]
DEEPEST, MOST_PARTS = 5, 64
SMALLEST_SIDE, MOST_CHANNELS = 8, 16
# A mask may have blurred edges, so it is known by the share of its pixels that so few values cover.
MASK_VALUES, MASK_COVERAGE = 24, 0.85
TARGET_WORDS = re.compile(r"label|target|mask|depth|weight|box|(?<![a-z])(y|gt|seg)(?![a-z])", re.IGNORECASE)


def as_tensor(value: Any) -> Any:
    """Return a tensor, an array, a Pillow image or a list of numbers as a plain tensor, or else None."""
    if isinstance(value, torch.Tensor):
        is_plain = value.layout == torch.strided and not (value.is_nested or value.is_complex())
        return value.detach() if is_plain else None
    if isinstance(value, list) and value and type(value[0]) in (int, float):
        return _converted(value)
    if hasattr(value, "__array_interface__") and "numpy" in sys.modules:
        array = sys.modules["numpy"].array(value)
        return _converted(array.astype("int64") if array.dtype.kind == "u" and array.itemsize > 1 else array)
    return None


def _converted(numbers: Any) -> Any:
    try:
        return torch.as_tensor(numbers)
    except (TypeError, ValueError, RuntimeError):  # they are text, or of several kinds
        return None


def _parts_of(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return list(zip(value._fields, value, strict=True))
    if isinstance(value, list | tuple):
        return list(enumerate(value))
    if dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return list(getattr(value, "__dict__", {}).items())


def fields_of(sample: Any, name: str = "", depth: int = 0) -> Fields:
    """Return a sample's tensors, numbers and texts, each under the way that leads to it, such as `[1]`."""
    if (tensor := as_tensor(sample)) is not None:
        return {name: tensor.item() if tensor.ndim == 0 else tensor}
    if sample is None or isinstance(sample, str | bytes | int | float):
        return {name: sample}
    fields: Fields = {}
    for key, part in _parts_of(sample)[:MOST_PARTS] if depth < DEEPEST else ():
        fields |= fields_of(part, f"{name}[{key!r}]", depth + 1)
    return fields


def columns_of(batch: Any, size: int, name: str = "", depth: int = 0) -> Fields:
    """Return a batch's fields, each as a tensor or a list with an entry for each sample."""
    if (tensor := as_tensor(batch)) is not None:
        return {name: tensor} if tensor.ndim else {}
    if _lists_samples(batch, size, depth):
        samples = [fields_of(sample, name) for sample in batch]
        shared = [key for key in samples[0] if all(key in sample for sample in samples)]
        return {key: [sample[key] for sample in samples] for key in shared}
    columns: Fields = {}
    for key, part in _parts_of(batch)[:MOST_PARTS] if depth < DEEPEST else ():
        columns |= columns_of(part, size, f"{name}[{key!r}]", depth + 1)
    return columns


def _lists_samples(value: Any, size: int, depth: int) -> bool:
    """Tell a list of samples, as detectors have, from a list of fields that happens to be as long."""
    if not isinstance(value, list | tuple) or len(value) != size or not value:
        return False
    if all(isinstance(part, Mapping | str) for part in value):
        return True
    if depth and all(getattr(part, "ndim", None) == 3 for part in value):
        return True
    lengths = set(map(length_of, value))
    return size not in lengths


def planes_of(value: Any) -> Any:
    """Return a field that has an image's shape with its channels first, or else None."""
    if not isinstance(value, torch.Tensor) or value.ndim not in (2, 3):
        return None
    value = value.as_subclass(torch.Tensor)
    if value.ndim == 2:
        value = value[None]
    elif value.shape[0] not in (1, 3, 4) and value.shape[-1] in (1, 3, 4):
        value = value.permute(2, 0, 1)
    is_shaped = 0 < len(value) <= MOST_CHANNELS and min(value.shape[1:]) >= SMALLEST_SIDE
    return value if is_shaped else None


def is_image(value: Any) -> bool:
    """Tell whether it is a picture. A float matrix is more often a sequence of features."""
    if planes_of(value) is None:
        return False
    return bool(value.dtype == torch.uint8 or (value.is_floating_point() and value.ndim == 3))


def thinned(planes: Any, side: int) -> Any:
    """Return floats on the CPU, with only so many of the rows and columns that about `side` remain."""
    stride = -(-max(planes.shape[1:]) // side)
    return planes[:, ::stride, ::stride].float().cpu()


def has_few_values(planes: Any) -> bool:
    counts = thinned(planes, 128).flatten(1).T.unique(dim=0, return_counts=True)[1]
    commonest = counts.sort(descending=True).values[:MASK_VALUES]
    return bool(commonest.sum() >= MASK_COVERAGE * counts.sum())


def _variety(planes: Any) -> int:
    return len(thinned(planes, 128).unique())


def is_mask_of(mask: Any, image: Any) -> bool:
    """Tell whether these planes look like the labels of those: of one size, and much plainer."""
    if mask.shape[1:] != image.shape[1:] or not has_few_values(mask):
        return False
    return (len(mask), len(image)) == (1, 3) or 4 * _variety(mask) < _variety(image)


def image_and_mask(fields: Fields) -> tuple[str, str] | None:
    """Return the names of a sample's image and its mask, if it has both."""
    planes = {name: found for name, value in fields.items() if (found := planes_of(value)) is not None}
    pairs = ((image, mask) for image in planes for mask in planes if image != mask)
    return next((pair for pair in pairs if is_mask_of(planes[pair[1]], planes[pair[0]])), None)


def input_of(fields: Fields) -> str | None:
    """Return the name of what a model most likely reads: the first image, or else the first float tensor."""
    tensors = {name: value for name, value in fields.items() if isinstance(value, torch.Tensor)}
    inputs = [name for name in tensors if not TARGET_WORDS.search(name)]
    images = [name for name in inputs if is_image(tensors[name])]
    floats = [name for name in inputs[:1] if tensors[name].is_floating_point()]
    return next(iter(images + floats), None)
