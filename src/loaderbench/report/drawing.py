"""Choose each figure's plot, and save it with its numbers."""

from collections.abc import Callable
from dataclasses import replace

import matplotlib as mpl
import pandas as pd

from loaderbench.analysis.tables import raw_tables
from loaderbench.analysis.tables.csv_files import write_csv
from loaderbench.analysis.tables.folder import rows_shown
from loaderbench.analysis.tables.rivals import has_rival_decoder, is_raced
from loaderbench.analysis.tables.summary import SPEED_COLUMNS, for_csv
from loaderbench.analysis.tables.versions import VERSIONS
from loaderbench.config import figures
from loaderbench.files import atomic_path
from loaderbench.plan.plan import Plan
from loaderbench.report.bars import CHANGE, BarChart, BarRow, draw_bars
from loaderbench.report.costs import draw_costs
from loaderbench.report.cutoff import draw_cutoff
from loaderbench.report.footnote import conditions, footnote
from loaderbench.report.grid import draw_grid
from loaderbench.report.guarantees import draw_guarantees
from loaderbench.report.panels import Drawing, add_legend_and_footnote
from loaderbench.report.slowdown import draw_slowdown, swept_quantity
from loaderbench.report.style import RC, TUNED, Style
from loaderbench.report.timeline import draw_timeline

# Of the axes that vary, a chart shows the first of these.
PREFERRED_X = (
    *("workers", "batch_size", "storage", "ranks", "consumer"),
    *("filtered", "start", "epochs", "decoder", "tuning"),
)
PAIRED = ("ranks", "filtered", "tuning")  # their two values stand together for each library
CACHED_SHARE = 0.1  # an epoch that fetches less of the first one's bytes came from a cache


def draw(plan: Plan, name: str, rows: pd.DataFrame, epochs: pd.DataFrame, guarantees: pd.DataFrame) -> None:
    """Draw the rows' speeds. Only if none is of a raced loader, draw the guarantees."""
    raced = rows[is_raced(rows)]
    if raced.empty:
        with mpl.rc_context(RC):
            drawing = draw_guarantees(rows_shown(guarantees, plan.figures[name]), name, Style(plan))
            _save(drawing, ". ".join(conditions(rows, plan)) + ".", plan, name)
        write_csv(drawing.plotted, plan.results.figure(name, "csv"))
    else:
        _draw_speeds(plan, name, raced, epochs)


def _save(drawing: Drawing, notes: str, plan: Plan, name: str) -> None:
    add_legend_and_footnote(drawing.figure, drawing.legend, f"{drawing.note} {notes}".strip())
    for suffix in ("png", "pdf"):
        with atomic_path(plan.results.figure(name, suffix)) as partial:
            drawing.figure.savefig(partial, format=suffix)


def _draw_speeds(plan: Plan, name: str, rows: pd.DataFrame, epochs: pd.DataFrame) -> None:
    with mpl.rc_context(RC):
        drawing = _plot(plan, plan.figures[name], rows, epochs)
        _save(drawing, footnote(rows, plan), plan, name)
    versions = drawing.plotted[VERSIONS] if rows["outdated"].any() else {}
    table = for_csv(drawing.plotted.drop(columns=VERSIONS)).assign(**versions)
    if name == plan.figures[name].experiment and CHANGE in table:  # scripts count on the others' places
        table[CHANGE] = table.pop(CHANGE)
    write_csv(table, plan.results.figure(name, "csv"))


def _plot(plan: Plan, figure: figures.Figure, rows: pd.DataFrame, epochs: pd.DataFrame) -> Drawing:
    style = Style(plan)
    if figure.name == f"{figure.experiment}{figures.COSTS}":
        title, speed = f"{figure.experiment}: speed against CPU cost", plan.config.speed
        return draw_costs(rows, title, speed, SPEED_COLUMNS[speed], style)
    if has_rival_decoder(rows).all():
        return draw_grid(rows, figure.experiment, plan.config.speed, style)
    if rows["resume"].all():
        axis = next((axis for axis in PREFERRED_X if rows[axis].nunique() > 1), "dataset")
        chart = BarChart(f"{figure.experiment}: time to resume an epoch", "library", axis, "resume_s")
        return draw_bars(rows, chart, style)
    if figure.experiment == "fig2":
        return draw_timeline(rows, style)
    if figure.experiment == "fig3":
        return draw_cutoff(rows, style)
    is_users_experiment = figure.name == figure.experiment
    if is_users_experiment and (quantity := swept_quantity(rows, plan.config)):
        return draw_slowdown(rows, quantity, plan.config, style)
    is_cold = (rows["start"] == "cold") & (rows["epochs"] > 1)
    if is_users_experiment and is_cold.all() and rows["storage"].nunique() > 1:
        chart = BarChart(f"{figure.name}: each epoch from a cold start", "library", "epoch", "samples_per_s")
        chart = replace(chart, is_cached=_cache_test(rows, epochs))
        return draw_bars(raw_tables.expand_epochs(rows, epochs), chart, style)
    return draw_bars(rows, choose_chart(figure, rows, SPEED_COLUMNS[plan.config.speed]), style)


def choose_chart(figure: figures.Figure, rows: pd.DataFrame, speed: str) -> BarChart:
    def against(axis: str, title: str) -> BarChart:
        others = tuple(other for other in TUNED if other != axis)
        return BarChart(title, axis, "library", speed, best_over=others)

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
    axis = (varying or ["dataset"])[0]
    noun = "filter" if axis == "filtered" else axis.replace("_", " ")
    subject = f" and {noun}" if varying else ""
    title = f"{figures.OTHER_TITLES.get(figure.experiment, figure.experiment)}: speed by library{subject}"
    if axis in PAIRED and rows[axis].nunique() == 2:
        return BarChart(title, "library", axis, speed, compare=True)
    return BarChart(title, axis, "library", speed)


def _cache_test(rows: pd.DataFrame, epochs: pd.DataFrame) -> Callable[[BarRow], bool]:
    """Return a test of whether a later epoch came from a cache: the library's own, or else the page cache."""
    fetched = epochs.reindex(columns=["record", "epoch", "bytes_fetched"])
    fetched = fetched.merge(rows[["record", "library", "storage"]])
    by_bar = fetched.astype({"bytes_fetched": float}).groupby(["library", "storage", "epoch"])
    medians = by_bar["bytes_fetched"].median()

    def is_cached(bar: BarRow) -> bool:
        first, own = (medians.get((bar["library"], bar["storage"], epoch)) for epoch in (1, bar["epoch"]))
        return bool(bar["epoch"] > 1 and (pd.isna(first) or own < CACHED_SHARE * first))

    return is_cached
