"""Find out whether an earlier release misread a data set, by reading it again."""

import io
from itertools import zip_longest
from pathlib import Path

import numpy as np
from PIL import Image

from loaderbench.api import Sample
from loaderbench.config.datasets import Dataset
from loaderbench.datasets.preparing import Prepared, prepare_all
from loaderbench.datasets.sources import Source, read_listing
from loaderbench.samples import StoredSamples

# Another version of Pillow may encode a converted image a little differently.
THUMBNAIL, MOST_LEVELS = (8, 8), 4


def was_misread(settings: Dataset, source: Source, folder: Path) -> bool:
    """Tell whether the stored samples differ from those that their files give today."""
    listing = read_listing(settings, source, scratch=Path())
    outcomes = prepare_all(listing, listing.sample(settings.limit, settings.seed), settings.store_size)
    today = (outcome.sample for _, outcome in outcomes if isinstance(outcome, Prepared))
    pairs = zip_longest(StoredSamples(folder, settings.task), today)
    return not all(old and new and _are_alike(old, new) for old, new in pairs)


def _are_alike(old: Sample, new: Sample) -> bool:
    if isinstance(new.target, dict):
        same_labels = old.target["labels"].tolist() == new.target["labels"]
        same_target = same_labels and np.allclose(
            old.target["boxes"].ravel(), np.ravel(new.target["boxes"]), atol=0.05
        )
    else:
        same_target = old.target == new.target
    if not same_target or (old.width, old.height) != (new.width, new.height):
        return False
    return old.image == new.image or bool(np.abs(_thumbnail(old) - _thumbnail(new)).max() <= MOST_LEVELS)


def _thumbnail(sample: Sample) -> "np.typing.NDArray[np.int16]":
    return np.asarray(Image.open(io.BytesIO(sample.image)).resize(THUMBNAIL, Image.Resampling.BOX), np.int16)
