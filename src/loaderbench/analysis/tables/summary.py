"""Build summary.csv and comparisons.csv: each cell's estimate, and its verdicts against other libraries."""

from collections import defaultdict
from itertools import permutations
from typing import Any

import pandas as pd

from loaderbench.analysis import remarks
from loaderbench.analysis.statistics.drift import CORRECTED_SPEED
from loaderbench.analysis.statistics.estimates import FOR_VERDICTS, INTERVAL, SPREAD, Estimate
from loaderbench.analysis.statistics.noise import deviation_of
from loaderbench.analysis.tables import versions
from loaderbench.analysis.tables.raw_tables import CEILINGS
from loaderbench.analysis.tables.rivals import as_rivals
from loaderbench.analysis.tables.versions import VERSIONS
from loaderbench.config.cells import AXES, describe_setting
from loaderbench.terminal import text_table

COSTS = ["cpu_s_per_1k", "peak_pss_bytes", "bytes_fetched"]
NOTES = ("failed_attempts", "remarks")
SPEED_COLUMNS = {"sustained": CORRECTED_SPEED, "paper": "paper_samples_per_s"}
SETTINGS = [axis for axis in AXES if axis != "library"]
HARDWARE = ("device", "machine")
CELL_KEYS = [*AXES, *HARDWARE, *VERSIONS]  # rows that agree on these are repetitions of one cell
# Only libraries that agree on all of these get a verdict against each other.
EQUAL_CONDITIONS = [*SETTINGS, *HARDWARE, "method"]
COMPARISON_COLUMNS = [
    *(*AXES, "against", "ratio", "ratio_low", "ratio_high", "verdict", "repetitions_to_decide"),
    *("speed", "provenance", "emulated", *HARDWARE, "method", "against_decoder"),
]


def status_of(repetitions: list[str]) -> str:
    """Return a cell's status: `invalid` if any repetition is, else `ok` if any is, else the first one's."""
    return next((status for status in ("invalid", "ok") if status in repetitions), repetitions[0])


def estimate_of(rows: list[dict[str, Any]], column: str) -> Estimate | None:
    """Estimate a column from those of a cell's repetitions that have it."""
    measured = [row for row in rows if pd.notna(row[column])]
    values = [float(row[column]) for row in measured]
    return Estimate.of(values, [deviation_of(row, column) for row in measured]) if values else None


