"""Compare one delivered image with its source, and work out which random choices made it.

Honest decoders and resizers differ, by more on noise than another sample does after a resize. So an
image is compared with several references, with a limit that grows with its contrast.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np
from PIL import Image

from loaderbench.api import Cutout, Normalize, RandomResizedCrop
from loaderbench.libraries.shared.crop_notes import Box
from loaderbench.pipeline.images import open_header, open_image, orientation_of
from loaderbench.worker.task import MeasureTask, SampledImage
from loaderbench.workloads.images.checks.crops import find_crop
from loaderbench.workloads.images.checks.targets import possible_flips

PixelValues = Any  # a float32 CHW array on the scale of 0 to 255
TOLERANCE = 2  # an error in pixel values that always passes
CONTRAST_SHARE = 0.5
SWAPPED_MARGIN = 1.5
FLIP_MARGIN = 2
# Honest resizers keep over half of the finest detail, and a quarter of the resolution keeps under a fifth.
LEAST_DETAIL_KEPT, FAINTEST_DETAIL = 0.35, 1
COARSE_PIXELS = 8
ZERO = 0.02  # in normalised units


class PixelFault(StrEnum):
    """Each value ends the sentence "3 of 32 sampled images ..."."""

    NOT_FINITE = "have pixels that are not finite"
    CONSTANT = "are a constant"
    WRONG = "have the wrong pixels for their id"
    BLURRED = "have too low a resolution, scaled up again"
    SWAPPED_CHANNELS = "have swapped colour channels"
    NOT_NORMALISED = "were not normalised"


@dataclass(frozen=True)
class Match:
    fault: PixelFault | None = None
    flips: set[bool] = field(default_factory=set)  # those that fit the pixels
    contrast: float = 0
    is_blurred: bool | None = None  # None if the source has too little detail to tell
    crop: Box | None = None
    is_guess: bool = False  # the crop was searched for, and may have been missed
    is_turned: bool = False  # said of a guess: its file has an EXIF rotation that no flip can stand for
    has_cutout: bool = False
    cutout: Box | None = None  # if it stands out from the picture


def pixels_of(image: SampledImage) -> Any:
    return np.frombuffer(image.pixels, np.float32).reshape(image.shape)


def match(task: MeasureTask, image: SampledImage, content: bytes, noted_crops: list[Box]) -> Match:
    """Compare the image with its source: whole, in the crops that were noted, or in the likeliest one."""
    pixels = pixels_of(image)
    if not np.isfinite(pixels).all():
        return Match(PixelFault.NOT_FINITE)
    picture = open_image(content, task.white)
    comparison = _Comparison(task, pixels, picture)
    if not (crop := task.step(RandomResizedCrop)):
        return comparison.within(None)
    # A later epoch's crop, or a like picture's, can fit a plain drawing in all but its edges.
    near = []
    for found in map(comparison.within, noted_crops):
        if not (found.fault or found.is_blurred):
            return found
        if found.fault not in (PixelFault.WRONG, PixelFault.CONSTANT):
            near.append(found)
    if near:
        return min(near, key=lambda one: bool(one.fault))
    candidates = [comparison.values]
    if pixels.min() >= 0:  # perhaps it was never normalised
        candidates.append(pixels if pixels.max() > 1 else 255 * pixels)
    for values in candidates:
        found = comparison.within(find_crop(picture, values, crop))
        if found.fault != PixelFault.WRONG:
            break
    is_guess = not noted_crops and found.fault != PixelFault.CONSTANT
    return replace(found, is_guess=is_guess, is_turned=orientation_of(open_header(content)) > 2)


class _Comparison:
    def __init__(self, task: MeasureTask, pixels: Any, picture: Image.Image) -> None:
        normalize, self._cutout = task.step(Normalize), task.step(Cutout)
        assert normalize
        self._mean = 255 * np.array(normalize.mean, np.float32)[:, None, None]
        std = 255 * np.array(normalize.std, np.float32)[:, None, None]
        self._pixels, self._picture, self._flips = pixels, picture, possible_flips(task)
        self._hole = self._cutout.size**2 if self._cutout else 0
        self.values = pixels * std + self._mean
        self._contrast = _contrast(self.values, self._hole)

    def within(self, crop: Box | None) -> Match:
        """Compare the image with this part of its source, or with all of it."""
        references, by_flip = [], dict.fromkeys(self._flips, np.inf)
        for reference in self._references(crop):
            references.append(reference)
            for flipped, error in self._errors(self.values, [reference]).items():
                by_flip[flipped] = min(by_flip[flipped], error)
            if min(by_flip.values()) <= TOLERANCE / 2:
                break
        error, is_flipped = min((error, flipped) for flipped, error in by_flip.items())
        shown = [reference[..., ::-1] if is_flipped else reference for reference in references]
        zeros = (np.abs(self._pixels) < ZERO).all(axis=0) if self._cutout else np.zeros((1, 1), bool)
        zoom = self.values.shape[2] / (crop[2] - crop[0] if crop else self._picture.width)
        kept = _detail_kept(np.where(zeros, shown[0], self.values), shown, max(1, round(zoom)))
        is_blurred = None if kept is None else kept < LEAST_DETAIL_KEPT
        fault = self._fault(error, references, is_blurred=bool(is_blurred)) if error > TOLERANCE else None
        if fault:
            return Match(fault)
        found = Match(
            flips={flipped for flipped in by_flip if by_flip[flipped] <= TOLERANCE + FLIP_MARGIN * error},
            contrast=self._contrast,
            is_blurred=is_blurred,
            crop=crop,
        )
        if not self._cutout:
            return found
        side = self._cutout.size // 2  # in a corner, only a quarter of it remains
        stands_out = (np.abs(shown[0] - self._mean) > 4 * TOLERANCE).any(axis=0)
        return replace(
            found, has_cutout=bool(_squares(zeros, side)), cutout=_squares(zeros, side, stands_out)
        )

    def _fault(self, error: float, references: list[PixelValues], *, is_blurred: bool) -> PixelFault | None:
        def is_the_picture(values: PixelValues, references: list[PixelValues] = references) -> bool:
            limit = TOLERANCE + CONTRAST_SHARE * _contrast(values, self._hole)
            return min(self._errors(values, references).values()) <= limit

        fits = error <= TOLERANCE + CONTRAST_SHARE * self._contrast
        swapped = min(self._errors(self.values[::-1], references).values())
        if error > TOLERANCE + SWAPPED_MARGIN * swapped and (fits or is_the_picture(self.values[::-1])):
            return PixelFault.SWAPPED_CHANNELS
        if fits:
            return None
        if self._contrast < 1e-3:
            return PixelFault.CONSTANT
        if is_the_picture(self._pixels * 255) or is_the_picture(self._pixels):
            return PixelFault.NOT_NORMALISED
        # This limit has no slack, since without its detail any noise is nearly like any other.
        coarse = _coarse(self.values)
        apart = min(self._errors(coarse, [_coarse(references[0])]).values())
        fits_coarsely = apart <= CONTRAST_SHARE * _contrast(coarse, self._hole)
        return PixelFault.BLURRED if is_blurred and fits_coarsely else PixelFault.WRONG

    def _errors(self, values: PixelValues, references: list[PixelValues]) -> dict[bool, float]:
        views = {flipped: values[..., ::-1] if flipped else values for flipped in self._flips}
        return {f: min(_distance(view, r, self._hole) for r in references) for f, view in views.items()}

    def _references(self, crop: Box | None) -> Iterator[PixelValues]:
        """Yield the source as Pillow resizes it, then by its mean over each pixel, and as OpenCV does."""
        picture, size, bilinear = self._picture, self.values.shape[:0:-1], Image.Resampling.BILINEAR
        yield _values_of(picture.resize(size, bilinear, crop))
        if crop or picture.size != size:
            yield _values_of(picture.resize(size, Image.Resampling.BOX, crop))
            box = crop or (0, 0, *picture.size)
            yield _values_of(picture.transform(size, Image.Transform.EXTENT, box, bilinear))


def _values_of(picture: Image.Image) -> PixelValues:
    return np.asarray(picture).transpose(2, 0, 1).astype(np.float32, order="C")


def _distance(values: PixelValues, reference: PixelValues, hole: int) -> float:
    """Return the mean absolute difference, leaving out as many of the worst pixels as the cutout hides."""
    by_pixel = np.abs(values - reference).mean(axis=0).ravel()
    kept = max(1, len(by_pixel) - hole)
    return float((np.partition(by_pixel, kept - 1)[:kept] if hole else by_pixel).mean())


def _contrast(values: PixelValues, hole: int) -> float:
    return _distance(values, np.median(values[:, ::2, ::2], axis=(1, 2), keepdims=True), hole)


def _coarse(values: PixelValues) -> PixelValues:
    """Return the image without its detail, at the same size."""
    size, bilinear = values.shape[:0:-1], Image.Resampling.BILINEAR
    small = [Image.fromarray(np.ascontiguousarray(plane)).reduce(COARSE_PIXELS) for plane in values]
    return np.stack([np.asarray(plane.resize(size, bilinear)) for plane in small])


def _detail_kept(values: PixelValues, references: list[PixelValues], step: int) -> float | None:
    """Return the share of a reference's finest detail that the image has. `step` is a source pixel."""

    def detail(array: PixelValues) -> Any:
        grey = array[:, ::step, ::step].mean(axis=0)
        around = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:]
        return (grey[1:-1, 1:-1] - around / 4).ravel()

    delivered, wanted = detail(values), list(map(detail, references))
    if len(delivered) < 100 or min(one.std() for one in wanted) < FAINTEST_DETAIL:
        return None
    return max(float(delivered @ one / (one @ one)) for one in wanted)


def _squares(mask: Any, side: int, also: Any = None) -> Box | None:
    """Return the bounds of the mask's whole squares, or of those that have a corner in `also`."""
    for _ in range(side - 1):
        mask = mask[1:, 1:] & mask[:-1, 1:] & mask[1:, :-1] & mask[:-1, :-1]
    rows, columns = np.nonzero(mask if also is None else mask & also[: len(mask), : mask.shape[1]])
    return (columns.min(), rows.min(), columns.max(), rows.max()) if len(rows) else None
