"""Draw the slowdown against an emulated link's round trip or its bandwidth."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from loaderbench.analysis.statistics.estimates import Estimate
from loaderbench.analysis.tables.summary import cell_estimates
from loaderbench.analysis.tables.versions import outdated_mark
from loaderbench.config.schema import Config
from loaderbench.config.storage import LocalSettings, MinioSettings
from loaderbench.report import panels
from loaderbench.report.style import FAULT, INK, THOUSANDS, Style

FEWEST_LINKS = 3
QUANTITIES = {
    "rtt_ms": ("round trip", "ms"),
    "mbit_per_s": ("bandwidth", "Mbit/s"),
    "first_byte_ms": ("service time", "ms"),
}


def swept_quantity(rows: pd.DataFrame, config: Config) -> str | None:
    """Return the one setting in which the links differ, if the rest of the storage is one local disk."""
    storages = [config.storage[name] for name in rows["storage"].unique()]
    links = [storage for storage in storages if isinstance(storage, MinioSettings)]
    others = [type(storage) for storage in storages if not isinstance(storage, MinioSettings)]
    if len(links) < FEWEST_LINKS or others != [LocalSettings] or (rows["checked"] == "partial").any():
        return None
    values = {name: {getattr(link, name) for link in links} for name in QUANTITIES}
    varied = [name for name in QUANTITIES if len(values[name]) > 1]
    is_sweep = len(varied) == 1 and len(values[varied[0]] - {None}) == len(links)
    return varied[0] if is_sweep else None


def draw_slowdown(rows: pd.DataFrame, quantity: str, config: Config, style: Style) -> panels.Drawing:
    name, unit = QUANTITIES[quantity]
    parts = panels.split_into_panels(rows, {"library", "storage"})
    figure, layout = panels.lay_out(parts, style, f"Slowdown by {name}", width=6)
    plotted = []
    for axes, part in layout:
        cells = cell_estimates(part, "total_s").assign(value="total_s")
        cells[quantity] = [getattr(config.storage[storage], quantity, None) for storage in cells["storage"]]
        local_s = cells["library"].map(cells[cells[quantity].isna()].set_index("library")["median"])
        for column, statistic in (("slowdown", "median"), ("slowdown_low", "low"), ("slowdown_high", "high")):
            cells[column] = cells[statistic] / local_s
        cells[["slowdown_ci_low", "slowdown_ci_high"]] = _intervals(cells, quantity)
        _draw_panel(axes, cells, quantity, style)
        axes.set(xlabel=f"{name.capitalize()} ({unit})", ylabel="Time over the local disk's")
        plotted.append(cells)
    legend = style.legend(panels.axis_values(rows, "library", style))
    note = "Set-up and timed pass: medians over that library's own local median, with 95% intervals."
    return panels.Drawing(figure, legend, pd.concat(plotted), note)


def _intervals(cells: pd.DataFrame, quantity: str) -> list[tuple[float, float]]:
    """Return the interval of each cell's time over its library's local time."""
    measured = cells[cells["repetitions"] > 0].to_dict("index")
    local = {row["library"]: Estimate.from_row(row) for row in measured.values() if pd.isna(row[quantity])}
    intervals = dict.fromkeys(cells.index, (math.nan, math.nan))
    for index, row in measured.items():
        if row["library"] in local:
            ratio = Estimate.from_row(row).over(local[row["library"]])
            intervals[index] = ratio.low, ratio.high
    return list(intervals.values())


def _missing_points(cells: pd.DataFrame, quantity: str) -> Iterator[tuple[str, str]]:
    """Yield each library that lacks points, with the reason and the storage."""
    has_local = cells["library"].isin(cells.loc[cells[quantity].isna(), "library"])
    has_link = cells["library"].isin(cells.loc[cells[quantity].notna(), "library"])
    is_alone = (cells["status"] == "ok") & ~(has_local & has_link)
    cells = cells.assign(reason=cells["status"].mask(is_alone, "nothing to compare with in this panel"))
    for (library, reason), group in cells[cells["reason"] != "ok"].groupby(["library", "reason"], sort=False):
        storages = group["storage"] + group["outdated"].map(outdated_mark)
        yield library, f"{reason} ({', '.join(storages)})"


def _draw_panel(axes: Axes, cells: pd.DataFrame, quantity: str, style: Style) -> None:
    for library, group in cells.dropna(subset=["slowdown"]).groupby("library", sort=False):
        points: Any = group.dropna(subset=[quantity]).sort_values(quantity)
        x = points[quantity]
        axes.plot(x, points["slowdown"], color=style.colour(library), linewidth=1.6)
        axes.vlines(x, points["slowdown_ci_low"], points["slowdown_ci_high"], INK, linewidth=0.8)
        axes.scatter(x, points["slowdown"], 40, zorder=3, **style.fill(library))
        # Every point of a line rests on the local cell too.
        is_local_outdated = group.loc[group[quantity].isna(), "outdated"].any()
        for point in points.loc[points["outdated"] | is_local_outdated, [quantity, "slowdown"]].to_numpy():
            panels.mark_outdated_point(axes, *point)
    missing = [f"× {style.name('library', name)}: {why}" for name, why in _missing_points(cells, quantity)]
    panels.write_in_panel(axes, 0.5, 0.98, "\n".join(missing), color=FAULT, fontsize=7, ha="center", va="top")
    axes.axhline(1, color="#999999", linewidth=0.8, linestyle=":")
    if quantity == "mbit_per_s" and cells[quantity].notna().any():
        axes.set_xscale("log")
        axes.minorticks_off()
    axes.set_xticks(sorted(cells[quantity].dropna().unique()))
    axes.xaxis.set_major_formatter(THOUSANDS)
    axes.yaxis.set_major_formatter("{x:g}×")
    axes.set_ylim(bottom=0)
    axes.grid()
