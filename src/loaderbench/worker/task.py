"""Define what the host asks of the ranks and what each answers, with the standard library only."""

from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from loaderbench.api import S3Access, Step, Task, Tuning
from loaderbench.records import Pass, RankFacts
from loaderbench.worker.protocol import AdapterCode
from loaderbench.workload import WORKLOADS, Workload

S = TypeVar("S")
WARMUP_BATCHES = 11
# Milliseconds per sample: ResNet-50 in MLPerf Storage, scaled linearly from its batches of 400.
ACCELERATORS = {"a100": 1.0875, "h100": 0.56}


class WritingTask(NamedTuple):
    code: AdapterCode
    source: Path  # the samples' folder
    folder: Path
    task: Task
    uses_remote_writer: bool
    addons: tuple[Path, ...]


class ScriptTask(NamedTuple):
    command: list[str]
    folder: Path
    variables: dict[str, str]


class DecodingTask(NamedTuple):
    folder: Path  # of the samples
    task: Task
    samples: int
    steps: tuple[Step, ...]
    decoder: str
    addons: tuple[Path, ...]


@dataclass(frozen=True, kw_only=True)
class MeasureTask:
    code: AdapterCode
    location: str
    s3: S3Access | None = None
    task: Task
    count: int
    classes: int
    steps: tuple[Step, ...]
    white: float | None = None
    are_plain_jpegs: bool = False
    keep: frozenset[int] | None = None
    kept_count: int | None = None  # about how many samples the filter keeps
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
    tuning: Tuning = "stock"
    decoder: str = "pillow"
    addons: tuple[Path, ...] = ()  # folders of packages that the environment lacks
    resumes: bool = False
    refusal_notes: Path | None = None  # where to note each request that the storage refuses
    piece: "Piece | None" = None  # with one, the ranks make that and no passes
    samples: Path | None = None  # their folder
    most_ranks: int = 0  # on which the run will be resumed

    def has_step(self, kind: type) -> bool:
        return any(isinstance(step, kind) for step in self.steps)

    def step(self, kind: type[S]) -> S | None:
        return next((step for step in self.steps if isinstance(step, kind)), None)

    @property
    def streams(self) -> int:
        """Return how many workers make a rank's batches. A DataLoader's take turns."""
        return max(1, self.workers)

    @property
    def workload(self) -> Workload:
        return WORKLOADS[self.task]


class SampledImage(NamedTuple):
    id: int
    pixels: bytes  # in the workload's own type; arrays would tie the host's NumPy to the library's
    shape: tuple[int, ...]
    target: Any
    epoch: int
    worker: int  # in whose turn it came
    row: int  # after how many samples of that worker
    arrived: float


@dataclass
class EpochDelivery:
    """Holds what one rank received in one epoch."""

    ids: list[int] = field(default_factory=list)
    targets: list[Any] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)  # of the batches
    # For a few ids, float32 sums of the first channel's columns and rows, which a crop or a flip changes.
    profiles: dict[int, tuple[bytes, bytes]] = field(default_factory=dict)
    finished: bool = False

    def rows_by_batch(self) -> list[range]:
        return [range(*ends) for ends in pairwise(accumulate(self.sizes, initial=0))]

    def rows_of_worker(self, worker: int, workers: int) -> list[int]:
        """Return the rows that one worker loaded, if the workers made the batches in turn."""
        return [row for batch in self.rows_by_batch()[worker::workers] for row in batch]


@dataclass
class RankReport:
    began: float  # when set-up began, on the clock that all processes share
    setup_s: float
    warmup: Pass | None
    passes: list[Pass]
    deliveries: dict[int, EpochDelivery]  # by epoch, counted through all passes; 0 is the warm-up
    images: list[SampledImage]
    notes: bytes  # in which the transform gave its random choices
    copying_s: float  # in the timed passes
    shapes: set[tuple[int, ...]]
    run: RankFacts
    versions: dict[str, str]
    busy_workers: int | None  # None if they are not DataLoader processes


class Place(NamedTuple):
    epoch: int
    batches: int  # that each rank has taken of it


class Piece(NamedTuple):
    """Describes a stretch of a run, which other processes may have begun and may go on with."""

    start: Place = Place(1, 0)
    stop: Place | None = None  # where the loader's state is saved
    last_epoch: int = 1  # to whose end a piece without a stop goes
    states: tuple[bytes, ...] = ()  # pickled, of each rank that made the piece before


class PieceReport(NamedTuple):
    batches: dict[int, list[Any]]  # what the workload keeps of each, by epoch
    state: bytes
    began: float  # when set-up did, on the clock that all processes share
    first_batch_s: float | None  # since set-up began
    arrived: list[float]  # when each batch came
    remainder: Any = None  # that the adapter states
    versions: dict[str, str] = {}  # noqa: RUF012


def resolve_consumer(consumer: str, device: str) -> str:
    """Resolve `auto`. On a CPU the model is 100 times slower than any loader, so there it is `none`."""
    if consumer != "auto" or device == "auto":
        return consumer
    return "model" if device == "cuda" else "none"
