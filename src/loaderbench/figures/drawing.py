"""Chooses each figure's plot, and saves it with its numbers."""

import textwrap
from dataclasses import replace

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from loaderbench.analysis import tables
from loaderbench.figures.bars import BarChart, draw_bars
from loaderbench.figures.footnote import footnote
from loaderbench.figures.style import RC, Style
from loaderbench.files import replacing
from loaderbench.plan import figures
from loaderbench.plan.plan import Plan

TUNED = ("batch_size", "workers")
PREFERRED_X = ("workers", "batch_size", "storage", "ranks", "consumer", "filtered", "start", "epochs")
CHARACTERS_AN_INCH = 19


def draw(plan: Plan, name: str) -> None:
    rows = tables.measurements(plan, plan.cells_shown(name))
    with mpl.rc_context(RC):
        chart = choose_chart(plan.figures[name], rows, tables.SPEED_COLUMNS[plan.config.speed])
        figure, plotted = draw_bars(rows, chart, Style(plan))
        _add_footnote(figure, footnote(rows, plan, chart.best_over))
        for suffix in ("png", "pdf"):
            with replacing(plan.results.figure(name, suffix)) as partial:
                figure.savefig(partial, format=suffix, bbox_inches="tight")
    tables.write_csv(plotted, plan.results.figure(name, "csv"))


def choose_chart(figure: figures.Figure, rows: pd.DataFrame, speed: str) -> BarChart:
    def against(axis: str, title: str) -> BarChart:
        return BarChart(
            title, axis, "library", speed, best_over=tuple(other for other in TUNED if other != axis)
        )

    def paired(axis: str, title: str) -> BarChart:
        return BarChart(title, "library", axis, speed, best_over=TUNED, compare=True)

    match figure.experiment:
        case "fig4" | "fig5":
            return against("batch_size", "Speed by batch size")
        case "fig6":
            return against("workers", "Speed by number of workers")
        case "fig7":
            return paired("ranks", "Speed with more than one rank")
        case "fig8":
            return replace(paired("consumer", "Speed with and without a model"), compare=False, log=True)
        case "fig9":
            return paired("filtered", "Speed when filtering by class")
        case "fig10":
            # The time of a pass that was cut short says nothing; its speed still does.
            if (rows["checked"] == "partial").any():
                return BarChart("Speed over the network", "storage", "library", speed, compare=True)
            return BarChart("Time to read over the network", "storage", "library", "total_s", compare=True)
    if figure.against:
        return against(figure.against, f"Speed by {figure.against.replace('_', ' ')}")
    varying = [axis for axis in PREFERRED_X if rows[axis].nunique() > 1]
    return BarChart(figure.experiment, (varying or ["dataset"])[0], "library", speed)


def _add_footnote(figure: Figure, text: str) -> None:
    """Below the finished layout; saving grows the page to hold it."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    lines = textwrap.wrap(text, int(CHARACTERS_AN_INCH * (figure.get_figwidth() - 0.3)))
    figure.text(0.015, -0.005, "\n".join(lines), fontsize=6.8, color="#444444", va="top")
