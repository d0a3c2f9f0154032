"""The cells that a claim is judged on.

Each number here is a vector: first the median of a cell's repetitions, then the same in each bootstrap
resample. So one evaluation of a rule also says how sure it is.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from loaderbench.analysis.tables import status_of
from loaderbench.config.cells import AXES
from loaderbench.config.schema import Config
from loaderbench.config.storage import MinioSettings, S3Settings
from loaderbench.files import digest

Values: TypeAlias = Any
RESAMPLES = 1000
LIBRARIES = ("pytorch", "torchdata", "ffcv", "hub", "deeplake", "webdataset", "squirrel")
DATASETS = ("random", "cifar10", "coco")


class MissingCells(Exception):
    """The grid lacks what a claim compares."""


@dataclass(frozen=True)
class Link:
    rtt_ms: float
    mbit_per_s: float  # NaN, and so equal to none, if it is unknown
    description: str


@dataclass(frozen=True, eq=False)
class Measured:
    settings: dict[str, Any]
    repetitions: int
    rows: pd.DataFrame  # the repetitions that count

    def has(self, column: str) -> bool:
        return bool(self.rows[column].notna().any())

    def values(self, column: str) -> Values:
        repetitions = np.sort(self.rows[column].dropna().to_numpy(float))
        rng = np.random.default_rng(int(digest([str(self.settings[axis]) for axis in AXES]), 16))
        resamples = rng.choice(repetitions, (RESAMPLES, len(repetitions)))
        return np.median(np.vstack([repetitions, resamples]), axis=1)

    def settings_but(self, axis: str) -> tuple[str, ...]:
        """A time limit changes how long a speed is measured, not which."""
        return tuple(str(self.settings[other]) for other in AXES if other not in (axis, "max_seconds"))


def cells_of(rows: pd.DataFrame, config: Config) -> list[Measured]:
    """The cells of the paper's libraries on one data set of each of its kinds, which they are named after."""
    kinds = {}
    for kind in DATASETS:
        names = [name for name in rows["dataset"].unique() if config.datasets[name].kind == kind]
        if names:
            kinds[kind if kind in names else names[0]] = kind
    cells = []
    chosen = rows[rows["library"].isin(LIBRARIES) & rows["dataset"].isin(kinds)]
    for _, group in chosen.groupby(list(AXES), dropna=False, sort=False):
        status = status_of(group["status"].tolist())
        counted = group[group["status"] == status]
        first = counted.iloc[0]
        storage = config.storage[first["storage"]]
        settings = first[[*AXES, "device", "provenance"]].to_dict() | {
            "dataset": kinds[first["dataset"]],
            "status": status,
            "gpus": 0 if pd.isna(first["gpus"]) else first["gpus"],
            "is_remote": storage.kind != "local",
            "is_whole": bool((counted["checked"] == "full").all()),
            "is_emulated": storage.kind == "minio",
            "link": None if storage.kind == "local" else _link_of(storage, rows, first["storage"]),
        }
        cells.append(Measured(settings, len(counted), counted))
    return cells


def _link_of(storage: MinioSettings | S3Settings, rows: pd.DataFrame, name: str) -> Link:
    if storage.kind == "minio":
        return Link(storage.rtt_ms, storage.mbit_per_s or np.inf, storage.describe())
    rtt_ms = rows.loc[rows["storage"] == name, "measured_rtt_ms"].astype(float).median()
    return Link(rtt_ms, np.nan, f"a real bucket, round trip {rtt_ms:.1f} ms, bandwidth unknown")


@dataclass(frozen=True)
class Cells:
    members: list[Measured]
    speed: str  # the column of the estimator in use
    used: set[Measured] = field(default_factory=set)  # what a rule has read, shared with all selections

    def __iter__(self) -> Iterator[Measured]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def such_that(self, test: Callable[[Measured], bool]) -> Self:
        return replace(self, members=list(filter(test, self.members)))

    def where(self, **settings: Any) -> Self:
        return self.such_that(lambda cell: settings.items() <= cell.settings.items())

    def without(self, library: str) -> Self:
        return self.such_that(lambda cell: cell.settings["library"] != library)

    def by(self, *names: str) -> dict[Any, Self]:
        groups = defaultdict(list)
        for cell in self.members:
            key = tuple(str(cell.settings[name]) for name in names)
            groups[key if len(names) > 1 else cell.settings[names[0]]].append(cell)
        return {key: replace(self, members=members) for key, members in groups.items()}

    def trained(self) -> Self:
        """The `ok` cells whose consumer is nearest to the paper's: the model on a GPU, else the commonest."""
        cells = self.where(status="ok")
        consumers = Counter(cell.settings["consumer"] for cell in cells)
        commonest = max(consumers, key=lambda name: (consumers[name], name == "none"), default=None)
        return cells.where(consumer="model", device="cuda") or cells.where(consumer=commonest)

    def grid(self, **settings: Any) -> Self:
        """The paper's main grid: warm, local and in training."""
        return self.where(is_remote=False, start="warm").trained().where(**settings)

    def plain(self, **settings: Any) -> Self:
        """The grid with one rank and no filter."""
        return self.grid(ranks=1, filtered=False, **settings)

    def each(self, column: str) -> Values:
        """A row for each cell that has the column."""
        if not (cells := [cell for cell in self.members if cell.has(column)]):
            raise MissingCells
        self.used.update(cells)
        return np.array([cell.values(column) for cell in cells])

    def best(self) -> Values:
        return self.each(self.speed).max(axis=0)

    def matched(self, axis: str, *levels: Any) -> list[Self]:
        """The cells at each level, at the other settings that all levels share."""
        parts = [self.where(**{axis: level}) for level in levels]
        shared = set.intersection(*({cell.settings_but(axis) for cell in part} for part in parts))
        return [part.such_that(lambda cell: cell.settings_but(axis) in shared) for part in parts]

    def ratio(self, axis: str, level: Any, base: Any) -> Values:
        """The best speed at one level of an axis over the best at another."""
        top, bottom = self.matched(axis, level, base)
        return top.best() / bottom.best()

    def steps(self, axis: str) -> list[Values]:
        """The ratio of each step to the next level, for each data set, mode and library."""
        ratios = []
        for cells in self.by("dataset", "ranks", "filtered", "library").values():
            for lower, higher in pairwise(sorted(cells.by(axis))):
                try:
                    ratios.append(cells.ratio(axis, higher, lower))
                except MissingCells:
                    continue
        return ratios

    def apply(self, measure: Callable[[Self], Values], *names: str, fewest: int) -> dict[Any, Values]:
        """`measure` for each group that has the cells for it."""
        found = {}
        for key, cells in self.by(*names).items():
            try:
                found[key] = measure(cells)
            except MissingCells:
                continue
        if len(found) < fewest:
            raise MissingCells
        return found
