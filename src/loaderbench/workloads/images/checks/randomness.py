"""Check that the augmentation's random choices differ between epochs, workers and ranks."""

import math
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from loaderbench.api import RandomResizedCrop
from loaderbench.harness.checks.findings import Findings, can_tell, is_beyond_chance
from loaderbench.samples import StoredSamples
from loaderbench.worker.task import EpochDelivery, MeasureTask, RankReport
from loaderbench.workloads.images.checks.pictures import LEAST_CONTRAST, MatchedImage
from loaderbench.workloads.images.checks.targets import box_flips
from loaderbench.workloads.images.compared import FIRST_ROWS, compared_epochs

# Two honest augmentations agree no more often than this. In detection only the flip is random.
CHANCE = {"classification": 0.02, "detection": 0.5}
# A picture that is smaller, or longer for its width, has too few crops for that.
SHORTEST_SIDE, LONGEST_SHAPE = 24, 3
SEARCH_ERROR = 0.005
FLIPS_COMPARED = 100


class Augmentation(NamedTuple):
    is_flipped: bool
    place: tuple[float, ...] = ()  # the cutout's bounds, or the crop's size over that of its picture
    tolerance: float = 0

    def is_like(self, other: "Augmentation") -> bool:
        apart = max((abs(a - b) for a, b in zip(self.place, other.place, strict=True)), default=0)
        return self.is_flipped == other.is_flipped and apart <= self.tolerance + other.tolerance


Augmentations = dict[int, Augmentation | None]  # None where an image does not show its own


def check(
    task: MeasureTask,
    samples: StoredSamples,
    reports: list[RankReport],
    seen: list[MatchedImage],
    found: Findings,
) -> None:
    def first(rank: int = 0, epoch: int = 1, worker: int = 0) -> Augmentations:
        """Return the augmentations of a worker's first samples, by their place."""
        if task.task == "classification":
            place = rank, epoch, worker
            own = [one for one in seen if (one.rank, one.image.epoch, one.image.worker) == place]
            return {one.image.row: _augmentation(samples, one) for one in own if one.image.row < FIRST_ROWS}
        if not (delivery := reports[rank].deliveries.get(epoch)):
            return {}
        rows = delivery.rows_of_worker(worker, task.streams)[:FLIPS_COMPARED]
        flips = [_flip_of(task, samples, delivery.ids[row], delivery.targets[row]) for row in rows]
        return dict(enumerate(flips))

    earlier, later = compared_epochs(task)
    by_place = {"epoch": [_agreements(first(epoch=earlier), first(epoch=later))]}
    if task.workers > 1:
        by_place["worker"] = [_agreements(first(), first(worker=1))]
    if task.ranks > 1:
        by_place["rank"] = [_agreements(first(), first(rank=rank)) for rank in range(1, task.ranks)]
    replayed = "epoch, as if replayed from memory: {} of {} samples came again as they were before"
    tests = [("replay", list(_agreements_by_id(task, samples, reports)), replayed)]
    for unit, groups in by_place.items():
        tests.append((f"draws between {unit}s", groups, unit + ": {} of {} images at equal places agree"))
    chance = CHANCE[task.task]
    for name, groups, wording in tests:
        for agreements in groups:
            if is_beyond_chance(sum(agreements), len(agreements), chance):
                detail = wording.format(sum(agreements), len(agreements))
                found.faults.append(f"the same augmentation draws in every {detail}")
                return
        if not any(can_tell(len(agreements), chance) for agreements in groups):
            found.unchecked.append(name)


def _agreements(first: Augmentations, second: Augmentations) -> list[bool]:
    pairs = ((one, second.get(key)) for key, one in first.items())
    return [one.is_like(other) for one, other in pairs if one and other]


def _agreements_by_id(
    task: MeasureTask, samples: StoredSamples, reports: list[RankReport]
) -> Iterator[list[bool]]:
    """For each two epochs in a row, yield whether the samples that a rank got in both came alike."""

    def flips_by_id(delivery: EpochDelivery, ids: set[int]) -> Augmentations:
        rows = zip(delivery.ids, delivery.targets, strict=True)
        return {id: _flip_of(task, samples, id, target) for id, target in rows if id in ids}

    for epochs in islice(pairwise(sorted(reports[0].deliveries)), 2):
        agreements = []
        for report in reports:
            earlier, later = (report.deliveries[epoch] for epoch in epochs)
            if task.task == "detection":
                ids = set(islice(set(earlier.ids).intersection(later.ids), FLIPS_COMPARED))
                agreements += _agreements(flips_by_id(earlier, ids), flips_by_id(later, ids))
            else:
                agreements += [
                    profile == later.profiles[id]
                    for id, profile in earlier.profiles.items()
                    if id in later.profiles and _can_differ(task, samples, id, profile)
                ]
        yield agreements


def _can_differ(task: MeasureTask, samples: StoredSamples, id: int, profile: tuple[bytes, bytes]) -> bool:
    """Tell whether another augmentation of a sample would give another profile."""
    is_plain = any(np.ptp(np.frombuffer(sums, np.float32)) < 0.01 for sums in profile)
    if is_plain or not 0 <= id < len(samples):
        return False
    return not task.has_step(RandomResizedCrop) or _has_many_crops(*samples.describe(id)[:2])


def _has_many_crops(width: int, height: int) -> bool:
    return min(width, height) >= max(SHORTEST_SIDE, max(width, height) / LONGEST_SHAPE)


def _flip_of(task: MeasureTask, samples: StoredSamples, id: int, target: Any) -> Augmentation | None:
    flips = box_flips(task, samples, id, target) if 0 <= id < len(samples) else set()
    return Augmentation(flips.pop()) if len(flips) == 1 else None


def _augmentation(samples: StoredSamples, seen: MatchedImage) -> Augmentation | None:
    match, (width, height, _) = seen.match, samples.describe(seen.image.id)
    is_flipped = match.flips == {True}
    if not match.crop:
        return Augmentation(is_flipped, match.cutout) if match.cutout else None
    if len(match.flips) > 1 or match.contrast <= LEAST_CONTRAST or not _has_many_crops(width, height):
        return None
    # On pictures of different sizes, equal seeds give crops of one share and shape, but not at one place.
    left, top, right, bottom = match.crop
    side = math.sqrt(width * height)
    size = round(right - left) / side, round(bottom - top) / side
    return Augmentation(is_flipped, size, max(0.49 / side, SEARCH_ERROR / 2))
