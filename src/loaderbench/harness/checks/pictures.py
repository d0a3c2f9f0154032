"""Check that sampled images are the right picture after the right transform.

Honest decoders and resizers differ, by more on noise than another sample does after a resize. So an
image is compared with several references, with a limit that grows with its contrast.
"""

import io
from collections import Counter
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from PIL import Image as Pillow

from loaderbench.api import Cutout, Function, Normalize, RandomResizedCrop
from loaderbench.harness.checks.targets import box_flips, output_size, possible_flips
from loaderbench.samples import StoredSamples
from loaderbench.worker.task import Image, MeasureTask, RankReport

Levels = Any  # a float32 CHW array on the scale of 0 to 255
SLACK_LEVELS = 2
CONTRAST_SHARE = 0.5
SWAPPED_MARGIN = 1.5
FLIP_MARGIN = 2
# Of so many images, all are flipped alike once in 10^9 tries.
MIN_IMAGES_FOR_FLIPS = 31
MIN_IMAGES_FOR_CROPS, VARIED_LEVELS = 16, 10


@dataclass
class _Finding:
    fault: str | None = None
    flips: set[bool] = field(default_factory=set)  # those that fit the pixels


def check(task: MeasureTask, samples: StoredSamples, reports: list[RankReport]) -> list[str]:
    images = [image for report in reports for image in report.images if 0 <= image.id < len(samples)]
    if task.has_step(Function):
        broken = sum(not np.isfinite(_pixels(image)).all() for image in images)
        return [f"{broken} of {len(images)} sampled images have pixels that are not finite"] * bool(broken)

    whole = task.without_crop()
    width, height = output_size(whole, *samples.describe(0)[:2])
    if wrong := {shape for report in reports for shape in report.shapes} - {(3, height, width)}:
        return [f"the images have the wrong shape: {wrong.pop()}, not {(3, height, width)}"]

    if not task.has_step(RandomResizedCrop):
        return _check_uncropped(task, samples, images)
    uncropped = [image for report in reports for image in report.uncropped if 0 <= image.id < len(samples)]
    if not uncropped:
        return ["the pass without the crop gave no images"]
    return _check_uncropped(whole, samples, uncropped) or _check_cropped(task, samples, images)


def _check_cropped(task: MeasureTask, samples: StoredSamples, images: list[Image]) -> list[str]:
    """Check what can be checked without knowing which part of its picture each image shows."""
    levels = [_levels(task, image) for image in images]
    if wrong := sum(not (np.abs(array - 127.5) <= 127.5 + SLACK_LEVELS).all() for array in levels):
        return [f"{wrong} of {len(images)} sampled images have levels that no normalised picture has"]
    both = zip(images, levels, strict=True)
    varied = [(image, array) for image, array in both if array.std(axis=(1, 2)).mean() > VARIED_LEVELS]

    def is_uncropped(image: Image, delivered: Levels) -> bool:
        references = _references(samples[image.id].image, (image.shape[2], image.shape[1]))
        pairs = product((delivered, delivered[..., ::-1]), references)
        return any(_distance(candidate, reference, 0) <= SLACK_LEVELS for candidate, reference in pairs)

    if len(varied) >= MIN_IMAGES_FOR_CROPS and all(is_uncropped(*pair) for pair in varied):
        return [f"none of {len(varied)} sampled images is cropped"]
    return []


def _check_uncropped(task: MeasureTask, samples: StoredSamples, images: list[Image]) -> list[str]:
    findings = [_examine(task, samples, image) for image in images]
    if faults := Counter(finding.fault for finding in findings if finding.fault):
        return [f"{count} of {len(images)} sampled images {fault}" for fault, count in faults.most_common(2)]

    flips = [next(iter(finding.flips)) for finding in findings if len(finding.flips) == 1]
    if len(possible_flips(task)) > 1 and len(flips) >= MIN_IMAGES_FOR_FLIPS and len(set(flips)) == 1:
        return [f"{'all' if flips[0] else 'none'} of {len(flips)} sampled images are flipped"]
    for step in task.steps:
        if isinstance(step, Cutout) and 2 * sum(_has_cutout(image, step) for image in images) < len(images):
            return [f"most of {len(images)} sampled images have no cutout"]
    return []


