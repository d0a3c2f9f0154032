"""Define what a workload supplies in a library's process."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from loaderbench.api import Epochs, Library, Request, Target, Task, Tensor
from loaderbench.worker.task import DecodingTask, EpochDelivery, MeasureTask, SampledImage, WritingTask
from loaderbench.workload import WORKLOADS

Callback: TypeAlias = Callable[[], None]
# In a piece of a run, it is given each batch with its epoch's number, and returns what the host needs of it.
Keeper: TypeAlias = Callable[[int, Any], list[Any]]


class Evidence(ABC):
    """Copies what the workload's checks will look at, from the batches of one rank."""

    @property
    @abstractmethod
    def images(self) -> list[SampledImage]: ...

    @abstractmethod
    def wanted_type(self, images: Tensor) -> Any:
        """Return the dtype that a batch should have."""

    def plain_targets(self, targets: Any) -> list[Any]:
        return list(targets.tolist())

    @abstractmethod
    def take(
        self, epoch: int, delivery: EpochDelivery, images: Tensor, ids: list[int], targets: list[Any]
    ) -> None:
        """Copy what is wanted of the batch that follows those in `delivery`."""


class Training(NamedTuple):
    network: Any
    optimiser: Any  # its class
    loss: Callable[[Any, Tensor, Any], Tensor]  # of the network, a batch's inputs and its targets


@dataclass(frozen=True, kw_only=True)
class Loading:
    """Holds what every workload supplies."""

    # It writes a copy, and calls back as it gets on.
    write: Callable[[Library, WritingTask, Callback], None]
    open: Callable[[Library, Request, MeasureTask], Epochs]
    # It makes a rank's transform, which notes its random choices in the file, and calls back in each worker.
    transform: Callable[[MeasureTask, int, Path, Callback], Any]
    keeper: Callable[[MeasureTask], Keeper]
    remainder: Callable[[Library, Request, MeasureTask], Any] = lambda *_: None


@dataclass(frozen=True, kw_only=True)
class Timed(Loading):
    """Adds what a workload needs whose loaders are raced."""

    evidence: Callable[[MeasureTask], Evidence]
    training: Callable[[MeasureTask], Training]
    # It returns an input and a target as the model would get them, given the samples' folder.
    example: Callable[[MeasureTask, Path], tuple[Tensor, Target]]
    # For the decoding ceiling, it returns calls that each transform one of the samples with these ids.
    decodings: Callable[[DecodingTask, Sequence[int]], list[Callable[[], object]]]


def loading_part(task: Task) -> Loading:
    part: Loading = WORKLOADS[task].part("timed")
    return part


def timed_part(task: Task) -> Timed:
    part = loading_part(task)
    assert isinstance(part, Timed)
    return part
