"""Draw Figure 3, which shows whether the paper's estimate from ten batches predicts a whole epoch."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from loaderbench.analysis.statistics.estimates import INTERVAL
from loaderbench.analysis.tables.summary import cell_estimates
from loaderbench.analysis.tables.versions import outdated_mark
from loaderbench.report import panels
from loaderbench.report.style import FAULT, INK, THOUSANDS, Style

FEWEST_FOR_A_FIT = 3
FIT: dict[str, Any] = {"color": INK, "linewidth": 0.8, "linestyle": "--"}
TRUE_SPEED: dict[str, Any] = {"color": "#999999", "linewidth": 0.8, "linestyle": ":"}


def draw_cutoff(rows: pd.DataFrame, style: Style) -> panels.Drawing:
    rows = rows.assign(epoch_s=(rows["timed_s"] / rows["epochs"]).where(rows["checked"] == "full"))
    parts = panels.split_into_panels(rows, {"library"})
    figure, layout = panels.lay_out(parts, style, "Do ten batches predict an epoch?", width=4.2)
    plotted = []
    for axes, part in layout:
        points = cell_estimates(part, "paper_samples_per_s")
        times = cell_estimates(part, "epoch_s")[["median", "low", "high", *INTERVAL]].add_prefix("epoch_s_")
        points = pd.concat([points, times], axis=1).assign(value="paper_samples_per_s")
        shown = points.dropna(subset=["median", "epoch_s_median"])
        for point in shown.itertuples():
            axes.hlines(point.median, point.epoch_s_ci_low, point.epoch_s_ci_high, color=INK, linewidth=0.7)
            axes.vlines(point.epoch_s_median, point.ci_low, point.ci_high, color=INK, linewidth=0.7)
            axes.scatter(point.epoch_s_median, point.median, 55, zorder=3, **style.fill(point.library))
            if point.outdated:
                panels.mark_outdated_point(axes, point.epoch_s_median, point.median)
        if len(shown) >= FEWEST_FOR_A_FIT:
            samples = (part["samples"] / part["epochs"])[part["checked"] == "full"].median()
            points["pearson_r"] = _draw_lines(axes, shown["epoch_s_median"], shown["median"], float(samples))
        missing = [
            f"× {style.name('library', point.library)}: "
            + ("no whole epoch of 3 batches" if point.status == "ok" else point.status)
            + outdated_mark(point.outdated)
            for point in points.drop(shown.index).itertuples()
        ]
        panels.write_in_panel(axes, 0.02, 0.02, "\n".join(missing), color=FAULT, fontsize=7, va="bottom")
        axes.set(xlabel="Time of a whole epoch (s)", ylabel="The paper's estimate (samples/s)")
        axes.margins(0.12)
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(THOUSANDS)
        axes.grid()
        plotted.append(points)
    legend = style.legend(panels.axis_values(rows, "library", style))
    legend += [Line2D([], [], label="linear fit", **FIT), Line2D([], [], label="true speed", **TRUE_SPEED)]
    note = "Points are medians, with their 95% intervals. Above the dotted line the estimate is too high."
    return panels.Drawing(figure, legend, pd.concat(plotted), note)


def _draw_lines(axes: Axes, seconds: pd.Series, estimates: pd.Series, samples: float) -> float:
    """Draw the linear fit and the true speed, and return Pearson's r."""
    x = np.linspace(seconds.min(), seconds.max())
    axes.plot(x, np.polyval(np.polyfit(seconds, estimates, 1), x), **FIT)
    axes.plot(x, samples / x, **TRUE_SPEED)
    r = float(seconds.corr(estimates))
    panels.write_in_panel(axes, 0.97, 0.03, f"Pearson r = {r:.2f}".replace("-", "−"), ha="right", va="bottom")
    return r
