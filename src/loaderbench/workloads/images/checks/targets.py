"""Check that each label, and each box, belongs to its id."""

from functools import partial
from typing import Any

import numpy as np

from loaderbench.api import Flip, Function, RandomResizedCrop, Resize
from loaderbench.harness.checks.labels import wrong_labels, wrong_targets
from loaderbench.samples import StoredSamples
from loaderbench.worker.task import MeasureTask, RankReport

TOLERANCE_PIXELS = 0.51  # rounded corners pass


def check(task: MeasureTask, samples: StoredSamples, reports: list[RankReport]) -> list[str]:
    if task.task == "classification":
        return wrong_labels(samples, reports)
    if task.has_step(Function):
        return []
    return wrong_targets(samples, reports, partial(box_flips, task, samples), "boxes or labels")


def output_size(task: MeasureTask, width: int, height: int) -> tuple[int, int]:
    resize = task.step(Resize) or task.step(RandomResizedCrop)
    return (resize.size, resize.size) if resize else (width, height)


def possible_flips(task: MeasureTask) -> list[bool]:
    return [False, True] if task.has_step(Flip) else [False]


def box_flips(task: MeasureTask, samples: StoredSamples, id: int, target: Any) -> set[bool]:
    """Return the flips under which the delivered boxes match this sample's."""
    width, height, stored = samples.describe(id)
    boxes, labels = target
    if labels != stored["labels"].tolist() or np.size(boxes) != stored["boxes"].size:
        return set()
    new_width, new_height = output_size(task, width, height)
    plain = stored["boxes"] * ([new_width / width, new_height / height] * 2)
    mirrored = np.abs(plain[:, [2, 1, 0, 3]] - [new_width, 0, new_width, 0])
    delivered = np.reshape(boxes, (-1, 4))
    return {
        flipped
        for flipped in possible_flips(task)
        if (np.abs(delivered - (mirrored if flipped else plain)) <= TOLERANCE_PIXELS).all()
    }
