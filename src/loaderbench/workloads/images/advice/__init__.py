"""This is what images supply to `advise` and `export`."""

from typing import Any

from loaderbench.advise.workload import Searching
from loaderbench.datasets.inspection import FoundDataset
from loaderbench.workloads.images.advice import advising
from loaderbench.workloads.images.advice.lister import ImageLister
from loaderbench.workloads.images.advice.script import ImageScript
from loaderbench.workloads.images.advice.sizing import Sizing

BATCH_SIZE = 64
# Detectors train at about this size, at which a batch of 64 floats would take 315 MB in each worker's queue.
BOX_SIZE, BOX_BATCH_SIZE = 640, 8  # Faster R-CNN takes nearly 1 GB of a GPU for each image


def defaults(found: FoundDataset) -> tuple[dict[str, Any], int]:
    return ({"size": BOX_SIZE}, BOX_BATCH_SIZE) if found.settings.task == "detection" else ({}, BATCH_SIZE)


ADVICE = Searching(
    advise=advising.advise, defaults=defaults, sizing=Sizing, lister=ImageLister, script=ImageScript
)
