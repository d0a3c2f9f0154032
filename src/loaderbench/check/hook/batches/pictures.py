"""Make a small copy of a sample's image, mask, boxes and labels, for the page."""

from array import array
from typing import Any

import torch

from loaderbench.check.facts import Thumbnail
from loaderbench.check.hook.fields import Fields, image_and_mask, input_of, is_image, planes_of, thinned

SIDE, MOST_BOXES, MOST_LABELS, LONGEST_LABEL = 160, 50, 3, 80
Box = tuple[float, float, float, float]


def picture_of(sample: Fields) -> Thumbnail | None:
    if (name := input_of(sample)) is None or not is_image(sample[name]):
        return None
    planes = planes_of(sample[name])
    small = thinned(planes[:3] if len(planes) >= 3 else planes[:1], SIDE).nan_to_num(0, 0, 0)
    size = planes.shape[2], planes.shape[1]
    boxes, box_format = _boxes_of(sample, size)
    return Thumbnail(
        width=small.shape[2],
        height=small.shape[1],
        planes=[array("f", plane.flatten().tolist()) for plane in small],
        size=size,
        mask=_mask_of(sample, planes),
        boxes=boxes,
        box_format=box_format,
        labels=dict(list(_labels_of(sample).items())[:MOST_LABELS]),
    )


def _labels_of(sample: Fields) -> dict[str, str | int | float]:
    labels: dict[str, str | int | float] = {}
    for name, value in sample.items():
        if isinstance(value, torch.Tensor) and value.numel() == 1 and value.ndim == 0:
            labels[name] = value.item()
        elif isinstance(value, torch.Tensor) and value.ndim == 1 and "label" in name:
            labels[name] = str(value.tolist())[:LONGEST_LABEL]
        elif isinstance(value, str | int | float):
            labels[name] = value[:LONGEST_LABEL] if isinstance(value, str) else value
    return labels


def _mask_of(sample: Fields, image: Any) -> bytes | None:
    """Return a number for each pixel: its class, or which of several planes covers it."""
    named = (value for name, value in sample.items() if "mask" in name and isinstance(value, torch.Tensor))
    mask = next((one for one in named if one.ndim == 3 and one.shape[1:] == image.shape[1:]), None)
    if pair := image_and_mask(sample):
        mask = planes_of(sample[pair[1]])
    if mask is None or not len(mask):
        return None
    small = thinned(mask, SIDE).nan_to_num(0)
    if len(small) > 1:
        numbers = (small.argmax(0) + 1) * (small.amax(0) > 0)
    else:
        numbers = small[0].ceil() if small.max() <= 1 else small[0].round()
    return bytes(numbers.long().remainder(256).flatten().tolist())


def _boxes_of(sample: Fields, size: tuple[int, int]) -> tuple[list[Box], str]:
    """Return the boxes as corners, and the format in which they were read, which the page states."""
    named = (value for name, value in sample.items() if "box" in name and isinstance(value, torch.Tensor))
    given = next((value for value in named if value.ndim == 2 and value.shape[1] == 4), None)
    if given is None or not len(given):
        return [], ""
    boxes = given.as_subclass(torch.Tensor)[:MOST_BOXES].float().cpu().nan_to_num(0, 0, 0)
    are_shares = bool(boxes.max() <= 1.01)
    if hasattr(given, "format"):
        box_format = given.format.name.lower()
    elif (boxes[:, 2:] >= boxes[:, :2]).all():
        box_format = "xyxy"
    else:
        box_format = "cxcywh" if are_shares else "xywh"
    if box_format == "cxcywh":
        boxes = torch.cat([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]], 1)
    if box_format != "xyxy":
        boxes = torch.cat([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], 1)
    shares = boxes if are_shares else boxes / torch.tensor([*size, *size])
    return [(left, top, right, bottom) for left, top, right, bottom in shares.tolist()], box_format
