"""Parse a COCO JSON file, in the variants that its many exporters write."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from loaderbench.datasets.boxes import Boxes, as_number, as_size, bounds_of
from loaderbench.datasets.listing import as_text
from loaderbench.datasets.readers.columns import as_numbers

DAMAGE = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
UNUSED_KEYS = ("flickr_url", "date_captured", "license", "area", "keypoints")
CAUSE = "loaderbench_cause"  # says why an annotation's `bbox` is not its tool's own


@dataclass(frozen=True)
class Annotations:
    classes: list[str]
    numbers: list[int] | None  # the categories' ids, unless those are text
    file_names: list[str]
    are_urls: bool
    targets: list[Boxes]
    orphans: Counter[str]  # the number of boxes for each image id that the file does not list


def parse(content: dict[str, Any]) -> Annotations:
    """Parse the content. If it is damaged, raise one of `DAMAGE`."""
    boxes = content.get("annotations") or []
    categories = content.get("categories")
    if categories is None:
        categories = [{"id": id} for id in {_id_as_text(box["category_id"]) for box in boxes}]
    names = {
        _id_as_text(entry["id"]): entry["id" if entry.get("name") in (None, "") else "name"]
        for entry in categories
    }
    # Ids may be numbers or text. Sorting by length first puts both in numeric order.
    labels = {id: label for label, id in enumerate(sorted(names, key=lambda id: (len(id), id)))}
    images = content["images"]
    targets = {
        _id_as_text(image["id"]): Boxes(as_size(image.get("width"), image.get("height"))) for image in images
    }
    if len(targets) < len(images) or len(names) < len(categories):
        raise ValueError(f"two {'images' if len(targets) < len(images) else 'categories'} have the same id")

    orphans: Counter[str] = Counter()
    for box in boxes:
        if (category := _id_as_text(box["category_id"])) not in labels:
            raise ValueError(f"an annotation has the unknown category_id {box['category_id']!r}")
        if (target := targets.get(_id_as_text(box["image_id"]))) is None:
            orphans[_id_as_text(box["image_id"])] += 1
        else:
            _add(target, labels[category], box)
    are_urls = bool(images) and "file_name" not in images[0] and "coco_url" in images[0]
    return Annotations(
        [as_text(str(names[id])) for id in labels],
        as_numbers(labels),
        [str(image["coco_url" if are_urls else "file_name"]) for image in images],
        are_urls,
        list(targets.values()),
        orphans,
    )


def load(content: bytes) -> Any:
    return json.loads(content, object_hook=_drop_unused_keys)


def _drop_unused_keys(entry: dict[str, Any]) -> dict[str, Any]:
    """Drop polygons and unused keys while parsing: they are most of the file, and would fill the memory."""
    if (outline := entry.pop("segmentation", None)) and not entry.get("bbox"):
        if isinstance(outline, dict):
            entry[CAUSE] = "mask_only"
        elif isinstance(outline, list) and any(outline):
            points = [value for part in outline for value in (part if isinstance(part, list) else [part])]
            left, top, right, bottom = bounds_of(list(map(as_number, points)))
            entry |= {"bbox": [left, top, right - left, bottom - top], CAUSE: "from_polygon"}
    for key in UNUSED_KEYS:
        entry.pop(key, None)
    return entry


def _id_as_text(id: Any) -> str:
    return str(int(id) if isinstance(id, float) and id.is_integer() else id)


def _add(boxes: Boxes, label: int, annotation: dict[str, Any]) -> None:
    box = annotation.get("bbox")
    if cause := annotation.get(CAUSE, None if box else "no_box"):
        boxes.note(cause)
    if not box:
        return
    if isinstance(box, str) or (len(box) != 4 and None not in box):
        raise ValueError(f"a box is {box!r}, not [x, y, width, height]")
    try:
        x, y, width, height = map(as_number, box if len(box) == 4 else [None] * 4)
    except OverflowError:
        raise ValueError(f"a box has a number of {max(len(str(part)) for part in box)} digits") from None
    boxes.add(label, (x, y, x + width, y + height), is_crowd=as_number(annotation.get("iscrowd")) > 0)
