"""This is the adapter API. Every process imports it, so it uses only the standard library."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, TypeAlias

from .pipeline.buckets import S3Access as S3Access

Task: TypeAlias = Literal["classification", "detection", "video", "text"]
Tuning: TypeAlias = Literal["stock", "tuned"]
Tensor: TypeAlias = Any
# A class number, or {"boxes": float32 n×4 pixel corners, "labels": int64 n}.
Target: TypeAlias = Any


@dataclass(frozen=True)
class Sample:
    id: int
    image: bytes
    width: int
    height: int
    target: Target


class Samples(Protocol):
    """Gives a data set's samples in stored order. A sample's id is its position."""

    task: Task
    image_bytes: int
    are_plain_jpegs: bool  # whether every image is an RGB JPEG that is stored upright
    white: float | None  # the scale of the images of over eight bits, which `open_image` takes

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Sample]: ...
    def __getitem__(self, id: int) -> Sample: ...


class Batch(NamedTuple):
    """Holds NCHW images: float32, or in a tuned cell also uint8, which the consumer then normalises.

    For video they are clips, as uint8 of the shape (clips, frames, 3, height, width).
    For detection, `targets` is a list of targets in output pixels.
    """

    images: Tensor
    targets: Any
    ids: Tensor


@dataclass(frozen=True)
class Resize:
    """Scale the whole image to a square."""

    size: int


@dataclass(frozen=True)
class RandomResizedCrop:
    """Scale a random part of the image to a square, as torchvision's operator of that name does."""

    size: int
    scale: tuple[float, float] = (0.08, 1.0)  # the part's share of the area
    ratio: tuple[float, float] = (3 / 4, 4 / 3)  # its width over its height


@dataclass(frozen=True)
class Flip:
    """Mirror the image left to right."""

    probability: float = 0.5


@dataclass(frozen=True)
class Normalize:
    """Map each channel's levels to (level / 255 - mean) / std."""

    mean: tuple[float, float, float]
    std: tuple[float, float, float]


@dataclass(frozen=True)
class Cutout:
    """Set a square at a random place to 0."""

    size: int = 8


@dataclass(frozen=True)
class Function:
    """Call the user's transform, which is then the only step. Native operators cannot express it."""

    file: str
    name: str

    @classmethod
    def named_in(cls, text: str) -> "Function | None":
        """Return the function that `file.py:name` means, or None for any other text."""
        match = re.fullmatch(r"(.+\.py):(\w+)", text)
        return cls(*match.groups()) if match else None


@dataclass(frozen=True)
class Clip:
    """Take so many frames of a video, `stride` apart from a random start, and scale each to a square."""

    frames: int
    stride: int
    size: int

    @property
    def span(self) -> int:
        return (self.frames - 1) * self.stride + 1


@dataclass(frozen=True)
class Mix:
    """Draw from the sources of a text by these weights, which add up to 1."""

    weights: tuple[float, ...]


Step: TypeAlias = Resize | RandomResizedCrop | Flip | Normalize | Cutout | Function | Clip | Mix


class Transform(Protocol):
    """Decodes and augments one sample, giving a CHW tensor and its target. A tuned cell's is uint8."""

    steps: tuple[Step, ...]
    are_plain_jpegs: bool  # as the samples have these two
    white: float | None

    def __call__(self, image: bytes, target: Target) -> tuple[Tensor, Target]: ...


@dataclass(frozen=True, kw_only=True)
class Request:
    """Describes the loader that one rank asks a library to open."""

    location: str  # a folder or an s3:// URL, holding what `write` wrote
    s3: S3Access | None
    task: Task
    count: int  # stored samples, before any filter
    batch_size: int
    workers: int
    rank: int
    ranks: int
    nodes: int = 1  # machines, each with an equal run of the ranks
    seed: int  # the same on every rank
    keep: frozenset[int] | None  # a sample stays if any of its labels is here
    device: str  # "cpu" or "cuda:N"
    cache_dir: Path  # empty at first, and the same on every rank of a machine
    transform: Transform
    # The path and the target of each of the user's own files, to be read in place of a copy of loose files.
    files: Sequence[tuple[str, Target]] | None = None
    # Code that is compiled into this folder stays valid, at the same addresses, for as long as it is there.
    compiled_dir: Path | None = None
    tuning: Tuning = "stock"
    # If so, each epoch must have a `state_dict()`. What that returned comes back here, in a new process.
    resumes: bool = False
    state: Any = field(default=None, repr=False)

    @property
    def is_tuned(self) -> bool:
        return self.tuning == "tuned"

    @property
    def local_ranks(self) -> int:
        return self.ranks // self.nodes


