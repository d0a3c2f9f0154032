"""The cells that two results folders share, side by side."""

import math
import statistics
from collections import Counter
from typing import Any

import pandas as pd

from loaderbench.analysis.folder import ResultsFolder
from loaderbench.analysis.setup import describe_setup
from loaderbench.analysis.spread import FEWEST_TO_DIFFER, Spread
from loaderbench.analysis.tables import cell_spreads, format_speed
from loaderbench.analysis.versions import OUTDATED_NOTE, VERSIONS, outdated_mark
from loaderbench.config.cells import AXES, describe_setting
from loaderbench.errors import UserError

SIDES = ("a", "b")
VERDICTS = ("faster", "tied", "slower", "broken", "mended")


class Comparison:
    """Of sustained speeds, B over A."""

    def __init__(self, a: ResultsFolder, b: ResultsFolder) -> None:
        self._folders = a, b
        self._rows = [_of_one_machine(folder.measurements) for folder in self._folders]
        columns = [*AXES, "status", *Spread._fields, *VERSIONS]
        sides = [cell_spreads(rows, "samples_per_s")[columns] for rows in self._rows]
        shared = sides[0].merge(sides[1], on=list(AXES), suffixes=[f"_{side}" for side in SIDES])
        shared = _one_pair_a_cell(shared)
        self._unshared = [len(side.drop_duplicates(list(AXES))) - len(shared) for side in sides]
        shared = shared[(shared["status_a"] == "ok") | (shared["status_b"] == "ok")]
        if shared.empty:
            raise UserError(
                f"{a.path} and {b.path} share no cell that is ok. A cell is shared if it has the same "
                f"{', '.join(AXES)}. To repeat a run, use its {a.plan.results.config.name}."
            )
        versions = shared[[f"{column}_{side}" for side in SIDES for column in VERSIONS]]
        is_comparable = shared["method_a"] == shared["method_b"]
        self._incomparable = int((~is_comparable).sum())
        self.cells = shared.drop(columns=versions.columns).assign(
            ratio=(shared["median_b"] / shared["median_a"]).where(is_comparable),
            ratio_low=(shared["low_b"] / shared["high_a"]).where(is_comparable),
            ratio_high=(shared["high_b"] / shared["low_a"]).where(is_comparable),
            verdict=[_verdict(cell) for cell in shared.to_dict("records")],
            **versions,
        )
        self._varying = [axis for axis in AXES if axis == "library" or shared[axis].nunique(dropna=False) > 1]

    def regressions(self, by: float) -> list[str]:
        """The cells that broke, or are slower by more than that share."""
        failures = []
        for cell in self.cells.to_dict("records"):
            if cell["verdict"] == "broken":
                failures.append(f"{self._name(cell)} was ok, and is {cell['status_b']}")
            elif cell["verdict"] and _spread(cell, "b").is_slower_than(_spread(cell, "a"), by):
                failures.append(f"{self._name(cell)} is {1 - cell['ratio']:.0%} slower")
        if not failures and self._incomparable:
            raise UserError(f"no slowdown can show in {self._explain_methods()}")
        if not failures and (unjudged := self._too_few()):
            raise UserError(
                f"no slowdown can show in {unjudged} of the cells, which have too few repetitions. "
                f"Run both again with --config repetitions={FEWEST_TO_DIFFER} or more."
            )
        return failures

    def as_text(self) -> str:
        a, b = self._folders
        notes = [
            f"Cells left out, since only {folder.path} has them: {count}."
            for count, folder in zip(self._unshared, self._folders, strict=True)
            if count
        ]
        notes += [
            f"{folder.path} has records of several machines. Only those of {rows['machine'].iloc[0]} count."
            for rows, folder in zip(self._rows, self._folders, strict=True)
            if len(rows) < len(folder.measurements)
        ]
        if unjudged := self._too_few():
            notes.append(f"Cells that are tied for want of {FEWEST_TO_DIFFER} repetitions: {unjudged}.")
        if self._incomparable:
            notes.append(f"There is no verdict on {self._explain_methods()}")
        if (self.cells["outdated_a"] | self.cells["outdated_b"]).any():
            notes.append(f"{OUTDATED_NOTE}.")
        everything = pd.concat(self._rows)
        if standins := everything.loc[everything["provenance"] == "standin", "dataset"].unique().tolist():
            notes.append(f"Stand-in data took the place of {' and '.join(standins)}.")
        if emulated := sorted({part for own in everything["emulated"] if own for part in own.split(" and ")}):
            notes.append(f"Emulated: the {' and the '.join(emulated)}.")
        parts = [f"A: {a.path}\nB: {b.path}", self._by_cell(), self._by_library(), self._setup()]
        return "\n\n".join([*parts, *["\n".join(notes)] * bool(notes)])

    def _by_cell(self) -> str:
        lines = [["Sustained samples/s", "A", "B", "B/A", "Spread", ""]]
        for cell in self.cells.to_dict("records"):
            speeds = [_speed_or_status(cell, side) for side in SIDES]
            ratio = [f"{cell['ratio']:.2f}", f"{cell['ratio_low']:.2f} to {cell['ratio_high']:.2f}"]
            shown = ["", ""] if math.isnan(cell["ratio"]) else ratio
            lines.append([self._name(cell), *speeds, *shown, cell["verdict"] or "no verdict"])
        return _aligned(lines)

    def _by_library(self) -> str:
        lines = [["Library", "B/A, geometric mean", "Cells"]]
        for library, own in self.cells.groupby("library", sort=False):
            ratios, counts = own["ratio"].dropna().tolist(), Counter(own["verdict"])
            mean = f"{statistics.geometric_mean(ratios):.2f}" if ratios else ""
            tallies = [f"{counts[v]} {v or 'without a verdict'}" for v in (*VERDICTS, "") if counts[v]]
            lines.append([library, mean, ", ".join(tallies)])
        return _aligned(lines)

    def _setup(self) -> str:
        a, b = (describe_setup(own.plan, rows) for own, rows in zip(self._folders, self._rows, strict=True))
        differing = [
            f"{name}\n    A: {a[name]}\n    B: {b[name]}" for name in a if b.get(name, a[name]) != a[name]
        ]
        return (
            "\n  ".join(["The set-up differed in:", *differing]) if differing else "The set-up was the same."
        )

    def _explain_methods(self) -> str:
        return (
            f"{self._incomparable} of the cells, which A and B measured by different methods. "
            "Run the one of the earlier method again with --config refresh=true."
        )

    def _too_few(self) -> int:
        measured = self.cells.dropna(subset="ratio")
        return int((measured[["repetitions_a", "repetitions_b"]].min(axis=1) < FEWEST_TO_DIFFER).sum())

    def _name(self, cell: dict[str, Any]) -> str:
        return ", ".join(describe_setting(axis, cell[axis]) for axis in self._varying)