def _pixels(image: Image) -> Any:
    return np.frombuffer(image.pixels, np.float32).reshape(image.shape)


def _levels(task: MeasureTask, image: Image) -> Levels:
    [normalize] = [step for step in task.steps if isinstance(step, Normalize)]
    mean, std = (np.array(values, np.float32)[:, None, None] for values in (normalize.mean, normalize.std))
    return (_pixels(image) * std + mean) * 255


def _examine(task: MeasureTask, samples: StoredSamples, image: Image) -> _Finding:
    pixels = _pixels(image)
    if not np.isfinite(pixels).all():
        return _Finding("have pixels that are not finite")
    levels = _levels(task, image)
    references = _references(samples[image.id].image, (image.shape[2], image.shape[1]))
    hole = sum(step.size**2 for step in task.steps if isinstance(step, Cutout))

    def errors(candidate: Levels) -> dict[bool, float]:
        views = {flipped: candidate[..., ::-1] if flipped else candidate for flipped in possible_flips(task)}
        return {flipped: min(_distance(view, r, hole) for r in references) for flipped, view in views.items()}

    def contrast(candidate: Levels) -> float:
        return _distance(candidate, np.median(candidate, axis=(1, 2), keepdims=True), hole)

    def is_the_picture(candidate: Levels) -> bool:
        return min(errors(candidate).values()) <= SLACK_LEVELS + CONTRAST_SHARE * contrast(candidate)

    by_flip = errors(levels)
    error = min(by_flip.values())
    if error > SLACK_LEVELS:
        swapped = min(errors(levels[::-1]).values())
        fits = error <= SLACK_LEVELS + CONTRAST_SHARE * contrast(levels)
        if error > SLACK_LEVELS + SWAPPED_MARGIN * swapped and (fits or is_the_picture(levels[::-1])):
            return _Finding("have swapped colour channels")
        if not fits:
            if contrast(levels) < 1e-3:
                return _Finding("are a constant")
            if is_the_picture(pixels * 255) or is_the_picture(pixels):
                return _Finding("were not normalised")
            return _Finding("have the wrong pixels for their id")

    flips = {flipped for flipped in by_flip if by_flip[flipped] <= SLACK_LEVELS + FLIP_MARGIN * error}
    # Boxes that fit neither flip are reported as wrong targets.
    if task.task == "detection" and (boxes := box_flips(task, samples, image.id, image.target)):
        return _Finding(None if boxes & flips else "have boxes that do not follow their flip", flips)
    return _Finding(None, flips)


def _references(jpeg: bytes, size: tuple[int, int]) -> list[Levels]:
    original = Pillow.open(io.BytesIO(jpeg))
    pictures: list[Pillow.Image] = [original]
    if original.size != size:
        bilinear = Pillow.Resampling.BILINEAR
        pictures = [
            original.resize(size, bilinear),
            original.resize(size, Pillow.Resampling.BOX),
            original.transform(size, Pillow.Transform.EXTENT, (0, 0, *original.size), bilinear),  # as OpenCV
        ]
    return [np.asarray(picture).transpose(2, 0, 1).astype(np.float32, order="C") for picture in pictures]


def _distance(levels: Levels, reference: Levels, hole: int) -> float:
    """Return the mean absolute difference, leaving out as many of the worst pixels as the cutout hides."""
    by_pixel = np.abs(levels - reference).mean(axis=0).ravel()
    kept = len(by_pixel) - hole
    return float(np.partition(by_pixel, kept - 1)[:kept].mean())


def _has_cutout(image: Image, cutout: Cutout) -> bool:
    """Return whether the image has a square of zeros. In a corner, only a quarter of it remains."""
    zero = (np.abs(_pixels(image)) < 0.02).all(axis=0)
    side = cutout.size // 2
    for _ in range(side - 1):
        zero = zero[1:, 1:] & zero[:-1, 1:] & zero[1:, :-1] & zero[:-1, :-1]
    return bool(zero.any())
