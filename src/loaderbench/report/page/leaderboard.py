"""Turn summary.csv into groups of rows that can be compared, which a reader can filter and sort."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from loaderbench.analysis.remarks import joined
from loaderbench.analysis.tables.rivals import as_rivals
from loaderbench.analysis.tables.summary import format_speed, group_rows
from loaderbench.analysis.tables.versions import effective_methods
from loaderbench.config.cells import AXES, USUAL_SETTINGS
from loaderbench.report.page.baseline import Versus, baseline_among, versus
from loaderbench.report.page.notes import cautions, with_row_facts
from loaderbench.report.style import Style

TITLES = {"dataset": "Data set", "batch_size": "Batch", "filtered": "Filter", "max_seconds": "Time limit"}


class Measure(NamedTuple):
    column: str
    title: str
    unit: str
    format: Callable[[float], str]
    best_first: str


MEASURES = (
    Measure("median", "Speed", "{}/s", format_speed, "descending"),
    Measure("resume_s", "Resume", "s to a batch", lambda seconds: f"{seconds:,.2f}", "ascending"),
    Measure("shuffle_score", "Shuffle", "1 is uniform", lambda score: f"{score:.2f}", "descending"),
    Measure("cpu_s_per_1k", "CPU", "s per 1,000", lambda seconds: f"{seconds:,.2f}", "ascending"),
    Measure("peak_pss_bytes", "Memory", "MB", lambda size: f"{size / 1e6:,.0f}", "ascending"),
    Measure("bytes_fetched", "Traffic", "MB", lambda size: f"{size / 1e6:,.1f}", "ascending"),
)


class Axis(NamedTuple):
    name: str
    title: str
    levels: list[str]


class BoardRow(NamedTuple):
    library: str
    values: dict[str, float]  # of the measures that it has
    interval: str
    versus: Versus | None
    standing: str
    cautions: list[str]
    is_outdated: bool
    remarks: str
    colour: str
    bar_percent: float  # of its group's fastest


class Group(NamedTuple):
    """Holds the libraries at one set of settings, fastest first. No others are ranked against them."""

    title: str
    levels: dict[str, str]
    rows: list[BoardRow]


class Leaderboard(NamedTuple):
    axes: list[Axis]
    measures: list[Measure]
    groups: list[Group]

    @property
    def has_baseline(self) -> bool:
        return any(row.versus and row.versus.ratio for group in self.groups for row in group.rows)


def leaderboard(rows: pd.DataFrame, cells: pd.DataFrame, style: Style) -> Leaderboard:
    cells = with_row_facts(cells, rows)
    # A cell that never ran has no machine, and stays with those that did.
    machines = cells["machine"].ffill().bfill() if cells["machine"].count() else cells["machine"]
    cells = as_rivals(cells).assign(method=effective_methods(cells), machine=machines)
    measured = cells[cells["median"].notna()]
    names = [*AXES, *(name for name in ("machine", "device", "method") if measured[name].nunique() > 1)]
    axes = []
    for name in names:
        values = cells[name].drop_duplicates()
        ordered = values.sort_values() if pd.api.types.is_numeric_dtype(values) else values
        title = TITLES.get(name, name.capitalize())
        axes.append(Axis(name, title, [_level(name, value, style) for value in ordered]))
    settings = [name for name in names if name != "library"]
    varying = [axis.name for axis in axes if axis.name != "library" and len(axis.levels) > 1]
    groups = [_group(members, varying, style) for members in group_rows(cells, settings)]
    groups.sort(key=lambda group: -sum(bool(row.values) for row in group.rows))
    measures = [
        one._replace(unit=one.unit.format(style.unit)) for one in MEASURES if cells[one.column].notna().any()
    ]
    return Leaderboard(axes, measures, groups)


def _group(cells: list[dict[str, Any]], varying: list[str], style: Style) -> Group:
    cells = sorted(cells, key=lambda cell: -cell["median"] if cell["repetitions"] else 0)
    first = cells[0]
    baseline, leaders = baseline_among(cells), sum(cell["best"] for cell in cells)
    rows = [_row(cell, first["median"], versus(cell, baseline), leaders, style) for cell in cells]
    # Short titles can stay in view on a phone.
    usual = {name: value for name, value in USUAL_SETTINGS.items() if name not in ("storage", "tuning")}
    shown = [name for name in varying if pd.notna(first[name]) and first[name] != usual.get(name)]
    words = [style.name(name, first[name]) if name in AXES else f"{name} {first[name]}" for name in shown]
    words = words or ["usual settings"] * bool(varying)
    return Group(" · ".join(words), {name: _level(name, first[name], style) for name in varying}, rows)


def _row(
    cell: dict[str, Any], fastest: float, against: Versus | None, leaders: int, style: Style
) -> BoardRow:
    has_speed = cell["repetitions"] > 0
    all_cores = "0 workers are all cores" if style.uses_all_cores(cell["library"], cell["workers"]) else ""
    own_decoder = "decodes with its own operators" if style.has_own_operators(cell["library"]) else ""
    return BoardRow(
        library=style.rival(cell["library"], cell["rival"]),
        values={one.column: cell[one.column] for one in MEASURES if pd.notna(cell[one.column])},
        interval=f"{format_speed(cell['ci_low'])} to {format_speed(cell['ci_high'])}" if has_speed else "",
        versus=against,
        standing=_standing(cell, leaders),
        cautions=cautions(cell) if has_speed else [],
        is_outdated=cell["outdated"],
        remarks=joined([all_cores, own_decoder, cell["remarks"]]),
        colour=style.colour(cell["library"]),
        bar_percent=100 * cell["median"] / fastest if has_speed else 0,
    )


def _level(axis: str, value: Any, style: Style) -> str:
    return style.tick(axis, value) if axis in AXES and axis != "decoder" else str(value)


def _standing(cell: dict[str, Any], leaders: int) -> str:
    """Return a cell's tag: its status, or how it stands among the libraries at the same settings."""
    if cell["status"] != "ok":
        return str(cell["status"])
    if not (cell["best"] and cell["standing"]):
        return ""
    return "fastest" if leaders == 1 else "among the fastest"
