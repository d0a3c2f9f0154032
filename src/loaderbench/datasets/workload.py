"""Define what a workload supplies to store and describe its data."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loaderbench.api import Task
from loaderbench.samples import Targets
from loaderbench.workload import WORKLOADS

if TYPE_CHECKING:  # these modules call on the workloads
    from loaderbench.datasets.ingest import SamplesSummary
    from loaderbench.datasets.inspection import FoundDataset
    from loaderbench.datasets.sources import Source


@dataclass(frozen=True)
class Size:
    """Says how large a data set is, or will be once it is ingested."""

    count: int
    image_bytes: float  # of all its samples
    pixels: int  # of a sample after the transform
    download_bytes: float = 0
    spool_bytes: float = 0
    growth: float = 1  # of its bytes, in a format that holds raw pixels in place of all but JPEGs
    stays_uint8: bool = False  # whether a stock loader too gives its pixels as bytes


@dataclass(frozen=True, kw_only=True)
class Data:
    """In each function, `Any` stands for the settings of one of the workload's kinds of data set."""

    store: "Callable[[Any, Source, Path, Executor], SamplesSummary]"  # writes the samples into the folder
    samples: Callable[[Path, Task], Targets] | None = None  # opens those, for the checks of a race
    is_whole: "Callable[[Path, SamplesSummary], bool]"
    content_of: "Callable[[Any, Source], str]"  # the hash that `store` would note
    # The same, or None if the samples in the folder are not those that the files give today.
    content_if_alike: "Callable[[Any, Source, Path], str | None]"
    stored_size: Callable[[Any, Path], Size]
    expected_size: "Callable[[Any, Source], Size]"  # it also refuses a `filter` that names no class
    inspect: "Callable[[FoundDataset, bool], dict[str, Any]]"  # is told whether to open all files
    describe: Callable[[dict[str, Any]], list[str]]  # the lines on its files, from what `inspect` found


def data_part(task: Task) -> Data:
    part: Data = WORKLOADS[task].part("data")
    return part
