"""Tell what a delivered frame shows, from its thumbnail and those of its video's frames.

Honest decoders scale and round differently, so no frame equals its truth. A frame is called another only
where it is far nearer to that other. In a still scene none is, and nothing can be told.
"""

from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Thumbnail = Any  # of the shape (side, side, 3), in levels from 0 to 255

WORST_VALUES = 24  # a distance is the mean of so many, so that one small thing that moves still counts
SLACK, MARGIN = 3, 2  # another is surely nearer if the own distance is over MARGIN times its, plus SLACK
COLOUR_TOLERANCE, FEWEST_MISCOLOURED = 10, 12  # in levels, and in values of a thumbnail
UNEXPLAINED_SHARE = 0.05  # of a picture's variance, after its colours are fitted
MID_GREY = np.float32(128)


class FrameFault(StrEnum):
    """Each value ends the sentence "3 of 256 sampled frames ..."."""

    OTHER_FRAME = "are not the frames that were asked for"
    TURNED = "are turned or mirrored"
    SWAPPED_CHANNELS = "have swapped colour channels"
    COLOURS = "have the wrong colours"
    UNKNOWN = "show none of the frames near the one that was asked for"


class Verdict(NamedTuple):
    fault: FrameFault | None = None
    amount: int = 0  # how many frames later it is, or by how many levels its colours are off
    is_told: bool = False  # whether it is right, and one frame off would have shown


class Truth:
    """Holds the thumbnails of a clip's frames and of those around it."""

    def __init__(self, frames: Any) -> None:
        self.frames = frames

    @cached_property
    def _centred(self) -> tuple[Any, Any]:
        flat = self.frames.reshape(len(self.frames), -1).astype(np.float32) - MID_GREY
        return flat, np.einsum("ij,ij->i", flat, flat)

    def nearest(self, thumbnail: Thumbnail) -> int:
        """Return the place of the frame that is most like a thumbnail, by the sum of squares."""
        flat, squares = self._centred
        return int(np.argmin(squares - 2 * (flat @ (thumbnail.ravel() - MID_GREY))))


def judge(delivered: Thumbnail, truth: Truth, place: int) -> Verdict:
    """Judge a frame that should be the one at this place of the truth."""
    wanted = truth.frames[place]
    own = distance(delivered, wanted)
    if own > SLACK:
        nearest = truth.nearest(delivered)
        if _is_surely_nearer(distance(delivered, truth.frames[nearest]), own):
            return Verdict(FrameFault.OTHER_FRAME, nearest - place)
        turns = [np.rot90(view, turn) for view in (delivered, delivered[:, ::-1]) for turn in range(4)]
        if any(_is_surely_nearer(distance(turned, wanted), own) for turned in turns[1:]):
            return Verdict(FrameFault.TURNED)
    tolerance = COLOUR_TOLERANCE + 2 * _noise(delivered, wanted)
    if (excess := _excess(delivered, wanted)) > tolerance:
        if _excess(delivered[..., ::-1], wanted) <= tolerance:
            return Verdict(FrameFault.SWAPPED_CHANNELS)
        fault = FrameFault.COLOURS if _is_recoloured(delivered, wanted) else FrameFault.UNKNOWN
        return Verdict(fault, round(excess))
    neighbours = [truth.frames[other] for other in (place - 1, place + 1) if 0 <= other < len(truth.frames)]
    return Verdict(is_told=all(_is_surely_nearer(own, distance(one, wanted) - own) for one in neighbours))


def distance(one: Thumbnail, other: Thumbnail) -> float:
    """Return how far the most different values lie apart. An even shift of colour is left out."""
    difference = np.asarray(one, np.float32) - other
    apart = np.abs(difference - difference.mean(axis=(0, 1))).ravel()
    return float(np.partition(apart, -WORST_VALUES)[-WORST_VALUES:].mean())


def _is_surely_nearer(near: float, far: float) -> bool:
    return far > MARGIN * near + SLACK


def _is_recoloured(delivered: Thumbnail, wanted: Thumbnail) -> bool:
    """Tell whether it is the same picture under a linear map of the colours, which may be clipped."""
    colours = np.column_stack([wanted.reshape(-1, 3), np.ones(wanted.size // 3)])
    values = delivered.reshape(-1, 3).astype(float)
    misfit = np.square(colours @ np.linalg.lstsq(colours, values, rcond=None)[0] - values).mean()
    return bool(misfit <= 1 + UNEXPLAINED_SHARE * values.var(axis=0).mean())


def _excess(delivered: Thumbnail, wanted: Thumbnail) -> float:
    """Return how far values lie outside the range of the wanted ones around them, as no scaler's would."""
    around = sliding_window_view(np.pad(wanted, ((1, 1), (1, 1), (0, 0)), "edge"), (3, 3), axis=(0, 1))
    values = np.asarray(delivered, np.float32)
    outside = np.maximum(around.min(axis=(3, 4)) - values, values - around.max(axis=(3, 4))).ravel()
    return float(np.partition(outside, -FEWEST_MISCOLOURED)[-FEWEST_MISCOLOURED])


def _noise(delivered: Thumbnail, wanted: Thumbnail) -> float:
    """Return how much the error changes between neighbours. A scaler that skips pixels makes that large."""
    return float(np.median(np.abs(np.diff(np.asarray(delivered, np.float32) - wanted, axis=0))))
