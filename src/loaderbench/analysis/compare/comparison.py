"""Compare the cells that two results folders share."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable
from typing import Any

import pandas as pd

from loaderbench.analysis.compare.setup import describe_setup, reencoding_of
from loaderbench.analysis.statistics.drift import (
    CORRECTED_SPEED,
    CORRECTION_ERROR,
    SAME_YARDSTICK,
    corrected_speeds,
    effective_yardsticks,
)
from loaderbench.analysis.statistics.estimates import INTERVAL, MOST_REPETITIONS, SPREAD, Estimate, Ratio
from loaderbench.analysis.tables.folder import ResultsFolder
from loaderbench.analysis.tables.raw_tables import emulated_parts
from loaderbench.analysis.tables.summary import cell_estimates, speed_or_status
from loaderbench.analysis.tables.versions import OUTDATED_NOTE, VERSIONS
from loaderbench.config.cells import AXES, describe_setting
from loaderbench.errors import UserError
from loaderbench.terminal import text_table

SUFFIXES = ("_a", "_b")
VERDICTS = ("faster", "equivalent", "undecided", "slower", "broken", "mended")
RATIO = ["ratio", "ratio_low", "ratio_high"]


class Comparison:
    """Compare sustained speeds in two folders, as B over A."""

    def __init__(self, a: ResultsFolder, b: ResultsFolder) -> None:
        self.folders = a, b
        self.rows = [_rows_of_main_machine(folder.measurements) for folder in self.folders]
        self._is_corrected = _share_a_yardstick(*self.rows)
        both = pd.concat(self.rows, ignore_index=True)
        sides = [self._estimates(rows, both) for rows in self.rows]
        shared = _one_pair_per_cell(sides[0].merge(sides[1], on=list(AXES), suffixes=SUFFIXES))
        self._unshared = [len(side.drop_duplicates(list(AXES))) - len(shared) for side in sides]
        shared = shared[(shared["status_a"] == "ok") | (shared["status_b"] == "ok")]
        if shared.empty:
            raise UserError(
                f"{a.path} and {b.path} share no cell that is ok. A cell is shared if it has the same "
                f"{', '.join(AXES)}. To repeat a run, use its {a.plan.results.config.name}."
            )
        self.incomparable = int((shared["method_a"] != shared["method_b"]).sum())
        if self.incomparable == len(shared):
            raise UserError(f"nothing can be compared: there is no verdict on {self.explain_methods()}")
        # This is how much faster the machine was in B, where the speeds are corrected for that.
        drift = (shared["yardstick_b"] / shared["yardstick_a"]).fillna(1)
        shared = shared.assign(drift=drift if self._is_corrected else 1)
        judged = pd.DataFrame([cell | _judge(cell) for cell in shared.to_dict("records")])
        self.cells = judged.reindex(columns=[*shared, *RATIO, "verdict", "repetitions_to_decide"])
        # These data sets were re-encoded in one folder alone, so their speeds differ for that reason too.
        self.unlike_data = [
            name
            for name in self.cells["dataset"].unique()
            if {folder.plan.sources[name].store_format for folder in self.folders} == {"jpeg", ""}
        ]
        self._varying = [axis for axis in AXES if axis == "library" or both[axis].nunique(dropna=False) > 1]

    def _estimates(self, rows: pd.DataFrame, both: pd.DataFrame) -> pd.DataFrame:
        """Return one folder's cells, with their speeds and the yardstick's speed while they ran."""
        rows = rows.assign(**{CORRECTED_SPEED: corrected_speeds(rows, both)})
        cells = cell_estimates(rows, CORRECTED_SPEED if self._is_corrected else "samples_per_s")
        yardsticks = cell_estimates(rows.assign(effective=effective_yardsticks(rows, both)), "effective")
        columns = [*AXES, "status", *Estimate._fields, *INTERVAL, *VERSIONS]
        return cells[columns].assign(yardstick=yardsticks["centre"])

    def as_table(self) -> pd.DataFrame:
        """Return the cells for `--csv`."""

        def of_both(columns: Iterable[str]) -> list[str]:
            return [column + suffix for suffix in SUFFIXES for column in columns]

        columns = [*AXES, *of_both(["status", *SPREAD]), *RATIO, "verdict", *of_both(VERSIONS)]
        table = self.cells[[*columns, *of_both(INTERVAL), "repetitions_to_decide"]]
        return table.astype({"repetitions_to_decide": "Int64"})

    def as_text(self) -> str:
        a, b = self.folders
        parts = [self._cell_table(), self._library_table(), self._setup_differences()]
        parts.append("\n".join(self._notes()))
        return "\n\n".join([f"A: {a.path}\nB: {b.path}", *filter(None, parts)])

    def _notes(self) -> list[str]:
        notes = []
        for count, folder in zip(self._unshared, self.folders, strict=True):
            if count:
                notes.append(f"Cells left out, since only {folder.path} has them: {count}.")
        for rows, folder in zip(self.rows, self.folders, strict=True):
            if len(rows) < len(folder.measurements):
                kept = rows["machine"].iloc[0]
                notes.append(f"{folder.path} has records of several machines. Only those of {kept} count.")
        needed = self.cells["repetitions_to_decide"].dropna()
        reachable = needed[needed < MOST_REPETITIONS]
        if len(needed):
            remedy = f" About {reachable.max():.0f} repetitions would decide {len(reachable)}."
            notes.append(f"Undecided cells: {len(needed)}.{remedy if len(reachable) else ''}")
        if self._is_corrected:
            notes.append("Sliced speeds are corrected for drift, at the median yardstick of both runs.")
        elif any(rows["yardstick_per_s"].notna().any() for rows in self.rows):
            notes.append("The speeds are raw, since the runs share no yardstick on one kind of machine.")
        if self.incomparable:
            notes.append(f"There is no verdict on {self.explain_methods()}")
        if (self.cells["outdated_a"] | self.cells["outdated_b"]).any():
            notes.append(f"{OUTDATED_NOTE}.")
        notes += [f"A and B did not load the same images of {name}." for name in self.unlike_data]
        for side, folder in zip("AB", self.folders, strict=True):
            reencodings = (reencoding_of(folder.plan, name) for name in self.cells["dataset"].unique())
            notes += [f"In {side}, {reencoding}." for reencoding in reencodings if reencoding]
        shown = pd.concat(self.rows).merge(self.cells[list(AXES)])
        if standins := shown.loc[shown["provenance"] == "standin", "dataset"].unique().tolist():
            notes.append(f"Stand-in data took the place of {' and '.join(standins)}.")
        if emulated := sorted(self._emulated_parts()):
            notes.append(f"Emulated: the {' and the '.join(emulated)}.")
        return notes

    def _emulated_parts(self) -> set[str]:
        return {
            part
            for folder in self.folders
            for storage, consumer in self.cells[["storage", "consumer"]].to_numpy()
            for part in emulated_parts(folder.plan, storage, consumer)
        }

    def _cell_table(self) -> str:
        lines = []
        for cell in self.cells.to_dict("records"):
            speeds = [speed_or_status(cell, suffix) for suffix in SUFFIXES]
            ratio = [f"{cell['ratio']:.2f}", f"{cell['ratio_low']:.2f} to {cell['ratio_high']:.2f}"]
            shown = ["", ""] if pd.isna(cell["ratio"]) else ratio
            lines.append([self.describe(cell), *speeds, *shown, cell["verdict"] or "no verdict"])
        header = ["Sustained samples/s", "A", "B", "B/A", "95% interval", ""]
        return text_table(header, lines, numeric=range(1, 5))

    def _library_table(self) -> str:
        lines = []
        for library, cells in self.cells.groupby("library", sort=False):
            ratios, counts = cells["ratio"].dropna().tolist(), Counter(cells["verdict"])
            mean = f"{statistics.geometric_mean(ratios):.2f}" if ratios else ""
            tallies = [f"{counts[v]} {v or 'without a verdict'}" for v in (*VERDICTS, "") if counts[v]]
            lines.append([library, mean, ", ".join(tallies)])
        return text_table(["Library", "B/A, geometric mean", "Cells"], lines, numeric=[1])

    def _setup_differences(self) -> str:
        a, b = map(describe_setup, (folder.plan for folder in self.folders), self.rows)
        names = [name for name in a if b.get(name, a[name]) != a[name]]
        lines = [f"  {name}\n    A: {a[name]}\n    B: {b[name]}" for name in names]
        return "\n".join(["The set-up differed in:", *lines]) if lines else "The set-up was the same."

    def explain_methods(self) -> str:
        return (
            f"{self.incomparable} of the cells, which A and B measured by different methods. "
            "Run the one of the earlier method again with --config refresh=true."
        )

    def describe(self, cell: dict[str, Any]) -> str:
        return ", ".join(describe_setting(axis, cell[axis]) for axis in self._varying)


def _rows_of_main_machine(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["machine"] == rows["machine"].mode().iloc[0]]


def _one_pair_per_cell(pairs: pd.DataFrame) -> pd.DataFrame:
    """Where a folder holds a cell in several versions, keep the latest pair that shares a method."""
    ranked = pairs.sort_values(["method_a", "method_b", "adapter_version_a", "adapter_version_b"])
    ranked = ranked.iloc[(ranked["method_a"] == ranked["method_b"]).argsort(kind="stable")]
    return ranked.drop_duplicates(list(AXES), keep="last").sort_index()


def _share_a_yardstick(a: pd.DataFrame, b: pd.DataFrame) -> bool:
    """Tell whether one yardstick ran in both. On two kinds of machine it would hide their difference."""
    columns = ["machine", *SAME_YARDSTICK]
    sliced = (rows.dropna(subset=[CORRECTED_SPEED, "yardstick_per_s"]) for rows in (a, b))
    first, second = (set(rows[columns].itertuples(index=False)) for rows in sliced)
    return len(first) == 1 and first == second


def ratio_of(cell: dict[str, Any]) -> Ratio | None:
    """Return B over A, if both have a speed by one method."""
    if cell["method_a"] != cell["method_b"] or not (cell["repetitions_a"] and cell["repetitions_b"]):
        return None
    a, b = (Estimate.from_row(cell, suffix) for suffix in SUFFIXES)
    return Ratio(b, a, CORRECTION_ERROR * math.log(cell["drift"]))


def _judge(cell: dict[str, Any]) -> dict[str, Any]:
    if ratio := ratio_of(cell):
        return ratio.as_columns() | {"repetitions_to_decide": ratio.repetitions_to_decide()}
    if cell["method_a"] != cell["method_b"]:
        return {"verdict": ""}
    return {"verdict": "broken" if cell["status_a"] == "ok" else "mended"}
