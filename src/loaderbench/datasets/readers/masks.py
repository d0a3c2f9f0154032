"""Tell the masks of a segmentation set from its images, by their paths."""

import re
from collections.abc import Sequence

MASK_WORDS = (
    "masks?|labels?|labelids|annotations?|ann|gt|gtfine|gtcoarse|ground|truths?|groundtruths?|trimaps?|segs?|"
    "segmaps?|segmentations?|segmentationclass|segmentationobject|semantic"
)
IMAGE_WORDS = "images?|imgs?|jpegimages|rgb|inputs?|originals?|photos?|frames?|raw|sat|leftimg8bit|color|dir"
MASK_WORD = re.compile(f"(?<![a-z])(?:{MASK_WORDS})(?:t[rs])?(?![a-z])")
ANY_WORD = re.compile(f"(?<![a-z])(?:{MASK_WORDS}|{IMAGE_WORDS})(?:t[rs])?(?![a-z])")


def find_masks(images: Sequence[str]) -> dict[str, str]:
    """Return each mask with its image, whose path is the same but for words such as `images` and `masks`.

    So the classes mask/1.jpg and no_mask/1.jpg are no pair, and train/1.jpg and train_masks/1_mask.png are.
    """
    counts = [len(MASK_WORD.findall(name.lower())) for name in images]
    if (fewest := min(counts, default=0)) == max(counts, default=0):
        return {}
    marked = [name for name, count in zip(images, counts, strict=True) if count > fewest]
    wanted = dict.fromkeys(map(_plain_path, marked), "")
    for name, count in zip(images, counts, strict=True):
        if count == fewest and (path := _plain_path(name)) in wanted:
            wanted[path] = name
    return {name: image for name in marked if (image := wanted[_plain_path(name)])}


def words_of(masks: dict[str, str]) -> list[str]:
    """Return the words that mark these masks, and none of their images."""
    own, others = (set(MASK_WORD.findall(" ".join(names).lower())) for names in (masks, masks.values()))
    return sorted(own - others)


def _plain_path(name: str) -> str:
    return re.sub(r"[\W_]+", " ", ANY_WORD.sub("", name.lower().rpartition(".")[0])).strip()
