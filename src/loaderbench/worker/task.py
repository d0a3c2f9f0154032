"""Define what the host asks of the ranks and what each answers, with the standard library only."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from loaderbench.api import RandomResizedCrop, Resize, S3Access, Step, Task
from loaderbench.records import Pass, RankFacts
from loaderbench.worker.child import AdapterCode

WARMUP_BATCHES = 11
# Milliseconds per sample: ResNet-50 in MLPerf Storage, scaled linearly from its batches of 400.
ACCELERATORS = {"a100": 1.0875, "h100": 0.56}


@dataclass(frozen=True, kw_only=True)
class MeasureTask:
    code: AdapterCode
    location: str
    s3: S3Access | None = None
    task: Task
    count: int
    classes: int
    steps: tuple[Step, ...]
    keep: frozenset[int] | None = None
    batch_size: int
    workers: int = 0
    ranks: int = 1
    consumer: str = "none"
    device: str = "cpu"
    warm: bool = True
    epochs: int = 1
    max_seconds: float | None = None
    seed: int = 0
    is_first_start: bool = True  # or else it may use the code that earlier jobs compiled

    def has_step(self, kind: type) -> bool:
        return any(isinstance(step, kind) for step in self.steps)

    def without_crop(self) -> Self:
        """Replace a random crop by a resize: a crop hides which picture it was, so it cannot be checked."""
        steps = (Resize(step.size) if isinstance(step, RandomResizedCrop) else step for step in self.steps)
        return replace(self, steps=tuple(steps))


class Image(NamedTuple):
    id: int
    pixels: bytes  # float32; arrays would tie the host's NumPy to the library's
    shape: tuple[int, ...]
    target: Any


@dataclass
class Delivery:
    """Holds what one rank received in one epoch."""

    ids: list[int] = field(default_factory=list)
    targets: list[Any] = field(default_factory=list)
    finished: bool = False


@dataclass
class RankReport:
    began: float  # when set-up began, on the clock that all processes share
    setup_s: float
    warmup: Pass | None
    passes: list[Pass]
    deliveries: dict[int, Delivery]  # by epoch, counted through all passes; 0 is the warm-up
    images: list[Image]
    uncropped: list[Image]  # from an untimed pass, if the timed one cropped at random
    shapes: set[tuple[int, ...]]
    run: RankFacts
    versions: dict[str, str]
    busy_workers: int | None  # None if they are not DataLoader processes


def resolve_consumer(consumer: str, device: str) -> str:
    """Resolve `auto`. On a CPU the model is 100 times slower than any loader, so there it is `none`."""
    if consumer != "auto" or device == "auto":
        return consumer
    return "model" if device == "cuda" else "none"
