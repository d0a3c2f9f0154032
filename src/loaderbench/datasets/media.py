"""Say which files of a tree hold the samples: images or videos. The same readers find the labels of both."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from loaderbench.datasets import pictures
from loaderbench.datasets.trees import Tree, extension_of

VIDEO_EXTENSIONS = set("mp4 m4v mov 3gp mkv webm avi mpg mpeg ts mts m2ts flv wmv ogv".split())  # noqa: SIM905


class Medium(NamedTuple):
    items: str
    extensions: Collection[str]
    among: Callable[[Tree, Iterable[str]], list[str]]  # picks its files, and sorts them
    unlabelled_kind: str
    may_have_masks: bool


def _videos_among(tree: Tree, names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if extension_of(name) in VIDEO_EXTENSIONS)


IMAGES = Medium("images", pictures.EXTENSIONS, pictures.images_among, "unlabelled", may_have_masks=True)
VIDEOS = Medium("videos", VIDEO_EXTENSIONS, _videos_among, "unlabelled_videos", may_have_masks=False)
