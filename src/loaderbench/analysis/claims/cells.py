"""Select the cells that a claim is judged on, and read their numbers.

Each number here is a vector of `Values`: first the median of a cell's repetitions, then Monte Carlo draws
from that median's uncertainty. The share of the draws for which a rule holds says how sure its verdict is.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from loaderbench.analysis.tables.summary import estimate_of, group_rows, status_of
from loaderbench.config.cells import AXES
from loaderbench.config.schema import Config
from loaderbench.config.storage import MinioSettings, S3Settings
from loaderbench.files import digest

Values: TypeAlias = Any
DRAWS = 1000
FEWEST_LIBRARIES = 3  # a claim about libraries in general is not judged on fewer
LIBRARIES = ("pytorch", "torchdata", "ffcv", "hub", "deeplake", "webdataset", "squirrel")
STOCK = {"tuning": "stock", "decoder": "pillow", "resume": False}
DATASETS = ("random", "cifar10", "coco")


class MissingCells(Exception):
    """The grid lacks what a claim compares."""


@dataclass(frozen=True)
class LinkFacts:
    rtt_ms: float  # with any emulated service time, which delays each request alike
    mbit_per_s: float  # NaN, and so equal to none, if it is unknown
    description: str


@dataclass(frozen=True, eq=False)
class MeasuredCell:
    settings: dict[str, Any]
    rows: list[dict[str, Any]]  # the repetitions that count
    _medians: dict[str, Values] = field(default_factory=dict)  # many rules read the same column

    def has(self, column: str) -> bool:
        return any(pd.notna(row[column]) for row in self.rows)

    def values(self, column: str) -> Values:
        """Return the column's median over the repetitions, and then the draws."""
        if column not in self._medians:
            estimate = estimate_of(self.rows, column)
            assert estimate
            varying = [str(self.settings[axis]) for axis in AXES if axis not in STOCK]
            rng = np.random.default_rng(int(digest(varying, column), 16))
            errors = estimate.error * rng.standard_t(min(estimate.freedom, 1e6), DRAWS)
            draws = estimate.centre * np.exp(np.clip(errors, -10, 10))
            self._medians[column] = np.array([estimate.median, *draws])
        return self._medians[column]

    def settings_except(self, *axes: str) -> tuple[str, ...]:
        return tuple(str(self.settings[other]) for other in AXES if other not in axes)


def paper_cells(rows: pd.DataFrame, config: Config) -> list[MeasuredCell]:
    """Return the stock cells of the paper's libraries, on one data set of each kind, renamed to that kind."""
    at_full_size = [name for name in rows["dataset"].unique() if not config.datasets[name].store_size]
    kinds = {}
    for kind in DATASETS:
        names = [name for name in at_full_size if config.datasets[name].kind == kind]
        if names:
            kinds[kind if kind in names else names[0]] = kind
    cells = []
    is_stock = (rows[list(STOCK)] == list(STOCK.values())).all(axis=1)
    chosen = rows[rows["library"].isin(LIBRARIES) & rows["dataset"].isin(kinds) & is_stock]
    for group in group_rows(chosen, list(AXES)):
        status = status_of([row["status"] for row in group])
        counted = [row for row in group if row["status"] == status]
        first = counted[0]
        storage = config.storage[first["storage"]]
        settings = {name: first[name] for name in (*AXES, "device", "provenance", "outdated")} | {
            "dataset": kinds[first["dataset"]],
            "status": status,
            "gpus": 0 if pd.isna(first["gpus"]) else first["gpus"],
            "is_remote": storage.kind != "local",
            "is_whole": all(row["checked"] == "full" for row in counted),
            "is_emulated": storage.kind == "minio",
            "link": None if storage.kind == "local" else _link_of(storage, rows, first["storage"]),
        }
        cells.append(MeasuredCell(settings, counted))
    return cells


def _link_of(storage: MinioSettings | S3Settings, rows: pd.DataFrame, name: str) -> LinkFacts:
    if storage.kind == "minio":
        return LinkFacts(
            storage.rtt_ms + storage.first_byte_ms, storage.mbit_per_s or np.inf, storage.describe()
        )
    rtt_ms = rows.loc[rows["storage"] == name, "measured_rtt_ms"].astype(float).median()
    return LinkFacts(rtt_ms, np.nan, f"a real bucket, round trip {rtt_ms:.1f} ms, bandwidth unknown")


