"""What the hook sees in the user's processes, and the logs that carry it to the rules."""

import contextlib
import enum
import os
import pickle
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from loaderbench.check.facts import SwallowedErrors

READING, DECODING, COLLATING = "reading", "decoding", "collating"
OWN_CODE, OVERHEAD = "the data set's other code", "the check itself"
VALIDATION_WORDS = re.compile("(?<![a-z])(val|eval|dev(?!ice)|test)", re.IGNORECASE)
TRAINING_WORDS = re.compile("train(?!er)|memory|bank|knn|cluster", re.IGNORECASE)
PROTOCOL = 5  # the two sides may run different Pythons


class Trait(enum.Flag):
    """Something that a loader or the code around it declares, which makes a finding deliberate."""

    REPLACEMENT = enum.auto()
    REPEATS = enum.auto()
    RESAMPLED = enum.auto()
    FIXED_LENGTH = enum.auto()
    SUBSET = enum.auto()
    DROP_LAST = enum.auto()
    JOINS = enum.auto()
    SHUFFLED_LATER = enum.auto()
    DISTRIBUTED = enum.auto()  # it has a `DistributedSampler`
    DIVIDED = enum.auto()  # that makes several parts
    DISPATCHED = enum.auto()  # one rank reads for all
    WRAPPED = enum.auto()  # it is no DataLoader, and the check has put it into one
    ONE_PASS = enum.auto()  # the iterable has no epochs
    # These say who asks for the batches.
    TRAINER = enum.auto()
    LIGHTNING = enum.auto()
    ACCELERATE = enum.auto()


class PassPurpose(enum.Enum):
    """Says what a pass is for. An epoch that is resumed twice has three pieces."""

    EPOCH = enum.auto()
    FIRST_PIECE = enum.auto()
    SECOND_PIECE = enum.auto()
    LAST_PIECE = enum.auto()
    AFTER_RESUME = enum.auto()


