"""Pick a loader among the measured cells."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import pandas as pd

from loaderbench.analysis.remarks import joined
from loaderbench.analysis.statistics.drift import CORRECTED_SPEED
from loaderbench.analysis.statistics.estimates import SMALLEST_DIFFERENCE, Estimate
from loaderbench.analysis.statistics.feeding import BusyShare
from loaderbench.analysis.tables.rivals import as_rivals
from loaderbench.analysis.tables.summary import estimate_of, status_of
from loaderbench.config.cells import describe_setting
from loaderbench.errors import UserError
from loaderbench.libraries import BASELINE, built_in
from loaderbench.libraries.shared.loose_files import LooseFiles

MIN_UTILISATION = 0.9  # MLPerf Storage's, for ResNet-50
NEAR_FASTEST = 0.9  # as a share of its speed
# Its resize does not antialias. docs/advice.md says how far each decoder lies from torchvision's pixels.
PIXEL_CHANGING_DECODER = "opencv"
JOB_OVERHEAD_S = 1
TIME_COLUMNS = ("started_at", "ended_at")
AFTER_A_FIX = "Once you have fixed a cause, run it under another --name: these results keep what failed."


class Setup(NamedTuple):
    library: str
    workers: int
    tuning: str = "tuned"
    decoder: str = "pillow"

    @classmethod
    def from_row(cls, row: Any) -> Self:
        return cls(row["library"], int(row["workers"]), row["tuning"], row["decoder"])

    @classmethod
    def of_library(cls, library: str, workers: int, decoder: str) -> Self:
        return cls(library, workers, "tuned", "pillow" if has_own_operators(library) else decoder)

    @property
    def name(self) -> str:
        """Return what the progress, the ladder and the verdict all call it."""
        label = built_in(self.library).label
        if has_own_operators(self.library):
            return label
        name = f"{label} with {self.decoder}"
        return f"{self.tuning} {name}" if self.library == BASELINE else name

    def __str__(self) -> str:
        return f"{self.name}, {describe_setting('workers', self.workers)}"

    @property
    def changes_pixels(self) -> bool:
        return self.decoder == PIXEL_CHANGING_DECODER or built_in(self.library).changes_pixels

    def rows_in(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[(rows[list(self._fields)] == list(self)).all(axis=1)]

    @property
    def price(self) -> int:
        """Rank the effort of adopting it: none (0), code (1-3), a decoder, a library, a conversion (4-6)."""
        if self.library != BASELINE:
            return 5 if issubclass(built_in(self.library), LooseFiles) else 6
        if self.tuning == "stock":
            return int(self.decoder != "torchvision")
        return {"pillow": 2, "draft": 3}.get(self.decoder, 4)

    @property
    def at_fault(self) -> tuple[str, ...]:
        """Return what a fault rules out: a library, or one way to set it up."""
        if self.library == BASELINE or self.decoder == PIXEL_CHANGING_DECODER:
            return self.library, self.tuning, self.decoder
        return (self.library,)


def has_own_operators(library: str) -> bool:
    return "custom_transform" in built_in(library).unsupported


@dataclass(frozen=True)
class Candidate:
    """A candidate is a set-up with the medians of its measurements."""

    setup: Setup
    speed: Estimate
    consumer: str
    busy_share: float  # of the consumer, over the whole timed pass
    first_wait_share: float
    batches: float  # of a rank, in an epoch as it was timed
    utilisation: float | None  # None without a consumer, or if an epoch was too short for it
    cpu_s_per_1k: float
    memory_bytes: float
    shuffle_score: float
    remarks: str

    @classmethod
    def from_rows(cls, rows: pd.DataFrame) -> Self:
        first = rows.iloc[0]
        timing = ["wait_share", "first_wait_share", "utilisation", "samples", "epoch_samples"]
        costs = ["cpu_s_per_1k", "peak_pss_bytes", "peak_shm_bytes", "shuffle_score"]
        medians = rows[[*timing, *costs]].astype(float).median()
        speed = estimate_of(rows.to_dict("records"), CORRECTED_SPEED)
        assert speed
        has_utilisation = first["consumer"] != "none" and rows["utilisation"].notna().all()
        epoch_samples = medians[["samples", "epoch_samples"]].min()
        return cls(
            Setup.from_row(first),
            speed,
            first["consumer"],
            1 - float(medians["wait_share"]),
            float(medians["first_wait_share"]),
            max(1, epoch_samples / first["ranks"] / first["batch_size"]),
            float(medians["utilisation"]) if has_utilisation else None,
            float(medians.fillna(0)["cpu_s_per_1k"]),
            float(medians[["peak_pss_bytes", "peak_shm_bytes"]].sum()),
            float(medians["shuffle_score"]),
            joined(rows["remarks"]),
        )

    @property
    def library(self) -> str:
        return self.setup.library

    @property
    def workers(self) -> int:
        return self.setup.workers

    @property
    def speed_columns(self) -> dict[str, float]:
        low, high = self.speed.interval
        return {"samples_per_s": self.speed.median, "ci_low": low, "ci_high": high}

    @property
    def keeps_accelerator_busy(self) -> bool:
        busy = BusyShare.of(self.busy_share, self.first_wait_share, self.batches)
        return self.consumer != "none" and busy.low >= MIN_UTILISATION


def faults_in(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that rule something out. With fewer workers, a sound one may be too slow."""
    is_only_slow = (rows["status"] == "timeout") & (rows["experiments"] == "workers")
    return rows[~(rows["status"].isin(["ok", "unsupported"]) | is_only_slow)]


