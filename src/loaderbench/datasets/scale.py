"""Find the one scale of a data set's images of over eight bits, whose files do not say what is white."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

SMALL_SHARE = 1 / 4  # of a range: values that stay under it do not use that range
NO_DATA = -9999  # this and what is lower marks the gaps of a map


class ValueRange(NamedTuple):
    darkest: float
    brightest: float
    has_floats: bool


def range_of(values: Any) -> ValueRange:
    has_floats = values.dtype.kind == "f"
    if values.dtype.kind != "u":
        values = values[np.isfinite(values) & (values > NO_DATA)]
    return ValueRange(float(values.min(initial=0)), float(values.max(initial=0)), has_floats)


def white_of(ranges: Iterable[ValueRange | None]) -> float | None:
    """Return the scale that suits all these images, as `pipeline.pixel_values` takes it, if any needs one."""
    if not (deep := list(filter(None, ranges))):
        return None
    darkest, brightest = min(one.darkest for one in deep), max(one.brightest for one in deep)
    sign = -1 if -darkest > SMALL_SHARE * brightest else 1
    largest = max(brightest, -darkest)
    if not any(one.has_floats for one in deep):
        return sign * ((1 << max(8, int(largest).bit_length())) - 1)  # such as 12 bits in 16
    usual = [white for white in (1, 255, 65_535) if SMALL_SHARE * white < largest <= white]
    return sign * (usual[0] if usual else largest or 1)


def describe_scale(white: float) -> str:
    black = min(white, 0)
    return f"{black:,.10g} is black and {abs(white):,.10g} is white in all images of over 8 bits"