def cell_estimates(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return a row for each cell, machine and version, with the estimate of `column`."""
    keys = [*HARDWARE, "epoch", *VERSIONS] if "epoch" in rows else [*HARDWARE, *VERSIONS]
    columns = [
        *AXES,
        *SPREAD,
        "status",
        "not_ok",
        "provenance",
        "emulated",
        *CEILINGS,
        *keys,
        "task",
        "fault",
    ]
    needed = rows.columns.intersection([*columns, column, "deviation", "sliced", *NOTES])
    cells = []
    for group in group_rows(rows[needed], [*AXES, *keys]):
        statuses = [row["status"] for row in group]
        cell = group[0] | {"status": status_of(statuses), "not_ok": len(group) - statuses.count("ok")}
        estimate = estimate_of(group, column) if cell["status"] == "ok" else None
        cell |= estimate.as_columns() if estimate else {"repetitions": 0}
        cell["failed_attempts"] = sum(row["failed_attempts"] or 0 for row in group)
        cell["fault"] = next((row["fault"] for row in group if pd.notna(row["fault"])), None)
        cell["remarks"] = remarks.joined(row["remarks"] for row in group)
        cells.append(cell)
    return pd.DataFrame(cells).reindex(columns=[*columns, *INTERVAL, *FOR_VERDICTS, *NOTES])


def for_csv(cells: pd.DataFrame) -> pd.DataFrame:
    """Drop what only verdicts need, and put the interval last. Scripts may count on the columns' places."""
    last = [name for ends in ((*INTERVAL, "standing"), NOTES) for name in cells if name.endswith(ends)]
    return cells.drop(columns=[*FOR_VERDICTS, *last], errors="ignore").assign(**cells[last])


def group_rows(rows: pd.DataFrame, keys: list[str]) -> list[list[dict[str, Any]]]:
    """Group the rows as dictionaries, which is far faster than a frame for each of many small groups."""
    groups = defaultdict(list)
    numbers = rows.groupby(keys, dropna=False, sort=False).ngroup()
    for number, row in zip(numbers, rows.to_dict("records"), strict=True):
        groups[number].append(row)
    return list(groups.values())


def standings(rivals: list[Estimate]) -> list[str]:
    """Say how each stands: `slower` than some other, or else `fastest`, `equivalent` or `undecided`."""
    places = range(len(rivals))
    pairs = permutations(places, 2)
    verdicts = {(one, other): rivals[one].over(rivals[other]).verdict for one, other in pairs}
    best = [one for one in places if all(verdicts.get((one, other)) != "slower" for other in places)]

    def standing(one: int) -> str:
        among_best = {verdicts[one, other] for other in best if other != one}
        if among_best:
            return "equivalent" if among_best == {"equivalent"} else "undecided"
        return "fastest" if len(rivals) > 1 else ""

    return [standing(one) if one in best else "slower" for one in places]


def summary(rows: pd.DataFrame, speed: str) -> pd.DataFrame:
    """Return each cell's speed and costs, and how it stands among the libraries at its settings."""
    cells = cell_estimates(rows, SPEED_COLUMNS[speed])
    standing: dict[int, str] = {}
    for group in _rivals(cells):
        found = standings(list(map(Estimate.from_row, group)))
        standing |= {cell["index"]: word for cell, word in zip(group, found, strict=True)}
    best = [standing.get(index, "slower") != "slower" for index in cells.index]
    cells.insert(cells.columns.get_loc("status"), "best", best)
    groups = rows.astype(dict.fromkeys(COSTS, float)).groupby(CELL_KEYS, dropna=False, sort=False)
    costs = groups[COSTS].median().reset_index(drop=True).where(cells["status"] == "ok", axis=0)
    cells["standing"] = [standing.get(index, "") for index in cells.index]
    return cells.drop(columns=VERSIONS).assign(speed=speed).join([costs, cells[VERSIONS]])


def comparisons(cells: pd.DataFrame) -> pd.DataFrame:
    """Return comparisons.csv from a summary: a row for each ordered pair of libraries at equal settings."""
    rows = []
    for group in _rivals(cells[~versions.is_superseded(cells)]):
        for cell, other in permutations(group, 2):
            ratio = Estimate.from_row(cell).over(Estimate.from_row(other))
            more = {"against": other["library"], "repetitions_to_decide": ratio.repetitions_to_decide()}
            more |= {"decoder": cell["own_decoder"], "against_decoder": other["own_decoder"]}
            rows.append(cell | ratio.as_columns() | more)
    return pd.DataFrame(rows).reindex(columns=COMPARISON_COLUMNS).astype({"repetitions_to_decide": "Int64"})


def _rivals(cells: pd.DataFrame) -> list[list[dict[str, Any]]]:
    """Group the measured cells that differ in their library alone, or in a decoder that is a rival."""
    return group_rows(as_rivals(cells).dropna(subset="median").reset_index(), EQUAL_CONDITIONS)


def speed_table(cells: pd.DataFrame) -> str:
    """Return a summary as text, with a column for each rival and a row for each setting that varies."""
    cells = as_rivals(cells)
    varying = [axis for axis in (*SETTINGS, "machine") if cells[axis].nunique(dropna=False) > 1]
    varying = varying or ["dataset"]
    cells = cells.assign(method=versions.effective_methods(cells), superseded=versions.is_superseded(cells))
    has_several_methods = cells["method"].nunique() > 1
    libraries = cells["rival"].unique().tolist()
    if all(pd.api.types.is_numeric_dtype(cells[axis]) for axis in varying):
        cells = cells.sort_values(varying, kind="stable")
    table: dict[str, dict[str, str]] = defaultdict(lambda: dict.fromkeys(libraries, ""))
    for cell in cells.sort_values("method", kind="stable").to_dict("records"):
        setting = ", ".join(describe_setting(axis, cell[axis]) for axis in varying)
        if has_several_methods:
            setting += f", method {cell['method']}"
        if cell["superseded"]:
            setting += f", adapter version {cell['adapter_version']}"
        table[setting][cell["rival"]] = speed_or_status(cell) + (remarks.MARK if cell["remarks"] else "")
    lines = [[setting, *speeds.values()] for setting, speeds in table.items()]
    text = text_table(["", *libraries], lines, numeric=range(1, len(libraries) + 1))
    notes = [f"{remarks.MARK} {line}" for line in remarks.by_remark(cells["rival"], cells["remarks"])]
    if cells["outdated"].any():
        notes.append(versions.OUTDATED_NOTE)
    return "\n".join([text, *notes])


def speed_or_status(cell: dict[str, Any], suffix: str = "") -> str:
    median, status = cell[f"median{suffix}"], cell[f"status{suffix}"]
    speed = "-" if pd.isna(median) else format_speed(median)
    return f"{speed if status == 'ok' else status}{versions.outdated_mark(cell[f'outdated{suffix}'])}"


def format_speed(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
