"""Lay out a figure, with a panel for each combination of the settings that its plot does not show."""

import math
import textwrap
from collections.abc import Collection
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from loaderbench.analysis.tables.versions import effective_methods, is_superseded, main_method
from loaderbench.config.cells import AXES, USUAL_SETTINGS
from loaderbench.report.style import FAULT, Style

PANEL_HEIGHT, NARROWEST_FIGURE, WIDEST_FIGURE = 3.0, 7.5, 9  # in inches; a README shows about so many
FOOTNOTE_CHARACTERS_PER_INCH = 19


class Panel(NamedTuple):
    axes: Axes
    rows: pd.DataFrame


class Drawing(NamedTuple):
    figure: Figure
    legend: list[Any]
    plotted: pd.DataFrame
    note: str = ""  # for the footnote


def split_into_panels(rows: pd.DataFrame, shown: Collection[str]) -> list[pd.DataFrame]:
    hidden = [axis for axis in (*AXES, "machine") if axis not in shown]
    parts = []
    for _, group in rows.groupby(hidden, dropna=False, sort=False):
        # A best bar, a change, a slowdown and a fit each stay within a panel, and so within a method.
        versions = [effective_methods(group).to_numpy(), is_superseded(group).to_numpy()]
        parts += [part for _, part in group.groupby(versions, sort=False)]
    return parts


def lay_out(
    parts: list[pd.DataFrame], style: Style, title: str, *, width: float, height: float = PANEL_HEIGHT
) -> tuple[Figure, list[Panel]]:
    columns = max(1, min(len(parts), int(WIDEST_FIGURE // width)))
    lines = math.ceil(len(parts) / columns)
    size = (max(NARROWEST_FIGURE, width * columns), height * lines + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(title, fontweight="bold", fontsize=11)
    panels: list[Panel] = []
    everything = pd.concat(parts)
    has_several_methods = len(set(map(main_method, parts))) > 1
    for number, part in enumerate(parts, 1):
        axes = figure.add_subplot(lines, columns, number)
        axes.set_title(_panel_title(part, everything, style, has_several_methods), wrap=True)
        panels.append(Panel(axes, part))
    return figure, panels


def _panel_title(part: pd.DataFrame, everything: pd.DataFrame, style: Style, show_method: bool) -> str:
    words = []
    for axis in AXES:
        value = part[axis].iloc[0]
        is_usual = pd.isna(value) or (axis in USUAL_SETTINGS and value == USUAL_SETTINGS[axis])
        differs = everything[axis].nunique(dropna=False) > 1
        if axis != "library" and part[axis].nunique(dropna=False) == 1 and (differs or not is_usual):
            words.append(style.name(axis, value))
    if show_method:
        words.append(f"method {main_method(part)}")
    machine = f"\n{part['machine'].iloc[0]}" if everything["machine"].nunique() > 1 else ""
    return " · ".join(words) + machine


def axis_values(rows: pd.DataFrame, axis: str, style: Style) -> list[Any]:
    """Return an axis's values, with numbers rising and names in the config's order."""
    values = rows[axis].drop_duplicates()
    if axis == "library":
        return style.order_by_family(values.tolist())
    return list((values.sort_values() if pd.api.types.is_numeric_dtype(values) else values).tolist())


def write_in_panel(axes: Axes, x: float, y: float, text: str, **font: Any) -> None:
    axes.text(x, y, text, transform=axes.transAxes, **font)


def mark_missing_bar(axes: Axes, y: float, text: str, **font: Any) -> None:
    axes.text(0.01, y, f"× {text}", color=FAULT, va="center", transform=axes.get_yaxis_transform(), **font)


def mark_outdated_point(axes: Axes, x: float, y: float) -> None:
    axes.annotate("*", (x, y), (0, -6.3), textcoords="offset points", ha="center", fontsize=12, zorder=4)


def add_legend_and_footnote(figure: Figure, handles: list[Any], footnote: str) -> None:
    """Make the figure taller, and put the legend and the footnote below its panels."""
    width, height = figure.get_size_inches()
    lines = textwrap.wrap(footnote, int(FOOTNOTE_CHARACTERS_PER_INCH * (width - 0.2)))
    legend_width = sum(0.42 + 0.068 * len(handle.get_label()) for handle in handles)
    columns = math.ceil(len(handles) / math.ceil(legend_width / (width - 0.2))) if handles else 1
    footnote_height = 0.1 + 0.115 * len(lines)
    added = footnote_height + 0.1 + 0.2 * math.ceil(len(handles) / columns)
    total = height + added
    figure.set_figheight(total)
    figure.set_layout_engine("constrained", rect=(0, added / total, 1, height / total))
    figure.text(0.1 / width, 0.06 / total, "\n".join(lines), fontsize=6.8, color="#444444", va="bottom")
    figure.legend(
        handles=handles,
        ncols=columns,
        loc="lower center",
        bbox_to_anchor=(0.5, footnote_height / total),
        borderaxespad=0,
        columnspacing=1.2,
        handlelength=1.3,
    )