@dataclass(frozen=True)
class Loader:
    name: str  # the same on every rank, and when a script makes the loader anew for each epoch
    made_at: str
    dataset: str
    root: str | None  # of the data set's files, if it names one
    is_stream: bool
    workers: int
    prefetched: int  # batches
    keeps_workers: bool
    forks_workers: bool
    kind: str  # the loader's class
    library: str  # the package of the data set's class
    title: str  # the variable, function or argument that the script names the loader by
    dataset_id: int  # of the object below every `Subset`, in one rank
    split_at: str  # the line of the `random_split` that made the data set
    worker_init_at: str

    @property
    def readers(self) -> int:
        """Return how many processes load a rank's batches, in turn."""
        return max(1, self.workers)

    def whole_rounds(self, deliveries: "list[ReceivedBatch]") -> "list[ReceivedBatch]":
        """Drop an unfinished round, since workers deliver their batches together."""
        return deliveries[: len(deliveries) // self.readers * self.readers]


@dataclass(frozen=True)
class SamplerOrder:
    """Holds a sampler's whole epoch on one rank, of which only the first batches are loaded."""

    indexes: Sequence[int]  # resolved through `Subset`, or hashes if they are not numbers
    are_numbers: bool
    size: int | None  # of the data set below every `Subset`
    subset: Sequence[int] | None
    batch_sizes: Sequence[int]
    rises: bool
    is_endless: bool  # then these are as many indexes as the rank's share of the data set
    is_read_early: bool  # its iterator never ends, and begins an epoch before the last one is over


class Item(NamedTuple):
    """Holds the hashes of what a data set gave at once: a sample, or a batch that a stream made itself."""

    contents: tuple[int, ...]  # one for each sample
    sources: tuple[int, ...]  # of what was decoded meanwhile


class Probe(NamedTuple):
    """Describes the sample at one index, loaded with every known generator fixed."""

    identity: int | None  # None if it differed when loaded again
    has_source: bool
    is_random: bool  # whether it used a generator
    own_seeds: frozenset[int]  # the states that it left whatever the generators held before


class Owner(NamedTuple):
    """Says what holds or made a random generator. The global generators have an empty description."""

    description: str = ""
    is_copied: bool = False  # the data set or its module holds it, so each worker gets a copy
    library: str = ""  # the package of the class that holds it, unless the user wrote that


class GeneratorState(NamedTuple):
    """Holds the state of a generator that a sample has moved."""

    state: int
    owner: Owner
    is_made_for_it: bool  # the sample made or seeded the generator


@dataclass
class BatchNote:
    """Travels with a batch from the worker that made it."""

    worker: int
    samples: int = 0
    indexes: Sequence[int] = ()
    items: list[Item] = field(default_factory=list)
    random_states: list[GeneratorState] = field(default_factory=list)
    windows: dict[int, list[int]] = field(default_factory=dict)  # hashes of runs of tokens, by their length
    errors: SwallowedErrors | None = None  # of a stream
    stages: dict[str, float] = field(default_factory=dict)  # seconds
    probes: list[Probe] = field(default_factory=list)


class ReceivedBatch(NamedTuple):
    note: BatchNote
    wait_s: float
    step_s: float | None  # since the batch before; None if no step came between
    is_catch_up: bool = False  # the loader fetched it to find its place after a resume


def is_named_for_validation(title: str) -> bool:
    return bool(VALIDATION_WORDS.search(title)) and not TRAINING_WORDS.search(title)


def is_named_for_training_data(title: str) -> bool:
    """A name such as `train_val_loaders` says nothing, but `train_eval_loader` does."""
    return bool(TRAINING_WORDS.search(title)) and not re.search("(?<![a-z])(val|test)", title.lower())


def seconds_of(deliveries: list[ReceivedBatch]) -> float:
    return sum(one.wait_s + (one.step_s or 0) for one in deliveries)


def samples_per_s(deliveries: list[ReceivedBatch]) -> float:
    return sum(one.note.samples for one in deliveries) / seconds_of(deliveries)


class WorkerMemory(NamedTuple):
    """Holds two measures of a worker's own bytes. Each counts something shared that the other omits."""

    anonymous: int
    private: int


@dataclass
class LoaderPass:
    """Holds one rank's pass through a loader."""

    loader: Loader
    rank: int
    ranks: int
    local_rank: int
    phase: PassPurpose
    traits: Trait
    plan: SamplerOrder | None
    deliveries: list[ReceivedBatch] = field(default_factory=list)
    facts: list[Any] = field(default_factory=list)  # of its batches
    follows: tuple[str, ...] = ()  # the loaders that fed the latest training steps
    steps_before: int = 0
    is_read_by_the_check: bool = False  # the script had not come to it
    is_training: bool = False
    is_whole: bool = False  # its every sample is known
    was_cut: bool = False
    is_on_main_thread: bool = True
    uses_gpu: bool = False
    alone_per_s: float | None = None
    memory: list[WorkerMemory] = field(default_factory=list)

    @property
    def notes(self) -> list[BatchNote]:
        return [delivery.note for delivery in self.deliveries if not delivery.is_catch_up]

    @property
    def loaded_samples(self) -> int:
        return sum(note.samples for note in self.notes)

    @property
    def batches(self) -> int:
        return len(self.plan.batch_sizes if self.plan else self.notes)

    @property
    def probes(self) -> list[Probe]:
        return next((note.probes for note in self.notes if note.probes), [])


class OfLoader(NamedTuple):
    """Holds a fact about a loader's data set."""

    name: str
    rank: int
    fact: Any


class Obstacle(NamedTuple):
    """Says what a process could not watch or do."""

    what: str
    why: str


@dataclass
class Observations:
    passes: list[LoaderPass] = field(default_factory=list)
    facts: list[Any] = field(default_factory=list)  # those that belong to no pass

    @property
    def obstacles(self) -> dict[str, str]:
        return dict(fact for fact in self.facts if isinstance(fact, Obstacle))


def log(folder: Path, number: int, *entries: Any) -> None:
    """Append a pass to this process's log, or else its deliveries, its facts or changes to it."""
    with (folder / f"{os.getpid()}.log").open("ab") as file:
        file.write(b"".join(pickle.dumps((number, entry), PROTOCOL) for entry in entries))


def log_fact(folder: Path, fact: Any) -> None:
    """Keep a fact that belongs to no pass. It is no sign that batches have begun to come."""
    with (folder / f"{os.getpid()}.facts").open("ab") as file:
        file.write(pickle.dumps(fact, PROTOCOL))


def _entries_of(path: Path) -> Iterator[Any]:
    # The process may have been killed in the middle of an entry.
    with path.open("rb") as file, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(file)


def read_observations(folder: Path) -> Observations:
    seen = Observations()
    for path in sorted(folder.glob("*.log")):
        passes: dict[int, LoaderPass] = {}
        for number, entry in _entries_of(path):
            if isinstance(entry, LoaderPass):
                passes[number] = entry
            elif isinstance(entry, ReceivedBatch):
                passes[number].deliveries.append(entry)
            elif isinstance(entry, dict):
                vars(passes[number]).update(entry)
            else:
                passes[number].facts.append(entry)
        seen.passes += passes.values()
    seen.facts = [fact for path in sorted(folder.glob("*.facts")) for fact in _entries_of(path)]
    return seen
