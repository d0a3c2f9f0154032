"""Draw sorted bars, for Figures 4 to 10, the appendix and users' experiments."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from loaderbench.analysis.tables.summary import cell_estimates, format_speed
from loaderbench.analysis.tables.versions import outdated_mark
from loaderbench.report import ceilings, panels
from loaderbench.report.style import INK, THOUSANDS, VALUE_TITLES, Style, pale

PALEST = 0.62
ROW_INCHES, PANEL_INCHES, GAP_ROWS = 0.165, 4.4, 0.55
LETTER_INCHES, NAMES_INCHES = 0.065, 1.4  # roughly, of a label's letter and of the names beside a panel
TIMES = ("total_s", "resume_s")
CHANGE = "change_percent"

BarRow = Mapping[Any, Any]


@dataclass(frozen=True)
class BarChart:
    title: str
    groups: str  # the axis that the bars are grouped by
    bars: str  # the axis within a group; one of the two is the library
    value: str
    best_over: tuple[str, ...] = ()
    compare: bool = False  # label each bar with its change from the library's first
    log: bool = False
    is_cached: Callable[[BarRow], bool] = lambda bar: False

    @property
    def setting(self) -> str:
        return self.bars if self.groups == "library" else self.groups


class Slot(NamedTuple):
    """Holds a line of the chart: a bar, a name on the axis, or both."""

    y: float
    bar: int | None  # its index among the panel's
    label: str = ""
    is_heading: bool = False


def bar_values(sources: list[pd.DataFrame], chart: BarChart, style: Style) -> list[pd.DataFrame]:
    """Return each panel's bars: of the cells that a bar stands for, the one with the best median."""
    parts = []
    for part in sources:
        by_bar = [chart.groups, chart.bars]
        part = part.assign(not_ok=part.groupby(by_bar, dropna=False)["not_ok"].transform("sum"))
        best = _best_first(part, chart).drop_duplicates(by_bar).sort_index()
        if chart.compare:
            is_first = best[chart.setting] == panels.axis_values(best, chart.setting, style)[0]
            baseline = best["library"].map(best[is_first].set_index("library")["median"])
            best = best.assign(**{CHANGE: (100 * (best["median"] / baseline - 1)).mask(is_first)})
        parts.append(best)
    return parts


def draw_bars(rows: pd.DataFrame, chart: BarChart, style: Style) -> panels.Drawing:
    cells = cell_estimates(rows, chart.value)
    sources = panels.split_into_panels(cells, {chart.groups, chart.bars, *chart.best_over})
    parts = bar_values(sources, chart, style)
    plotted = pd.concat(parts)
    slots_by_panel = [list(_slots(part, chart, style)) for part in parts]
    depth = max(slot.y for slots in slots_by_panel for slot in slots) + 1
    # Titles come from all cells, since the best settings differ from bar to bar.
    height = 0.9 + ROW_INCHES * depth
    figure, layout = panels.lay_out(sources, style, chart.title, width=PANEL_INCHES, height=height)
    series = panels.axis_values(plotted, chart.bars, style)
    paleness = {value: PALEST * place / max(1, len(series) - 1) for place, value in enumerate(series)}
    is_speed = chart.value not in TIMES
    shares_scale = plotted["dataset"].nunique() == 1
    by_scale = [plotted] if shares_scale else parts
    bounds = pd.concat(ceilings.visible(bars, is_log=chart.log) for bars in by_scale)
    bounds = bounds.where(bounds.notna() & is_speed)  # a time has no ceiling
    for panel, part, slots in zip(layout, parts, slots_by_panel, strict=True):
        _scale(panel.axes, plotted if shares_scale else part, bounds, chart)
        for slot in slots:
            if slot.bar is not None:
                bar = part.loc[slot.bar].to_dict()
                fill = style.fill(bar["library"], 0 if chart.bars == "library" else paleness[bar[chart.bars]])
                _draw_bar(panel.axes, slot.y, bar, fill, bounds.loc[slot.bar], _remark(bar, chart, style))
        _name_slots(panel.axes, slots, depth)

    greys = {style.name(chart.bars, value): pale("#555555", paleness[value]) for value in series}
    handles: list[Any] = [Patch(label=label, facecolor=grey, edgecolor=INK) for label, grey in greys.items()]
    handles = handles if chart.bars != "library" and len(series) > 1 else []
    notes = [
        f"Best of {axis.replace('_', ' ')} {', '.join(map(str, sorted(set(rows[axis]))))}."
        for axis in chart.best_over
        if any(source[axis].nunique() > 1 for source in sources)
    ]
    if chart.bars == "epoch":
        notes.append("Epoch 1 includes any compilation.")
    notes.append("Bars are medians, and lines their 95% intervals.")
    if (plotted["not_ok"].gt(0) & plotted["median"].notna()).any():
        notes.append("† leaves out runs that were not ok; see measurements.csv.")
    if is_speed:
        handles += ceilings.legend(bounds)
        notes += ceilings.note(plotted, bounds)
    return panels.Drawing(figure, handles, plotted.assign(value=chart.value), " ".join(notes))


