"""Draw each library's speed against its CPU cost, with a line from its stock mode to its tuned one."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.text import Annotation

from loaderbench.analysis.summary import summary
from loaderbench.analysis.versions import outdated_mark
from loaderbench.report import panels
from loaderbench.report.style import FAULT, INK, THOUSANDS, VALUE_TITLES, Style

COST = "cpu_s_per_1k"
# Where a name may stand from its point, in points, with the nearest first.
OFFSETS = [(side * (6 + far), up * far) for far in range(0, 50, 7) for up in (1, -1) for side in (1, -1)]


def draw_costs(rows: pd.DataFrame, title: str, speed: str, column: str, style: Style) -> panels.Drawing:
    cells = summary(rows, speed).drop(columns=["best", "standing", "speed"])
    parts = panels.split_into_panels(cells, {"library", "tuning"})
    figure, layout = panels.lay_out(parts, style, title, width=7.5, height=4.6)
    for axes, part in ((panel.axes, panel.rows) for panel in layout):
        _draw_panel(axes, part, style)
        axes.set(xlabel="CPU time (s for 1,000 samples)", ylabel=VALUE_TITLES[column])
    figure.draw_without_rendering()  # the names need their panels' final sizes
    for panel in layout:
        _name_points(panel.axes, panel.rows.dropna(subset=["median", COST]), style)
    marks = {"stock": "white", "tuned": "#777777"}
    legend = [
        Line2D([], [], label=name, marker="o", linestyle="", color=INK, mfc=fill)
        for name, fill in marks.items()
    ]
    note = "Up and to the left is better. Points are medians, and upright lines the speeds' 95% intervals."
    return panels.Drawing(figure, legend, cells.assign(value=column), note)


def _draw_panel(axes: Axes, cells: pd.DataFrame, style: Style) -> None:
    measured = cells.dropna(subset=["median", COST])
    for library, own in measured.groupby("library", sort=False):
        colour = style.colour(library)
        axes.plot(own[COST], own["median"], color=colour, linewidth=1, alpha=0.6)
        axes.vlines(own[COST], own["ci_low"], own["ci_high"], colour, linewidth=0.8)
        fills = [colour if tuning == "tuned" else "white" for tuning in own["tuning"]]
        axes.scatter(own[COST], own["median"], 34, fills, edgecolors=colour, linewidths=1.4, zorder=3)
    faulty = cells[~cells["status"].isin(["ok", "unsupported"])]
    missing = [
        f"× {style.name('library', one.library)}, {one.tuning}: {one.status}" for one in faulty.itertuples()
    ]
    panels.write_in_panel(
        axes, 0.99, 0.99, "\n".join(missing), color=FAULT, fontsize=7.5, ha="right", va="top"
    )
    axes.margins(0.12)
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(THOUSANDS)
    axes.grid()


def _name_points(axes: Axes, cells: pd.DataFrame, style: Style) -> None:
    """Name each library's fastest point, in the first place that hides no point and no other name."""
    points, taken = axes.transData.transform(cells[[COST, "median"]].to_numpy(float)), list[Any]()
    for cell in cells.sort_values("median", ascending=False).drop_duplicates("library").to_dict("records"):
        text = style.name("library", cell["library"]) + outdated_mark(cell["outdated"])
        name = axes.annotate(
            text,
            (cell[COST], cell["median"]),
            OFFSETS[0],
            textcoords="offset points",
            va="center",
            fontsize=7.5,
        )
        for offset in OFFSETS:
            name.set(position=offset, horizontalalignment="left" if offset[0] > 0 else "right")
            box = name.get_window_extent().padded(1)
            if not box.count_overlaps(taken) and not box.padded(2).count_contains(points):
                break
        taken.append(box)
        if offset[1]:
            _lead_to(axes, name, offset)


def _lead_to(axes: Axes, name: Annotation, offset: tuple[int, int]) -> None:
    line = {"arrowstyle": "-", "color": "#888888", "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
    axes.annotate("", name.xy, offset, textcoords="offset points", arrowprops=line)
