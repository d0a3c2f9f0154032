"""Tell the masks of a segmentation set from its images, by their paths and, in doubt, their pixels."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from PIL import Image

from loaderbench.datasets.pictures import UnreadableImage, examine
from loaderbench.datasets.readers.base import spread
from loaderbench.datasets.scale import white_of
from loaderbench.datasets.trees import Tree
from loaderbench.pipeline.images import open_image

MASK_WORDS = (
    r"masks?|labels?|labelids|annotations?|ann|gt|gtfine|gtcoarse|ground[\W_]?truths?|trimaps?|segs?|segmaps?|"
    "segmentation[a-z]*|semantic"
)
IMAGE_WORDS = "images?|imgs?|jpegimages|rgb|inputs?|originals?|photos?|frames?|raw|sat|leftimg8bit|color|dir"
MASK_WORD = re.compile(f"(?<![a-z])(?:{MASK_WORDS})(?:t[rs])?(?![a-z])")
ANY_WORD = re.compile(f"(?<![a-z])(?:{MASK_WORDS}|{IMAGE_WORDS})(?:t[rs])?(?![a-z])")
BEYOND_DOUBT = re.compile("masks|_mask|segm|image|img")
MOST_COLOURS, FLAT_SHARE = 24, 0.98


def find_masks(tree: Tree, images: Sequence[str]) -> dict[str, str]:
    """Return each mask with its image. A mask's path has a word such as `masks`, and its image's stem."""
    counts = [len(MASK_WORD.findall(name.lower())) for name in images]
    if (fewest := min(counts, default=0)) == max(counts, default=0):
        return {}
    marked = [name for name, count in zip(images, counts, strict=True) if count > fewest]
    others = [name for name, count in zip(images, counts, strict=True) if count == fewest]

    # Such as train/1.jpg and train_masks/1_mask.png. The classes mask/1.jpg and no_mask/1.jpg are no pair.
    by_path = {_plain(name): name for name in others}
    masks = {name: by_path[path] for name in marked if (path := _plain(name)) in by_path}
    masks = {mask: image for mask, image in masks.items() if BEYOND_DOUBT.search(f"{mask} {image}".lower())}

    by_stem, doubtful = {_plain(name.rpartition("/")[2]): name for name in others}, {}
    for name in (name for name in marked if name not in masks):
        stem = _plain(name.rpartition("/")[2])
        if image := by_stem.get(stem) or by_stem.get(stem.rpartition(" ")[0]):
            doubtful[name] = image
    tried = [name for name in spread(list(doubtful)) if tree.is_at_hand(name)]
    return masks | doubtful if tried and all(_is_flat(tree, name) for name in tried) else masks


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", " ", ANY_WORD.sub("", name.lower().rpartition(".")[0])).strip()


def _is_flat(tree: Tree, name: str) -> bool:
    """Tell whether a few colours cover nearly all of a picture, as in no photo."""
    with suppress(OSError, UnreadableImage, MemoryError):
        content = tree.read(name)
        picture = open_image(content, white_of([examine(content).values]))
        coarse = np.asarray(picture.resize((64, 64), Image.Resampling.NEAREST)).reshape(-1, 3) // 32
        _, counts = np.unique(coarse, axis=0, return_counts=True)
        is_flat = np.sort(counts)[-MOST_COLOURS:].sum() >= FLAT_SHARE * len(coarse)
        return bool(is_flat and (np.diff(coarse, axis=0) == 0).all(axis=1).mean() > 0.8)
    return False