def candidates_of(rows: pd.DataFrame, *others: pd.DataFrame) -> list[Candidate]:
    """Return the `ok` cells, fastest first, less what has a fault in these rows or the others."""
    faults = (row for some in (rows, *others) for row in faults_in(some).to_dict("records"))
    ruled_out = {Setup.from_row(row).at_fault for row in faults}
    cells = [cell for _, cell in rows.groupby(list(Setup._fields))]
    cells = [cell for cell in cells if Setup.from_row(cell.iloc[0]).at_fault not in ruled_out]
    ok_rows = (cell[cell["status"] == "ok"] for cell in cells if status_of(list(cell["status"])) == "ok")
    return sorted(map(Candidate.from_rows, ok_rows), key=lambda candidate: -candidate.speed.median)


def good_enough(candidates: list[Candidate]) -> list[Candidate]:
    """Return the candidates that keep the accelerator busy, or failing that those near the fastest."""
    fastest = max(candidate.speed.median for candidate in candidates)
    near = [candidate for candidate in candidates if candidate.speed.median >= NEAR_FASTEST * fastest]
    return [candidate for candidate in candidates if candidate.keeps_accelerator_busy] or near


def cheapest(candidates: list[Candidate]) -> Candidate:
    """Return the candidate that takes the least CPU time, and where that is alike the least memory."""
    cpu_limit = (1 + SMALLEST_DIFFERENCE) * min(candidate.cpu_s_per_1k for candidate in candidates)
    within_limit = [candidate for candidate in candidates if candidate.cpu_s_per_1k <= cpu_limit]
    return min(within_limit, key=lambda candidate: candidate.memory_bytes)


def choose(candidates: list[Candidate]) -> Candidate:
    """Of those that are good enough, return the lowest in price, and of several the cheapest to run."""
    good = good_enough(candidates)
    if not good[0].keeps_accelerator_busy:
        leanest = cheapest(good)
        good = [candidate for candidate in good if candidate.speed.over(leanest.speed).verdict != "slower"]
    price = min(candidate.setup.price for candidate in good)
    return cheapest([candidate for candidate in good if candidate.setup.price == price])


def contenders(candidates: list[Candidate]) -> list[Candidate]:
    """Drop those that are slower than the fastest and feed no accelerator. The likeliest choice is first."""
    fastest = max(candidates, key=lambda candidate: candidate.speed.median)
    remaining = [
        candidate
        for candidate in candidates
        if candidate.keeps_accelerator_busy or candidate.speed.over(fastest.speed).verdict != "slower"
    ]
    ordered = []
    while remaining:
        ordered.append(choose(remaining))
        remaining.remove(ordered[-1])
    return ordered


def job_seconds(rows: pd.DataFrame) -> float:
    """Estimate the seconds of one more job like the `ok` ones among these."""
    rows = rows[rows["status"] == "ok"]
    start, end = (pd.to_datetime(rows[column], format="ISO8601", utc=True) for column in TIME_COLUMNS)
    return float((end - start).dt.total_seconds().median()) + JOB_OVERHEAD_S


def nothing_ok_error(faults: pd.DataFrame) -> UserError:
    if faults.empty:
        return UserError("the time was up before any loader was measured. Run it again, or raise --minutes.")
    distinct = as_rivals(faults).drop_duplicates(["rival", "status", "reason"])
    reasons = "".join(f"\n  {row.rival} {row.status}: {row.reason}" for row in distinct.itertuples())
    return UserError(f"no loader was `ok`, so there is nothing to recommend:{reasons}\n{AFTER_A_FIX}")


def best_baseline(candidates: list[Candidate]) -> Candidate | None:
    """Return the most usual DataLoader at its best worker count, or None if no stock one is `ok`."""
    stock = [one for one in candidates if one.library == BASELINE and one.setup.tuning == "stock"]
    baselines = [one for one in stock if one.setup.price == min(other.setup.price for other in stock)]
    if fast_enough := [candidate for candidate in baselines if candidate.keeps_accelerator_busy]:
        return cheapest(fast_enough)
    # Fewer workers must be clearly faster, or noise would flatter the DataLoader's rivals.
    return max(good_enough(baselines), key=lambda candidate: candidate.workers) if baselines else None
