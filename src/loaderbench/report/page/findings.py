"""Say what the results show, in plain sentences."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import pandas as pd

from loaderbench.analysis.estimates import Estimate
from loaderbench.analysis.summary import EQUAL_CONDITIONS, HARDWARE, cell_estimates, format_speed, standings
from loaderbench.analysis.versions import is_superseded, main_method
from loaderbench.config.cells import AXES, USUAL_SETTINGS
from loaderbench.report.style import TUNED, Style

MOST_LEADERS, MOST_LEVELS = 5, 2
# Each axis's other levels are set against its lowest or first.
EFFECTS = ("workers", "storage", "ranks", "filtered")


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str = ""


def findings(rows: pd.DataFrame, cells: pd.DataFrame, verdicts: pd.Series, style: Style) -> list[Finding]:
    """Return the findings, from the measurements in `rows` and their summary in `cells`."""
    measured = cells.dropna(subset="median")
    method = main_method(cells)
    found = [
        *_leaders(measured, style),
        *_effects(measured[(measured["method"] == method) & ~is_superseded(measured)], style),
        *_estimator_bias(rows[rows["method"] == method], style),
    ]
    if (judged := verdicts[verdicts.isin(["confirmed", "contradicted"])]).size:
        headline = f"Of the paper's {len(verdicts)} claims, {_counted(judged, 'is', 'are')}."
        found.append(Finding(headline, "These measurements cannot decide the others."))
    if (faulty := cells[~cells["status"].isin(["ok", "unsupported"])]).size:
        libraries = _listed(style.name("library", name) for name in faulty["library"].unique())
        headline = f"{len(faulty):,} of {len(cells):,} cells gave no speed."
        found.append(Finding(headline, f"Among those of {libraries}: {_counted(faulty['status'])}."))
    return found or [Finding("No cell was measured.")]


def _leaders(cells: pd.DataFrame, style: Style) -> Iterator[Finding]:
    """Name the fastest library on each data set and storage, at the settings with the most libraries."""
    settings = [axis for axis in EQUAL_CONDITIONS if axis not in TUNED]
    groups = [group for _, group in cells.groupby(settings, dropna=False, sort=False)]
    groups.sort(key=lambda group: (-group["library"].nunique(), -_count_usual_settings(group), -len(group)))
    chosen: dict[Any, pd.DataFrame] = {}
    for group in groups:
        chosen.setdefault(tuple(group[["dataset", "storage", "machine", "method"]].iloc[0]), group)
    show_machine, show_method = cells[["machine", "method"]].nunique() > 1
    for group in list(chosen.values())[:MOST_LEADERS]:
        best = group.sort_values("median", ascending=False).drop_duplicates("library").to_dict("records")
        yield _leader(best, style, show_machine=show_machine, show_method=show_method)


def _count_usual_settings(cells: pd.DataFrame) -> int:
    return sum(cells[axis].iloc[0] == value for axis, value in USUAL_SETTINGS.items())


def _leader(best: list[dict[str, Any]], style: Style, *, show_machine: bool, show_method: bool) -> Finding:
    """Say which library leads, given the best cell of each, fastest first."""
    first, last = best[0], best[-1]

    def name(cell: dict[str, Any]) -> str:
        return style.name("library", cell["library"]) + " (outdated)" * bool(cell["outdated"])

    where = f"on {style.name('dataset', first['dataset'])}"
    if first["storage"] != USUAL_SETTINGS["storage"]:
        where += f" from {style.name('storage', first['storage'])}"
    where += f", by method {first['method']}" * show_method
    unusual = [axis for axis, value in USUAL_SETTINGS.items() if axis != "storage" and first[axis] != value]
    settings = [style.name(axis, first[axis]) for axis in (*TUNED, "consumer", *unusual)]
    speed = f"{format_speed(first['median'])} samples/s ({', '.join(settings)})"
    speed += f" on {first['machine']}" * show_machine
    if len(best) == 1:
        return Finding(f"{name(first)} reached {speed} {where}.")

    estimates = list(map(Estimate.from_row, best))
    standing = standings(estimates)
    leaders = [cell for cell, word in zip(best, standing, strict=True) if word != "slower"]
    detail = f"{name(first)} reached {speed}"
    if runner_up := next((cell for cell in best if cell not in leaders), None):
        detail += f": {estimates[0].over(Estimate.from_row(runner_up))} the best of {name(runner_up)}"
        if last is not runner_up and last not in leaders:
            detail += f", and {first['median'] / last['median']:.2f} times that of the slowest, {name(last)}"
    names = _listed(map(name, leaders))
    if len(leaders) == 1:
        return Finding(f"{names} is the fastest of {len(best)} {where}.", f"{detail}.")
    if "undecided" not in standing:
        ahead = f", and the fastest of {len(best)}" * bool(runner_up)
        return Finding(f"{names} are equivalent{ahead} {where}.", f"{detail}.")
    ratios = (one.over(other) for one, other in combinations(map(Estimate.from_row, leaders), 2))
    needed = max(ratio.repetitions_to_decide() or 0 for ratio in ratios)
    headline = f"It is undecided which of {names} is the fastest of {len(best)} {where}."
    return Finding(headline, f"{detail}. About {needed} repetitions would decide it.")


def _effects(cells: pd.DataFrame, style: Style) -> Iterator[Finding]:
    """Say how each axis changes the speed, from pairs of cells that differ on it alone."""
    for axis in EFFECTS:
        levels = cells[axis].drop_duplicates().tolist()
        if axis == "workers":  # 0 means something else to each library
            levels = [choose(filter(None, levels), default=0) for choose in (min, max)]
        base, *others = (levels if axis == "storage" else sorted(levels)) or [None]
        same = [other for other in (*AXES, *HARDWARE) if other != axis]
        for level in [other for other in others if other != base][-MOST_LEVELS:]:
            pairs = cells[cells[axis] == base].merge(cells[cells[axis] == level], on=same)
            if len(ratios := (pairs["median_y"] / pairs["median_x"]).groupby(pairs["library"]).median()):
                change = f"Going from {style.name(axis, base)} to {style.name(axis, level)}"
                headline = f"{change} multiplies the speed by {_format_ratio(ratios.median())}."
                yield Finding(headline, _describe_range(ratios, style))


def _estimator_bias(rows: pd.DataFrame, style: Style) -> Iterator[Finding]:
    cells = cell_estimates(rows.assign(ratio=rows["paper_samples_per_s"] / rows["samples_per_s"]), "ratio")
    if len(ratios := cells.dropna(subset="median").groupby("library")["median"].median()):
        ratio = _format_ratio(ratios.median())
        headline = f"The paper's estimate from ten batches is {ratio} times the sustained speed."
        yield Finding(headline, _describe_range(ratios, style))


def _describe_range(ratios: pd.Series, style: Style) -> str:
    lowest, highest = (style.name("library", library) for library in (ratios.idxmin(), ratios.idxmax()))
    if len(ratios) == 1:
        return f"That is for {lowest}."
    return (
        f"That is the median of {len(ratios)} libraries, "
        f"from {_format_ratio(ratios.min())} for {lowest} to {_format_ratio(ratios.max())} for {highest}."
    )


def _format_ratio(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.2g}"


def _counted(names: Iterable[str], one: str = "", several: str = "") -> str:
    counts = Counter(names).most_common()
    return _listed(" ".join(filter(None, [f"{n:,}", one if n == 1 else several, name])) for name, n in counts)


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
