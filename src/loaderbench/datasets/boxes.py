"""Fit an image's boxes to its pixels, and count each change by its cause."""

import math
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from loaderbench.api import Target

Sides = tuple[int, int]
MIN_SIDE, UNBOUNDED = 0.01, 10**9
SLACK = 0.05  # in pixels: less than this beyond an edge is rounding
CAUSES = {
    "not_numbers": "boxes were dropped, since they hold values that are not finite numbers",
    "mask_only": "annotations were dropped, since they have only a run-length mask and no box",
    "no_box": "annotations were dropped, since they have no box",
    "negative": "boxes were dropped, since their width or height is negative",
    "no_area": "boxes were dropped, since they have no area",
    "outside": "boxes were dropped, since they lie wholly outside their image",
    "no_image": "boxes were dropped, since their image was skipped",
    "clipped": "boxes were clipped to their image",
    "from_polygon": "boxes were taken from polygons",
    "scaled": "images have another size than their labels say, so their boxes were scaled",
    "swapped": "images have width and height swapped in their labels, so their boxes were not scaled",
    "wrong_size": "images have another size than their labels say, but their boxes fit and were not scaled",
}


@dataclass(slots=True)
class Boxes:
    """Holds an image's boxes as its labels give them, in few objects, since there may be millions."""

    size: Sides | None = None  # of the image, according to the labels
    are_shares: bool = False  # of the image's sides, and not pixels
    labels: tuple[int, ...] = ()
    corners: "array[float]" = field(default_factory=lambda: array("d"))  # left, top, right and bottom of each
    causes: tuple[str, ...] = ()  # one for each annotation that the reader dropped or changed
    crowds: tuple[int, ...] = ()  # the places of the boxes that each frame many objects

    def add(self, label: int, corners: Sequence[float], *, is_crowd: bool = False) -> None:
        if math.isfinite(sum(corners)):
            if is_crowd:
                self.crowds += (len(self.labels),)
            # Unlike appending, this leaves no spare room in either.
            self.labels += (label,)
            self.corners = self.corners + array("d", corners)
        else:
            self.note("not_numbers")

    def note(self, cause: str) -> None:
        self.causes += (cause,)

    def without_crowds(self) -> "Boxes":
        """Return the boxes that a detector is trained on."""
        if not self.crowds:
            return self
        kept = replace(self, labels=(), corners=array("d"), crowds=())
        for place, label in enumerate(self.labels):
            if place not in self.crowds:
                kept.add(label, self.corners[4 * place : 4 * place + 4])
        return kept

    def fitted(self, size: Sides) -> tuple[Target, list[str]]:
        """Return the boxes that are left on an image of this size, and the causes of all changes."""
        (across, down), causes = self._scales(size)
        width, height = size
        boxes, labels, values = [], [], iter(self.corners)
        for label, x0, y0, x1, y1 in zip(self.labels, values, values, values, values, strict=True):
            x0, y0, x1, y1 = x0 * across, y0 * down, x1 * across, y1 * down
            left, right = round(min(max(x0, 0), width), 2), round(min(max(x1, 0), width), 2)
            top, bottom = round(min(max(y0, 0), height), 2), round(min(max(y1, 0), height), 2)
            if min(right - left, bottom - top) >= MIN_SIDE:
                boxes.append([left, top, right, bottom])
                labels.append(label)
                if max(-x0, -y0, x1 - width, y1 - height) > SLACK:
                    causes.append("clipped")
            elif (side := min(x1 - x0, y1 - y0)) < 0:
                causes.append("negative")
            else:
                causes.append("no_area" if side < 2 * MIN_SIDE else "outside")
        return {"boxes": boxes, "labels": labels}, [*self.causes, *causes]

    def as_listed(self) -> tuple[Sequence[int], list[str]]:
        """Return the labels and the causes as they would be on an image of the labelled size."""
        width, height = (1, 1) if self.are_shares else self.size or (UNBOUNDED, UNBOUNDED)
        values, least = iter(self.corners), 2 * MIN_SIDE / (1000 if self.are_shares else 1)
        if all(
            0 <= left <= right - least and right <= width and 0 <= top <= bottom - least and bottom <= height
            for left, top, right, bottom in zip(values, values, values, values, strict=True)
        ):  # as nearly all are, and this takes a fifth of the time
            return self.labels, list(self.causes)
        target, causes = self.fitted((1000, 1000) if self.are_shares else (width, height))
        return target["labels"], causes

    def _scales(self, size: Sides) -> tuple[tuple[float, float], list[str]]:
        if self.are_shares:
            return size, []
        if not self.size or self.size == size:
            return (1, 1), []
        if self.size == size[::-1]:
            return (1, 1), ["swapped"]
        said = self.size[::-1] if is_turned(self.size, size) else self.size
        is_rounding = all(abs(one - other) <= 1 for one, other in zip(said, size, strict=True))
        if is_rounding or (self._lie_within(size) and not self._lie_within(said)):
            return (1, 1), ["wrong_size"]
        return (size[0] / said[0], size[1] / said[1]), ["scaled"]

    def _lie_within(self, size: Sides) -> bool:
        """Tell whether all boxes end within a tenth beyond these sides, as a careless label may."""
        return all(max(self.corners[axis::2], default=0) <= 1.1 * size[axis] for axis in (0, 1))


def is_turned(one: Sides, other: Sides) -> bool:
    """Tell whether one size has the shape of the other after a quarter turn, at whatever scale."""
    shape, other_shape = one[0] / one[1], other[0] / other[1]
    return math.isclose(shape, 1 / other_shape, rel_tol=0.01) and not math.isclose(shape, 1, rel_tol=0.01)


def as_number(value: Any) -> float:
    """Return a coordinate, or NaN for what is no number, so that its box is dropped and counted."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def as_size(width: object, height: object) -> Sides | None:
    """Return the size that labels give, or None if they give none that an image could have."""
    try:
        size = round(float(str(width))), round(float(str(height)))
    except (ValueError, OverflowError):
        return None
    return _shared(size) if min(size) > 0 else None


@lru_cache(1024)
def _shared(size: Sides) -> Sides:
    """Return one object for all equal sizes."""
    return size


def bounds_of(points: Sequence[float]) -> list[float]:
    """Return the corners of the box around a polygon's x, y, x, y and so on."""
    xs, ys = points[::2], points[1::2]
    return [min(xs), min(ys), max(xs), max(ys)] if math.isfinite(sum(points)) else [math.nan] * 4


def in_order(counts: Counter[str]) -> dict[str, int]:
    return {cause: counts[cause] for cause in CAUSES if counts[cause] > 0}


def describe_changes(counts: Mapping[str, int]) -> list[str]:
    return [f"{count:>9,}  {CAUSES[cause]}" for cause, count in counts.items()]
