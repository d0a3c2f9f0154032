"""Draw Figure 2, which shows where the time goes at the start of a run."""

import math
from itertools import pairwise
from typing import Any

import pandas as pd
from matplotlib.patches import Patch

from loaderbench.analysis.tables.summary import status_of
from loaderbench.analysis.tables.versions import VERSIONS, outdated_mark
from loaderbench.config.cells import AXES
from loaderbench.report import panels
from loaderbench.report.style import INK, Style, pale

SETUP, FIRST, LATER = "set-up", "wait for the first batch", "one batch's step and the wait for the next"
SETUP_COLOUR, FIRST_PALENESS = "#222222", 0.7


def draw_timeline(rows: pd.DataFrame, style: Style) -> panels.Drawing:
    parts = panels.split_into_panels(rows, {"library"})
    figure, layout = panels.lay_out(parts, style, "The first 11 batches of a run", width=7.5)
    plotted = []
    for axes, part in layout:
        libraries = panels.axis_values(part, "library", style)
        runs_of = {library: part[part["library"] == library] for library in libraries}
        timelines = {library: _median_timeline(runs) for library, runs in runs_of.items()}
        order = sorted(libraries, key=lambda one: timelines[one][-1]["end_s"] if timelines[one] else math.inf)
        for library, runs in runs_of.items():
            y, segments = order.index(library), timelines[library]
            cell = runs[[*AXES, "machine", *VERSIONS]].iloc[0].to_dict()
            cell["status"] = status_of(runs["status"].tolist())
            mark = outdated_mark(cell["outdated"])
            if cell["status"] != "ok":
                panels.mark_missing_bar(axes, y, cell["status"] + mark)
                plotted.append(cell)
                continue
            for segment in segments:
                fill = style.fill(library, FIRST_PALENESS if segment["segment"] == FIRST else 0)
                fill |= {"facecolor": SETUP_COLOUR} if segment["segment"] == SETUP else {}
                axes.barh(y, segment["end_s"] - segment["start_s"], 0.6, segment["start_s"], **fill)
            end = segments[-1]["end_s"]
            remark = ", all cores" if style.uses_all_cores(library, cell["workers"]) else ""
            label = f"{end:.2f} s{mark}{remark}"
            axes.annotate(label, (end, y), (3, 0), textcoords="offset points", va="center", fontsize=7)
            plotted += [cell | segment for segment in segments]
        axes.set_yticks(range(len(libraries)), [style.name("library", library) for library in order])
        axes.set_ylim(len(libraries) - 0.5, -0.5)
        axes.margins(x=0.14)
        axes.set_xlabel("Time since set-up began (s)")
        axes.grid(axis="x")
    colours = {SETUP: SETUP_COLOUR, FIRST: pale("#777777", FIRST_PALENESS), LATER: "#777777"}
    legend = [Patch(label=label, facecolor=colour, edgecolor=INK) for label, colour in colours.items()]
    note = "Rank 0 of the median repetition; any compilation falls in the first wait."
    return panels.Drawing(figure, legend, pd.DataFrame(plotted), note)


def _median_timeline(runs: pd.DataFrame) -> list[dict[str, Any]]:
    if status_of(runs["status"].tolist()) != "ok":
        return []
    timelines = list(map(_segments, runs.loc[runs["status"] == "ok", "opening_s"].dropna()))
    return sorted(timelines, key=lambda steps: steps[-1]["end_s"])[(len(timelines) - 1) // 2]


def _segments(opening_s: str) -> list[dict[str, Any]]:
    edges = [0, *map(float, opening_s.split())]
    names = [SETUP, FIRST, *[LATER] * len(edges)]
    return [
        {"segment": name, "start_s": start, "end_s": end}
        for name, (start, end) in zip(names, pairwise(edges), strict=False)
    ]
