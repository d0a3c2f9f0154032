"""Draw each library's speed against its CPU cost, with a line from its stock mode to its tuned one."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from loaderbench.analysis.tables.summary import summary
from loaderbench.analysis.tables.versions import outdated_mark
from loaderbench.report import panels
from loaderbench.report.style import FAULT, INK, THOUSANDS, VALUE_TITLES, Style

COST = "cpu_s_per_1k"
NAMES_SHARE = 0.3  # of a panel's width, which is left to the libraries' names


def draw_costs(rows: pd.DataFrame, title: str, speed: str, column: str, style: Style) -> panels.Drawing:
    cells = summary(rows, speed).drop(columns=["best", "standing", "speed"])
    parts = panels.split_into_panels(cells, {"library", "tuning"})
    figure, layout = panels.lay_out(parts, style, title, width=7.5, height=4.6)
    for axes, part in layout:
        _draw_panel(axes, part, style)
        axes.set(xlabel="CPU time (s for 1,000 samples), log scale", ylabel=VALUE_TITLES[column])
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
        axes.plot(own[COST], own["median"], color=colour, linewidth=1, alpha=0.4)
        axes.vlines(own[COST], own["ci_low"], own["ci_high"], colour, linewidth=0.8)
        fills = [colour if tuning == "tuned" else "white" for tuning in own["tuning"]]
        axes.scatter(own[COST], own["median"], 34, fills, edgecolors=colour, linewidths=1.4, zorder=3)
    faulty = cells[~cells["status"].isin(["ok", "unsupported"])]
    text = "\n".join(
        f"× {style.name('library', one.library)}, {one.tuning}: {one.status}" for one in faulty.itertuples()
    )
    panels.write_in_panel(axes, 0.99, 0.99, text, color=FAULT, fontsize=7.5, ha="right", va="top")
    measured = measured[measured[COST] > 0]  # a log scale has no 0
    if len(measured):
        low, high = measured[COST].min() / 1.05, measured[COST].max() * 1.1
        axes.set_xscale("log")
        axes.set_xlim(low * (low / high) ** (NAMES_SHARE / (1 - NAMES_SHARE)), high)
        ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
        axes.set_xticks([tick for tick in ticks if low <= tick <= high])
        axes.minorticks_off()
        _name_points(axes, measured, style)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_formatter(THOUSANDS)
    axes.yaxis.set_major_formatter(THOUSANDS)
    axes.grid()


def _name_points(axes: Axes, cells: pd.DataFrame, style: Style) -> None:
    """List the libraries down the left side, each with a line to its fastest point. They often crowd."""
    fastest = cells.sort_values("median", ascending=False).drop_duplicates("library").to_dict("records")
    for place, cell in enumerate(fastest):
        line = {"arrowstyle": "-", "color": style.colour(cell["library"]), "linewidth": 0.6, "linestyle": ":"}
        axes.annotate(
            style.name("library", cell["library"]) + outdated_mark(cell["outdated"]),
            (cell[COST], cell["median"]),
            (NAMES_SHARE - 0.1, 0.96 - place * min(0.07, 0.92 / len(fastest))),
            textcoords="axes fraction",
            horizontalalignment="right",
            verticalalignment="center",
            fontsize=8,
            arrowprops=line | {"relpos": (1, 0.5), "shrinkB": 3},
        )
