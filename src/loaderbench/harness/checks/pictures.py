"""Sampled images are the right picture after the right transform.

Honest decoders and resizers differ, by more on noise than another sample does after a resize. So an
image is held against several references, with a limit that grows with its own contrast.
"""

import io
from collections import Counter
from dataclasses import dataclass, field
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
FEWEST_FOR_FLIPS = 31
FEWEST_FOR_CROPS, VARIED_LEVELS = 16, 10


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
        return _check_whole(task, samples, images)
    uncropped = [image for report in reports for image in report.uncropped if 0 <= image.id < len(samples)]
    if not uncropped:
        return ["the pass without the crop gave no images"]
    return _check_whole(whole, samples, uncropped) or _check_cropped(task, samples, images)


def _check_cropped(task: MeasureTask, samples: StoredSamples, images: list[Image]) -> list[str]:
    """What can be said without knowing which part each image shows."""
    levels = [_levels(task, image) for image in images]
    if wrong := sum(not (np.abs(own - 127.5) <= 127.5 + SLACK_LEVELS).all() for own in levels):
        return [f"{wrong} of {len(images)} sampled images have levels that no normalised picture has"]
    varied = [
        pair for pair in zip(images, levels, strict=True) if pair[1].std(axis=(1, 2)).mean() > VARIED_LEVELS
    ]

    def is_whole(image: Image, own: Levels) -> bool:
        references = _references(samples[image.id].image, (image.shape[2], image.shape[1]))
        return any(_distance(one, r, 0) <= SLACK_LEVELS for one in (own, own[..., ::-1]) for r in references)

    if len(varied) >= FEWEST_FOR_CROPS and all(is_whole(*pair) for pair in varied):
        return [f"none of {len(varied)} sampled images is cropped"]
    return []


def _check_whole(task: MeasureTask, samples: StoredSamples, images: list[Image]) -> list[str]:
    findings = [_examine(task, samples, image) for image in images]
    if faults := Counter(finding.fault for finding in findings if finding.fault):
        return [f"{count} of {len(images)} sampled images {fault}" for fault, count in faults.most_common(2)]

    flips = [next(iter(finding.flips)) for finding in findings if len(finding.flips) == 1]
    if len(possible_flips(task)) > 1 and len(flips) >= FEWEST_FOR_FLIPS and len(set(flips)) == 1:
        return [f"{'all' if flips[0] else 'none'} of {len(flips)} sampled images are flipped"]
    for step in task.steps:
        if isinstance(step, Cutout) and 2 * sum(_has_hole(image, step) for image in images) < len(images):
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
        return {
            flipped: min(
                _distance(candidate[..., ::-1] if flipped else candidate, r, hole) for r in references
            )
            for flipped in possible_flips(task)
        }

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

    flips = {flipped for flipped, own in by_flip.items() if own <= SLACK_LEVELS + FLIP_MARGIN * error}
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
    """The mean absolute difference, without as many of the worst pixels as the cutout hides."""
    by_pixel = np.abs(levels - reference).mean(axis=0).ravel()
    kept = len(by_pixel) - hole
    return float(np.partition(by_pixel, kept - 1)[:kept].mean())


def _has_hole(image: Image, cutout: Cutout) -> bool:
    """A square of zeros, of which a quarter remains in a corner."""
    zero = (np.abs(_pixels(image)) < 0.02).all(axis=0)
    side = cutout.size // 2
    for _ in range(side - 1):
        zero = zero[1:, 1:] & zero[:-1, 1:] & zero[1:, :-1] & zero[:-1, :-1]
    return bool(zero.any())