def _best_first(bars: pd.DataFrame, chart: BarChart) -> pd.DataFrame:
    return bars.sort_values("median", ascending=chart.value in TIMES, kind="stable")


def _slots(part: pd.DataFrame, chart: BarChart, style: Style) -> Iterator[Slot]:
    """Lay out a panel from the top, with the libraries sorted within each setting, or by their best."""
    y = 0.0
    ranked = _best_first(part, chart)
    if chart.bars == "library":
        for level in panels.axis_values(part, chart.groups, style):
            yield Slot(y, None, style.name(chart.groups, level), is_heading=True)
            for index, library in ranked.loc[ranked[chart.groups].isin([level]), "library"].items():
                y += 1
                yield Slot(y, index, style.name("library", library))
            y += 1 + GAP_ROWS
        return
    series = panels.axis_values(part, chart.bars, style)
    if chart.bars == "epoch":  # a later one may only show a cache
        ranked = ranked.sort_values("epoch", kind="stable")
    for library in ranked["library"].unique():
        bars = part[part["library"] == library]
        yield Slot(y + (len(bars) - 1) / 2, None, style.name("library", library))
        for index in sorted(bars.index, key=lambda index: series.index(part.loc[index, chart.bars])):
            yield Slot(y, index)
            y += 1
        y += GAP_ROWS if len(series) > 1 else 0


def _remark(bar: BarRow, chart: BarChart, style: Style) -> str:
    """Return what a reader could not guess of a bar from its setting's name."""
    if chart.is_cached(bar):
        return ", cached"
    return ", all cores" if style.uses_all_cores(bar["library"], bar["workers"]) else ""


def _draw_bar(
    axes: Axes, y: float, bar: BarRow, fill: dict[str, Any], bounds: pd.Series, remark: str
) -> None:
    mark = outdated_mark(bar["outdated"])
    if pd.isna(bar["median"]):
        cause = "too few batches" if bar["status"] == "ok" else bar["status"]
        panels.mark_missing_bar(axes, y, cause + mark, fontsize=7.5)
        return
    axes.barh(y, bar["median"], 0.88, **fill)
    ceilings.mark(axes, y - 0.5, y + 0.5, bounds)
    axes.hlines(y, bar["ci_low"], bar["ci_high"], color=INK, linewidth=1)
    label = format_speed(bar["median"]) + (" †" if bar["not_ok"] else "") + mark + remark
    if pd.notna(bar.get(CHANGE)):
        label += f"  ({round(bar[CHANGE]):+,}%)".replace("-", "−")
    start = _clear_of(bounds, bar["ci_high"], len(label) * LETTER_INCHES, axes), y
    axes.annotate(label, start, (3, 0), textcoords="offset points", va="center", fontsize=7.5)


def _clear_of(bounds: pd.Series, start: float, inches: float, axes: Axes) -> float:
    """Move a label beyond any ceiling that would strike it out."""
    columns = axes.get_gridspec().ncols  # type: ignore[union-attr]
    width = inches / (axes.figure.bbox.width / axes.figure.dpi / columns - NAMES_INCHES)
    to_share = (axes.transScale + axes.transLimits).transform
    for ceiling in sorted(bounds.dropna()):
        if 0 <= to_share((ceiling, 0))[0] - to_share((start, 0))[0] < width:
            start = ceiling
    return start


def _name_slots(axes: Axes, slots: list[Slot], depth: float) -> None:
    named = [slot for slot in slots if slot.label and not slot.is_heading]
    axes.set_yticks([slot.y for slot in named], [slot.label for slot in named], fontsize=8.5)
    place = axes.get_yaxis_transform()
    for slot in slots:
        if slot.is_heading:
            axes.text(0.005, slot.y, slot.label, weight="bold", fontsize=8.5, va="center", transform=place)
    axes.set_ylim(depth - 0.3, -0.7)
    axes.tick_params(axis="y", length=0)


def _scale(axes: Axes, bars: pd.DataFrame, bounds: pd.DataFrame, chart: BarChart) -> None:
    axes.grid(axis="x")
    axes.set_xlabel(VALUE_TITLES[chart.value] + (", log scale" if chart.log else ""))
    if bars["ci_high"].isna().all():
        axes.set_xticks([])
        return
    ceiling = bounds.loc[bars.index].fillna(0).to_numpy().max()
    if chart.log:
        axes.set_xscale("log")
        axes.set_xlim(bars["ci_low"].min() / 3, max(bars["ci_high"].max() * 3, ceiling * 1.3))
        axes.xaxis.set_major_locator(LogLocator(numticks=8))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(0, max(bars["ci_high"].max() * 1.28, ceiling * 1.15))
        axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.xaxis.set_major_formatter(THOUSANDS)
