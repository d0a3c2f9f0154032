"""Compare the cells that two results folders share."""

import statistics
from collections import Counter
from typing import Any

import pandas as pd

from loaderbench.analysis.folder import ResultsFolder
from loaderbench.analysis.setup import describe_setup
from loaderbench.analysis.spread import FEWEST_TO_DIFFER, Spread
from loaderbench.analysis.tables import cell_spreads, emulated_parts, speed_or_status
from loaderbench.analysis.versions import OUTDATED_NOTE, VERSIONS
from loaderbench.config.cells import AXES, describe_setting
from loaderbench.errors import UserError
from loaderbench.terminal import text_table

SUFFIXES = ("_a", "_b")
VERDICTS = ("faster", "tied", "slower", "broken", "mended")


class Comparison:
    """Compare sustained speeds in two folders, as B over A."""

    def __init__(self, a: ResultsFolder, b: ResultsFolder) -> None:
        self._folders = a, b
        self._rows = [_rows_of_main_machine(folder.measurements) for folder in self._folders]
        columns = [*AXES, "status", *Spread._fields, *VERSIONS]
        sides = [cell_spreads(rows, "samples_per_s")[columns] for rows in self._rows]
        shared = _one_pair_per_cell(sides[0].merge(sides[1], on=list(AXES), suffixes=SUFFIXES))
        self._unshared = [len(side.drop_duplicates(list(AXES))) - len(shared) for side in sides]
        shared = shared[(shared["status_a"] == "ok") | (shared["status_b"] == "ok")]
        if shared.empty:
            raise UserError(
                f"{a.path} and {b.path} share no cell that is ok. A cell is shared if it has the same "
                f"{', '.join(AXES)}. To repeat a run, use its {a.plan.results.config.name}."
            )
        versions = shared[[column + suffix for suffix in SUFFIXES for column in VERSIONS]]
        is_comparable = shared["method_a"] == shared["method_b"]
        self._incomparable = int((~is_comparable).sum())
        if not is_comparable.any():
            raise UserError(f"nothing can be compared: there is no verdict on {self._explain_methods()}")
        self.cells = shared.drop(columns=versions.columns).assign(
            ratio=(shared["median_b"] / shared["median_a"]).where(is_comparable),
            ratio_low=(shared["low_b"] / shared["high_a"]).where(is_comparable),
            ratio_high=(shared["high_b"] / shared["low_a"]).where(is_comparable),
            verdict=[_verdict(cell) for cell in shared.to_dict("records")],
            **versions,
        )
        self._varying = [axis for axis in AXES if axis == "library" or shared[axis].nunique(dropna=False) > 1]

    def regressions(self, by: float) -> list[str]:
        """Describe each cell that broke, or that is slower by more than the share `by`."""
        failures = []
        for cell in self.cells.to_dict("records"):
            a, b = (Spread.from_row(cell, suffix) for suffix in SUFFIXES)
            if cell["verdict"] == "broken":
                failures.append(f"{self._describe(cell)} was ok, and is {cell['status_b']}")
            elif cell["verdict"] and b.is_slower_than(a, by):
                failures.append(f"{self._describe(cell)} is {1 - cell['ratio']:.0%} slower")
        if not failures and self._incomparable:
            raise UserError(f"no slowdown can show in {self._explain_methods()}")
        if not failures and (unjudged := self._count_too_few_repetitions()):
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
        if unjudged := self._count_too_few_repetitions():
            notes.append(f"Cells that are tied for want of {FEWEST_TO_DIFFER} repetitions: {unjudged}.")
        if self._incomparable:
            notes.append(f"There is no verdict on {self._explain_methods()}")
        if (self.cells["outdated_a"] | self.cells["outdated_b"]).any():
            notes.append(f"{OUTDATED_NOTE}.")
        everything = pd.concat(self._rows)
        if standins := everything.loc[everything["provenance"] == "standin", "dataset"].unique().tolist():
            notes.append(f"Stand-in data took the place of {' and '.join(standins)}.")
        if emulated := sorted(self._emulated_parts()):
            notes.append(f"Emulated: the {' and the '.join(emulated)}.")
        parts = [self._cell_table(), self._library_table(), self._setup_differences(), "\n".join(notes)]
        return "\n\n".join([f"A: {a.path}\nB: {b.path}", *filter(None, parts)])

    def _emulated_parts(self) -> set[str]:
        return {
            part
            for folder, rows in zip(self._folders, self._rows, strict=True)
            for storage, consumer in rows[["storage", "consumer"]].to_numpy()
            for part in emulated_parts(folder.plan, storage, consumer)
        }

    def _cell_table(self) -> str:
        lines = []
        for cell in self.cells.to_dict("records"):
            speeds = [speed_or_status(cell, suffix) for suffix in SUFFIXES]
            ratio = [f"{cell['ratio']:.2f}", f"{cell['ratio_low']:.2f} to {cell['ratio_high']:.2f}"]
            shown = ["", ""] if pd.isna(cell["ratio"]) else ratio
            lines.append([self._describe(cell), *speeds, *shown, cell["verdict"] or "no verdict"])
        return text_table(["Sustained samples/s", "A", "B", "B/A", "Spread", ""], lines, numeric=range(1, 5))

    def _library_table(self) -> str:
        lines = []
        for library, cells in self.cells.groupby("library", sort=False):
            ratios, counts = cells["ratio"].dropna().tolist(), Counter(cells["verdict"])
            mean = f"{statistics.geometric_mean(ratios):.2f}" if ratios else ""
            tallies = [f"{counts[v]} {v or 'without a verdict'}" for v in (*VERDICTS, "") if counts[v]]
            lines.append([library, mean, ", ".join(tallies)])
        return text_table(["Library", "B/A, geometric mean", "Cells"], lines, numeric=[1])

    def _setup_differences(self) -> str:
        a, b = map(describe_setup, (folder.plan for folder in self._folders), self._rows)
        names = [name for name in a if b.get(name, a[name]) != a[name]]
        lines = [f"  {name}\n    A: {a[name]}\n    B: {b[name]}" for name in names]
        return "\n".join(["The set-up differed in:", *lines]) if lines else "The set-up was the same."

    def _explain_methods(self) -> str:
        return (
            f"{self._incomparable} of the cells, which A and B measured by different methods. "
            "Run the one of the earlier method again with --config refresh=true."
        )

    def _count_too_few_repetitions(self) -> int:
        measured = self.cells.dropna(subset="ratio")
        return int((measured[["repetitions_a", "repetitions_b"]].min(axis=1) < FEWEST_TO_DIFFER).sum())

    def _describe(self, cell: dict[str, Any]) -> str:
        return ", ".join(describe_setting(axis, cell[axis]) for axis in self._varying)


def _rows_of_main_machine(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["machine"] == rows["machine"].mode().iloc[0]]


def _one_pair_per_cell(pairs: pd.DataFrame) -> pd.DataFrame:
    """Where a folder holds a cell in several versions, keep the latest pair that shares a method."""
    ranked = pairs.sort_values(["method_a", "method_b", "adapter_version_a", "adapter_version_b"])
    ranked = ranked.iloc[(ranked["method_a"] == ranked["method_b"]).argsort(kind="stable")]
    return ranked.drop_duplicates(list(AXES), keep="last").sort_index()


def _verdict(cell: dict[str, Any]) -> str:
    if cell["method_a"] != cell["method_b"]:
        return ""
    if cell["status_a"] != cell["status_b"]:
        return "broken" if cell["status_a"] == "ok" else "mended"
    a, b = (Spread.from_row(cell, suffix) for suffix in SUFFIXES)
    return "slower" if b.is_slower_than(a) else "faster" if a.is_slower_than(b) else "tied"
