"""A figure's frame: a panel for each combination of the settings that the plot itself does not show."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from loaderbench.figures.style import Style
from loaderbench.plan.cells import AXES

PANEL_HEIGHT, NARROWEST_FIGURE, WIDEST_FIGURE = 3.0, 7.5, 15
UNREMARKABLE = {"storage": "local", "ranks": 1, "filtered": False, "start": "warm", "epochs": 1}


@dataclass(frozen=True)
class Panel:
    axes: Axes
    rows: pd.DataFrame


def split_into_panels(rows: pd.DataFrame, shown: Collection[str]) -> list[pd.DataFrame]:
    hidden = [axis for axis in AXES if axis not in shown]
    return [part for _, part in rows.groupby(hidden, dropna=False, sort=False)]


def lay_out(
    parts: list[pd.DataFrame], style: Style, title: str, *, width: float, share_y: bool = False
) -> tuple[Figure, list[Panel]]:
    columns = max(1, min(len(parts), int(WIDEST_FIGURE // width)))
    lines = math.ceil(len(parts) / columns)
    size = (max(NARROWEST_FIGURE, width * columns), PANEL_HEIGHT * lines + 0.9)
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(title, fontweight="bold", fontsize=11)
    panels: list[Panel] = []
    for number, part in enumerate(parts, 1):
        axes = figure.add_subplot(
            lines, columns, number, sharey=panels[0].axes if share_y and panels else None
        )
        axes.set_title(_settings_of(part, parts, style), wrap=True)
        panels.append(Panel(axes, part))
    return figure, panels


def _settings_of(part: pd.DataFrame, parts: list[pd.DataFrame], style: Style) -> str:
    everything = pd.concat(parts)
    words = []
    for axis in AXES:
        value = part[axis].iloc[0]
        is_usual = pd.isna(value) or (axis in UNREMARKABLE and value == UNREMARKABLE[axis])
        differs = everything[axis].nunique(dropna=False) > 1
        if axis != "library" and part[axis].nunique(dropna=False) == 1 and (differs or not is_usual):
            words.append(style.name(axis, value))
    return " · ".join(words)


def levels_of(rows: pd.DataFrame, axis: str, style: Style) -> list[Any]:
    """Numbers rise; names keep the config's order."""
    values = rows[axis].drop_duplicates()
    if axis == "library":
        return style.beside_bases(values.tolist())
    return list((values.sort_values() if pd.api.types.is_numeric_dtype(values) else values).tolist())


def add_legend(figure: Figure, handles: list[Any]) -> None:
    figure.legend(
        handles=handles,
        loc="outside lower center",
        ncols=min(len(handles), 7),
        columnspacing=1.2,
        handlelength=1.3,
    )