@dataclass(frozen=True)
class Resumable:
    """Gives a `state_dict` to an epoch whose library saves its place by another name."""

    batches: Iterable[Any]
    state_dict: Callable[[], Any]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.batches)


Epochs: TypeAlias = Callable[[int], Iterable[Batch]]


class Library(ABC):
    """Writes one library's format and opens its loader. It holds no timing and no checking."""

    label: ClassVar[str] = ""
    colour: ClassVar[str] = "#777777"
    distribution: str = "torch"  # the package whose version is reported
    format: ClassVar[str] = ""
    workloads: ClassVar[tuple[str, ...]] = ("images",)  # a class with its own `open` or `write` inherits none
    maintained: ClassVar[bool] = True  # `advise` leaves the others out unless they are named
    last_release: ClassVar[str] = ""  # its month, as YYYY-MM
    guide: ClassVar[str] = ""  # the address of the page of its docs that the adapter follows
    stock: ClassVar[str] = ""  # how it is set up in each mode, for the docs
    tuned: ClassVar[str] = ""
    workers_mean: ClassVar[str] = "DataLoader processes; 0 loads in the training process"
    worker_kind: ClassVar[Literal["processes", "threads"]] = "processes"
    zero_workers_use_every_core: ClassVar[bool] = False
    zero_workers_load_ahead: ClassVar[bool] = False  # whether it then still loads during the model's step
    shuffles: ClassVar[str] = ""  # how, for the docs
    filters: ClassVar[str] = ""
    resumes: ClassVar[str] = ""  # how; empty if this class's own `open` cannot
    unsupported: ClassVar[Mapping[str, str]] = {}  # condition -> reason
    departures: ClassVar[Mapping[str, str]] = {}  # a setting that is not the library's default -> reason
    write_options: ClassVar[tuple[str, ...] | None] = None  # the options that `write` reads; None is all
    # If its format cannot be read from a bucket, the class whose `write` makes the copy for that.
    remote_writer: ClassVar["type[Library] | None"] = None
    s3_modules: ClassVar[tuple[str, ...]] = ()  # imported, untimed, before a remote cell
    resume_modules: ClassVar[tuple[str, ...]] = ()  # the same before a `resume` cell
    loads_before_torch: ClassVar[bool] = False  # whether `load` must come before torch is imported
    changes_pixels: ClassVar[bool] = False  # whether its own operators lie a level or more from Pillow's
    continues_abandoned_epochs: ClassVar[bool] = False  # whether the next epoch is the rest of such a one
    keeps_compiled_code: ClassVar[bool] = False  # whether `open` uses the request's `compiled_dir`
    stores_pixels: ClassVar[bool] = False  # whether `write` stores the raw pixels of what is no JPEG

    @dataclass(frozen=True)
    class Options:
        """Holds the settings that users tune. Subclasses add typed fields with defaults."""

    options: Any

    def __init__(self, **options: Any) -> None:
        self.options = self.Options(**options)

    def load(self) -> None:  # noqa: B027
        """Switch off the library's telemetry and import it, untimed. Exports run it in users' programs."""

    @abstractmethod
    def write(self, samples: Samples, folder: Path) -> None:
        """Store each sample's id, target and unchanged image bytes in the empty `folder`."""

    @abstractmethod
    def open(self, request: Request) -> Epochs:
        """Return a function from an epoch's number to its batches. Timed as set-up."""

    def open_videos(self, request: Request) -> Epochs:
        """Do for the workload `video` what `open` does. Videos are stored as the files that they are."""
        raise NotImplementedError(f"{type(self).__name__} must define open_videos")