def _of_one_machine(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["machine"] == rows["machine"].mode().iloc[0]]


def _one_pair_a_cell(pairs: pd.DataFrame) -> pd.DataFrame:
    """Keep the latest pair of one method, where a folder holds a cell in several versions."""
    ranked = pairs.sort_values(["method_a", "method_b", "adapter_version_a", "adapter_version_b"])
    ranked = ranked.iloc[(ranked["method_a"] == ranked["method_b"]).argsort(kind="stable")]
    return ranked.drop_duplicates(list(AXES), keep="last").sort_index()


def _speed_or_status(cell: dict[str, Any], side: str) -> str:
    status = cell[f"status_{side}"]
    shown = format_speed(cell[f"median_{side}"]) if status == "ok" else str(status)
    return shown + outdated_mark(cell[f"outdated_{side}"])


def _spread(cell: dict[str, Any], side: str) -> Spread:
    return Spread(*(cell[f"{field}_{side}"] for field in Spread._fields))


def _verdict(cell: dict[str, Any]) -> str:
    if cell["method_a"] != cell["method_b"]:
        return ""
    if cell["status_a"] != cell["status_b"]:
        return "broken" if cell["status_a"] == "ok" else "mended"
    a, b = (_spread(cell, side) for side in SIDES)
    return "slower" if b.is_slower_than(a) else "faster" if a.is_slower_than(b) else "tied"


def _aligned(lines: list[list[str]]) -> str:
    """Words in the first and the last column, and numbers between."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, between, widths[1:]), last]).rstrip()
        for first, *between, last in lines
    )