@dataclass(frozen=True)
class Cells:
    members: list[MeasuredCell]
    speed: str  # the column of the estimator in use
    used: set[MeasuredCell] = field(default_factory=set)  # what a rule has read, shared with all selections

    def __iter__(self) -> Iterator[MeasuredCell]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def filter(self, test: Callable[[MeasuredCell], bool]) -> Self:
        return replace(self, members=list(filter(test, self.members)))

    def where(self, **settings: Any) -> Self:
        return self.filter(lambda cell: settings.items() <= cell.settings.items())

    def without(self, library: str) -> Self:
        return self.filter(lambda cell: cell.settings["library"] != library)

    def group_by(self, *names: str) -> dict[Any, Self]:
        groups = defaultdict(list)
        for cell in self.members:
            key = tuple(str(cell.settings[name]) for name in names)
            groups[key if len(names) > 1 else cell.settings[names[0]]].append(cell)
        return {key: replace(self, members=members) for key, members in groups.items()}

    def with_paper_consumer(self) -> Self:
        """Select the `ok` cells with the paper's consumer, the model on a GPU, or else the commonest."""
        cells = self.where(status="ok")
        consumers = Counter(cell.settings["consumer"] for cell in cells)
        commonest = max(consumers, key=lambda name: (consumers[name], name == "none"), default=None)
        return cells.where(consumer="model", device="cuda") or cells.where(consumer=commonest)

    def paper_grid(self, **settings: Any) -> Self:
        """Select the paper's main grid, which is warm, local and has the paper's consumer."""
        return self.where(is_remote=False, start="warm").with_paper_consumer().where(**settings)

    def default_mode(self, **settings: Any) -> Self:
        """Select the paper's grid with one rank and no filter."""
        return self.paper_grid(ranks=1, filtered=False, **settings)

    def values(self, column: str) -> Values:
        """Return the column's values, with a row for each cell that has any."""
        cells = [cell for cell in self.members if cell.has(column)]
        if not cells:
            raise MissingCells
        self.used.update(cells)
        return np.array([cell.values(column) for cell in cells])

    def best_speed(self) -> Values:
        return self.values(self.speed).max(axis=0)

    def matched(self, axis: str, *levels: Any) -> list[Self]:
        """Select the cells at each level of an axis, at the other settings that all levels share.

        The time limit changes only how long a pass lasts, so it may differ if no cells agree on it.
        """
        parts = [self.where(**{axis: level}) for level in levels]

        def agreeing_except(*axes: str) -> list[Self]:
            shared = set.intersection(*({cell.settings_except(*axes) for cell in part} for part in parts))
            return [part.filter(lambda cell: cell.settings_except(*axes) in shared) for part in parts]

        exactly: list[Self] = agreeing_except(axis)
        return exactly if all(exactly) else agreeing_except(axis, "max_seconds")

    def ratio(self, axis: str, level: Any, base: Any) -> Values:
        """Return the best speed at one level of an axis over the best at another."""
        top, bottom = self.matched(axis, level, base)
        return top.best_speed() / bottom.best_speed()

    def step_ratios(self, axis: str) -> list[Values]:
        """Return the speed ratio of each level to the one below, for each data set, mode and library."""
        ratios = []
        for cells in self.group_by("dataset", "ranks", "filtered", "library").values():
            for lower, higher in pairwise(sorted(cells.group_by(axis))):
                with suppress(MissingCells):
                    ratios.append(cells.ratio(axis, higher, lower))
        if not ratios:
            raise MissingCells
        return ratios

    def per_group(
        self, measure: Callable[[Self], Values], *names: str, fewest: int = FEWEST_LIBRARIES
    ) -> dict[Any, Values]:
        """Apply `measure` to each group that has the cells for it, of which there must be `fewest`."""
        found = {}
        for key, cells in self.group_by(*names).items():
            with suppress(MissingCells):
                found[key] = measure(cells)
        if len(found) < fewest:
            raise MissingCells
        return found
