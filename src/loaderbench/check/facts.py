"""What the hook finds in batches and data sets. These hold plain values, since the rules have no torch."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

IGNORED = -100  # a label that the loss leaves out
Rows = list[list[int]]


# These describe the first batches that the script got. `hook/batches/` finds them.
class Values(NamedTuple):
    """Describes one sample's input, by channel if it is an image."""

    field: str
    is_image: bool
    is_float: bool
    means: tuple[float, ...]
    spreads: tuple[float, ...]  # standard deviations
    lowest: float
    highest: float
    is_at_model: bool = False  # it was seen entering the model, and not leaving the loader


class ImageSize(NamedTuple):
    height: int
    width: int


class NotFinite(NamedTuple):
    field: str
    is_input: bool
    indexes: Sequence[int]  # of the samples, if they have any
    samples: int


class LossIsFinite(NamedTuple):
    """Describes a step that came after a batch with values that are not finite."""

    value: bool


class StepDraws(NamedTuple):
    """Says that the script drew random numbers between two batches, as diffusion does."""


class BatchBytes(NamedTuple):
    value: int


class Tokens(NamedTuple):
    ids: Rows
    mask: Rows | None
    labels: Rows | None
    positions: Rows | None
    samples: int
    is_named: bool  # the batch calls them `input_ids`
    is_beside_images: bool


class LossTargets(NamedTuple):
    """Holds what one cross-entropy of a step was asked to predict, with `IGNORED` for what it left out."""

    targets: list[int]
    is_weighted_later: bool  # it was not reduced, so the script may still mask it


class Tokenizer(NamedTuple):
    start: int | None
    end: int | None
    pad: int | None
    special: frozenset[int]


class Vocabulary(NamedTuple):
    texts: dict[int, str]  # of the tokens that the page shows


class Thumbnail(NamedTuple):
    """Holds a small copy of one sample, for the page."""

    width: int
    height: int
    planes: list[Sequence[float]]  # one, or three
    size: tuple[int, int]  # before it was made small
    mask: bytes | None  # a number for each pixel, of which 0 is the background
    boxes: list[tuple[float, float, float, float]]  # corners, as shares of the size
    box_format: str
    labels: dict[str, str | int | float]


# These describe a loader's data set. `hook/dataset/` finds them.
class Variation(NamedTuple):
    """Says how samples change when only the seed does."""

    loaded: int
    varied: int
    random_steps: tuple[str, ...]
    views: int  # the images or signals in a sample
    has_target: bool
    is_in_floats: bool  # what varies is an image or a signal, and not tokens
    is_in_image: bool


class Pipeline(NamedTuple):
    steps: tuple[str, ...]
    normalisation: tuple[tuple[float, ...], tuple[float, ...]] | None  # the mean and the deviation
    place: str  # of the data set's `__getitem__`, if the user wrote it
    decodes_pictures: bool
    holds_data: bool  # it stores or opens something, and does not only make samples up
    are_samples_rich: bool  # they hold enough that equal ones are no chance
    class_names: Sequence[str]


class ChangedInPlace(NamedTuple):
    key: str
    field: str


class Misalignment(NamedTuple):
    """Names the step that moves an image and its mask apart, or else counts the loads that show it."""

    step: str = ""
    moves_only_the_image: bool = False
    apart: int = 0
    compared: int = 0


class SwallowedErrors(NamedTuple):
    loaded: int
    hidden: int
    error: str
    place: str


class ClassNumbers(NamedTuple):
    numbers: dict[str, int]  # the label that came with each class's name


class Colours(NamedTuple):
    """Sets one delivered image against the picture that it was made from."""

    source_warmth: float  # red minus blue
    warmth: float
    gain: float  # its spread over the picture's, whose white is 1


Route = Literal["path", "file", "stored", "input", "sample"]


class Survey(NamedTuple):
    """Holds a hash for each sample of a rank's epoch that there was time for."""

    route: Route  # what was hashed: a file's path or bytes, a stored row, a transform's input or the sample
    keys: Sequence[int]
    planned: int


class PythonObjects(NamedTuple):
    """Estimates the memory that a forked worker copies by reading the data set."""

    size: int
    holder: str  # the attribute with most of it
    entries: int


# These come from any process that tokenizes.
class Tokenized(NamedTuple):
    heads: Sequence[int]  # a hash of each text's first tokens
    lengths: Sequence[int]


class Truncation(NamedTuple):
    whole: int  # tokens
    kept: int
    limit: int
    place: str


HEAD_TOKENS = 8


def head_of(ids: Sequence[int]) -> int:
    """Hash a text's first tokens, alike on every Python."""
    head = 0
    for token in ids[:HEAD_TOKENS]:
        head = (head * 1_000_003 + token) % (2**61 - 1)
    return head
