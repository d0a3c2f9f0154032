"""Check that the sampled images are the right picture after the right transform."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from loaderbench.api import Cutout, Function, RandomResizedCrop
from loaderbench.harness.checks.findings import Findings, can_tell, is_beyond_chance
from loaderbench.libraries.shared.crop_notes import NOTE, Box, mark_of
from loaderbench.samples import StoredSamples
from loaderbench.worker.task import MeasureTask, RankReport, SampledImage
from loaderbench.workloads.images.checks.matching import Match, PixelFault, match, pixels_of
from loaderbench.workloads.images.checks.targets import box_flips, output_size, possible_flips

# The search misses an honest crop, and an honest image seems blurred, less often than this.
MISJUDGED = 0.02
UNTURNED = "have an EXIF rotation, and the wrong pixels for it"
MIN_IMAGES_FOR_FLIPS = 31
LEAST_CONTRAST = 5  # in pixel values; a plainer image does not show its crop
# Identical files share their notes, and a shuffle buffer may hold many of them before one arrives.
NOTES_TRIED = 100


class MatchedImage(NamedTuple):
    rank: int
    image: SampledImage
    match: Match


def check(
    task: MeasureTask, samples: StoredSamples, reports: list[RankReport], found: Findings
) -> list[MatchedImage]:
    """Note what is wrong with the sampled images. If nothing is, return what each one shows."""
    images = [image for report in reports for image in report.images]
    if task.has_step(Function):
        found.unchecked.append(task.workload.unchecked_by_transform)
        if broken := sum(not np.isfinite(pixels_of(image)).all() for image in images):
            found.faults.append(f"{broken} of {len(images)} sampled images {PixelFault.NOT_FINITE}")
        return []
    width, height = output_size(task, *samples.describe(0)[:2])
    expected = (3, height, width)
    if wrong := {shape for report in reports for shape in report.shapes if shape != expected}:
        found.faults.append(f"the images have the wrong shape: {wrong.pop()}, not {expected}")
        return []

    seen = [one for rank, report in enumerate(reports) for one in _matches(task, samples, report, rank)]
    if faults := _pixel_faults(task, samples, seen, found):
        found.faults += faults
        return []
    seen = [one for one in seen if not one.match.fault]
    faults = _missing_steps(task, samples, seen, found)
    found.faults += faults[:1]
    return [] if faults else seen


def _matches(task: MeasureTask, samples: StoredSamples, report: RankReport, rank: int) -> list[MatchedImage]:
    images = [image for image in report.images if 0 <= image.id < len(samples)]
    contents = {image.id: samples[image.id].image for image in images}
    marks, noted = set(map(mark_of, contents.values())), defaultdict(list)
    whole_notes = len(report.notes) // NOTE.size
    for when, mark, *box in NOTE.iter_unpack(report.notes[: whole_notes * NOTE.size]):
        if mark in marks:
            noted[mark].append((when, tuple(box)))

    def latest_crops(image: SampledImage) -> list[Box]:
        width, height, _ = samples.describe(image.id)
        earlier = [box for when, box in noted[mark_of(contents[image.id])] if when <= image.arrived]
        fitting = [box for box in earlier if box[2] <= width and box[3] <= height]
        return fitting[-NOTES_TRIED:][::-1]

    matches = [match(task, image, contents[image.id], latest_crops(image)) for image in images]
    return [MatchedImage(rank, *pair) for pair in zip(images, matches, strict=True)]


def _pixel_faults(
    task: MeasureTask, samples: StoredSamples, seen: list[MatchedImage], found: Findings
) -> list[str]:
    matches = [one.match for one in seen]
    faults = Counter[str](one.fault for one in matches if one.fault and not one.is_guess)
    guesses = [one.fault for one in matches if one.is_guess]
    turned = [one.fault for one in matches if one.is_guess and one.is_turned]  # too few to show among all
    if is_beyond_chance(sum(map(bool, guesses)), len(guesses), MISJUDGED):
        faults.update(filter(None, guesses))
    elif is_beyond_chance(sum(map(bool, turned)), len(turned), MISJUDGED):
        faults[UNTURNED] = sum(map(bool, turned))
    elif any(guesses) and not can_tell(len(guesses), MISJUDGED):
        found.unchecked.append("pixels")
    elif any(turned):
        found.unchecked.append("rotation")

    detailed = [one.fault == PixelFault.BLURRED or one.is_blurred for one in matches]
    judged = sum(one is not None for one in detailed)
    if is_beyond_chance(detailed.count(True), judged, MISJUDGED):
        faults[PixelFault.BLURRED] = detailed.count(True)
    elif not can_tell(judged, MISJUDGED) and not faults:
        found.unchecked.append("resolution")

    for _, image, one in seen:
        if task.task == "detection" and not one.fault:
            flips = box_flips(task, samples, image.id, image.target)
            if flips and not flips & one.flips:  # boxes that fit neither flip are reported as wrong targets
                faults["have boxes that do not follow their flip"] += 1
    return [f"{count} of {len(seen)} sampled images {fault}" for fault, count in faults.most_common(2)]


def _missing_steps(
    task: MeasureTask, samples: StoredSamples, seen: list[MatchedImage], found: Findings
) -> list[str]:
    faults = []
    if task.has_step(RandomResizedCrop):
        shares = [_share_shown(samples, one) for one in seen if one.match.contrast > LEAST_CONTRAST]
        if not can_tell(len(shares), chance=0.25):  # of a crop that is whole, on a picture of few pixels
            found.unchecked.append("crop")
        elif min(shares) > 0.97:
            faults.append(f"none of {len(shares)} sampled images is cropped")
    if len(possible_flips(task)) > 1:
        flips = [next(iter(one.match.flips)) for one in seen if len(one.match.flips) == 1]
        if len(flips) < MIN_IMAGES_FOR_FLIPS:
            found.unchecked.append("flip")
        elif len(set(flips)) == 1:
            faults.append(f"{'all' if flips[0] else 'none'} of {len(flips)} sampled images are flipped")
    if task.has_step(Cutout) and 2 * sum(one.match.has_cutout for one in seen) < len(seen):
        faults.append(f"most of {len(seen)} sampled images have no cutout")
    return faults


def _share_shown(samples: StoredSamples, seen: MatchedImage) -> float:
    width, height, _ = samples.describe(seen.image.id)
    left, top, right, bottom = seen.match.crop or (0, 0, width, height)
    return (right - left) * (bottom - top) / (width * height)
