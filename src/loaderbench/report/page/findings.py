"""Say what the results show, in plain sentences."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd

from loaderbench.analysis.statistics.estimates import Estimate
from loaderbench.analysis.tables.summary import (
    EQUAL_CONDITIONS,
    HARDWARE,
    cell_estimates,
    format_speed,
    standings,
)
from loaderbench.analysis.tables.versions import is_superseded, main_method
from loaderbench.config.cells import AXES, USUAL_SETTINGS
from loaderbench.report.page.chart import Chart, bar_of, sorted_chart
from loaderbench.report.style import TUNED, Style

Cell = dict[str, Any]

MOST_LEADERS, MOST_VALUES, MOST_BARS = 4, 2, 12
# Each axis's other values are set against its lowest or first.
EFFECTS = ("workers", "storage", "ranks", "filtered", "tuning")


class Takeaway(NamedTuple):
    headline: str
    detail: str = ""


def findings(rows: pd.DataFrame, cells: pd.DataFrame, style: Style) -> list[Takeaway]:
    """Return the findings, from the measurements in `rows` and their summary in `cells`. The first leads."""
    measured, method = cells.dropna(subset="median"), main_method(cells)
    varying = [column for column in ("machine", "method") if measured[column].nunique() > 1]
    contests = _contests(measured)
    speeds = [_leader(best, style, varying) for best in contests]
    if contests and _has_gap(contests[0]):
        speeds.insert(1, _cause(contests[0], style))
    resumes = [_resume(soonest, style, varying) for soonest in _resume_contests(rows)]
    found = [
        *(resumes + speeds if _is_about_resuming(rows) else speeds + resumes),
        *_effects(measured[(measured["method"] == method) & ~is_superseded(measured)], style),
        *_estimator_bias(rows[rows["method"] == method], style),
    ]
    faulty = cells[~cells["status"].isin(["ok", "unsupported"])]
    if len(faulty):
        libraries = listed(style.name("library", name) for name in faulty["library"].unique())
        headline = f"{len(faulty):,} of {len(cells):,} cells gave no speed."
        found.append(Takeaway(headline, f"Among those of {libraries}: {_counted(faulty['status'])}."))
    return found or [Takeaway("No cell was measured.")]


def leading_chart(cells: pd.DataFrame, style: Style) -> Chart | None:
    """Return the first finding's libraries, or for a single library its best cells."""
    measured = cells.dropna(subset="median")
    if measured.empty:
        return None
    best = _contests(measured)[0]
    first = best[0]
    if len(best) > 1:
        bars = [bar_of(_name(cell, style), style.colour(cell["library"]), cell) for cell in best]
        settings = [axis for axis in TUNED if len({cell[axis] for cell in best}) == 1]
        words = [style.name(axis, first[axis]) for axis in (*settings, "consumer", *_unusual(first))]
        if best_of := [axis.replace("_", " ") for axis in TUNED if axis not in settings]:
            words.append(f"each with its best {' and '.join(best_of)}")
        return sorted_chart(f"Samples/s {_where(first, style)}, with 95% intervals: {', '.join(words)}", bars)
    same = measured[(measured[["dataset", "method"]] == [first["dataset"], first["method"]]).all(axis=1)]
    varying = [axis for axis in AXES if same[axis].nunique(dropna=False) > 1] or ["library"]
    bars = []
    for cell in same.nlargest(MOST_BARS, "median").to_dict("records"):
        label = ", ".join(style.name(axis, cell[axis]) for axis in varying)
        bars.append(bar_of(label, style.colour(cell["library"]), cell))
    return sorted_chart(f"Samples/s on {style.name('dataset', first['dataset'])}, with 95% intervals", bars)


def resume_chart(rows: pd.DataFrame, style: Style) -> Chart | None:
    """Return the times to resume, if they are the first finding."""
    contests = _resume_contests(rows) if _is_about_resuming(rows) else []
    if not contests:
        return None
    soonest = contests[0]
    bars = [bar_of(_versioned_name(cell, style), style.colour(cell["library"]), cell) for cell in soonest]
    return Chart(f"Seconds to resume {_where(soonest[0], style)}, with 95% intervals", bars, unit="seconds")


def _is_about_resuming(rows: pd.DataFrame) -> bool:
    return bool(rows["resume"].all())


def _resume_contests(rows: pd.DataFrame) -> list[list[Cell]]:
    cells = cell_estimates(rows[rows["resume"].astype(bool)], "resume_s")
    return _contests(cells.dropna(subset="median"), least_first=True)


def _resume(soonest: list[Cell], style: Style, varying: list[str]) -> Takeaway:
    """Say which libraries resume exactly and how soon, given the best cell of each, soonest first."""
    ends = soonest[0], soonest[-1]
    first, last = (_versioned_name(cell, style) for cell in ends)
    where = _where(ends[0], style, show_method="method" in varying)
    where += f", on {ends[0]['machine']}" if "machine" in varying else ""
    least, most = (f"{cell['median']:,.2f}" for cell in ends)
    meaning = "That is the time to set up, restore the state and deliver a batch"
    if len(soonest) == 1:
        return Takeaway(f"{first} resumes exactly {where}, in {least} s.", f"{meaning}.")
    headline = f"{len(soonest)} libraries resume exactly {where}, in {least} to {most} s."
    return Takeaway(headline, f"{meaning}, from that of {first} to that of {last}.")


def _contests(cells: pd.DataFrame, *, least_first: bool = False) -> list[list[Cell]]:
    """Return each library's best cell on each data set and storage, where the most libraries ran."""
    settings = [axis for axis in EQUAL_CONDITIONS if axis not in TUNED]
    groups = [group for _, group in cells.groupby(settings, dropna=False, sort=False)]
    groups.sort(key=_interest, reverse=True)
    chosen: dict[Any, pd.DataFrame] = {}
    for group in groups:
        chosen.setdefault(tuple(group[["dataset", "storage", "tuning", "machine", "method"]].iloc[0]), group)
    return [
        group.sort_values("median", ascending=least_first).drop_duplicates("library").to_dict("records")
        for group in list(chosen.values())[:MOST_LEADERS]
    ]


def _interest(cells: pd.DataFrame) -> tuple[int, int, bool, int]:
    """Rank a group of cells by how well it would lead the report."""
    is_real = cells["provenance"].iloc[0] == "real"
    usual_settings = sum(cells[axis].iloc[0] == value for axis, value in USUAL_SETTINGS.items())
    return cells["library"].nunique(), usual_settings, is_real, len(cells)


def _versioned_name(cell: Cell, style: Style) -> str:
    return style.name("library", cell["library"]) + (" (outdated)" if cell["outdated"] else "")


def _name(cell: Cell, style: Style) -> str:
    return _versioned_name(cell, style) + (" (cached)" if cell["bytes_fetched"] == 0 else "")


def _unusual(cell: Cell) -> list[str]:
    """List the axes on which a cell is unusual, apart from those that `_where` names."""
    axes = [axis for axis in USUAL_SETTINGS if axis not in ("storage", "tuning")]
    return [axis for axis in axes if cell[axis] != USUAL_SETTINGS[axis]]


def _where(cell: Cell, style: Style, *, show_method: bool = False) -> str:
    words = f"on {style.name('dataset', cell['dataset'])}"
    if cell["storage"] != USUAL_SETTINGS["storage"]:
        preposition = "over an" if style.is_emulated(cell["storage"]) else "from"
        words += f" {preposition} {style.name('storage', cell['storage'])}"
    if cell["tuning"] == "tuned" or style.has_tuned_cells:
        words += f", {cell['tuning']}"
    return f"{words}, by method {cell['method']}" if show_method else words


def _has_gap(best: list[Cell]) -> bool:
    first, last = best[0], best[-1]
    is_faster = Estimate.from_row(first).over(Estimate.from_row(last)).verdict == "faster"
    return is_faster and first["cpu_s_per_1k"] > 0 and last["cpu_s_per_1k"] > 0


def _cause(best: list[Cell], style: Style) -> Takeaway:
    """Split the gap from the fastest to the slowest into its factors: CPU time a sample, and busy cores."""
    ends = first, last = best[0], best[-1]
    costs = [cell["cpu_s_per_1k"] for cell in ends]
    cores = [cell["median"] * cell["cpu_s_per_1k"] / 1000 for cell in ends]
    cause = "spends less CPU time on a sample" if costs[1] / costs[0] >= cores[0] / cores[1] else "waits less"
    return Takeaway(
        f"{_name(first, style)} leads {_name(last, style)} mainly because it {cause}.",
        f"A sample takes it {costs[0]:.2g} ms of CPU against {costs[1]:.2g}, "
        f"and it keeps {cores[0]:.1f} cores busy against {cores[1]:.1f}.",
    )


def _leader(best: list[Cell], style: Style, varying: list[str]) -> Takeaway:
    """Say which library leads, given the best cell of each, fastest first."""
    first, last = best[0], best[-1]
    name = partial(_name, style=style)
    where = _where(first, style, show_method="method" in varying)
    settings = [style.name(axis, first[axis]) for axis in (*TUNED, "consumer", *_unusual(first))]
    if style.uses_all_cores(first["library"], first["workers"]):
        settings[TUNED.index("workers")] = "all cores"
    speed = f"{format_speed(first['median'])} samples/s ({', '.join(settings)})"
    speed += f" on {first['machine']}" if "machine" in varying else ""
    if len(best) == 1:
        return Takeaway(f"{name(first)} reached {speed} {where}.")

    estimates = list(map(Estimate.from_row, best))
    standing = standings(estimates)
    leaders = [cell for cell, word in zip(best, standing, strict=True) if word != "slower"]
    detail = f"{name(first)} reached {speed}"
    if runner_up := next((cell for cell in best if cell not in leaders), None):
        detail += f": {estimates[0].over(Estimate.from_row(runner_up))} the best of {name(runner_up)}"
        if last is not runner_up and last not in leaders:
            detail += f", and {first['median'] / last['median']:.2f} times that of the slowest, {name(last)}"
    names = listed(map(name, leaders))
    if len(leaders) == 1:
        return Takeaway(f"{names} is the fastest of {len(best)} {where}.", f"{detail}.")
    if "undecided" not in standing:
        ahead = f", and the fastest of {len(best)}" if runner_up else ""
        return Takeaway(f"{names} are equivalent{ahead} {where}.", f"{detail}.")
    ratios = (one.over(other) for one, other in combinations(map(Estimate.from_row, leaders), 2))
    needed = max(ratio.repetitions_to_decide() or 0 for ratio in ratios)
    headline = f"It is undecided which of {names} is the fastest of {len(best)} {where}."
    return Takeaway(headline, f"{detail}. About {needed} repetitions would decide it.")


def _effects(cells: pd.DataFrame, style: Style) -> Iterator[Takeaway]:
    """Say how each axis changes the speed, from pairs of cells that differ on it alone."""
    for axis in EFFECTS:
        values = cells[axis].drop_duplicates().tolist()
        if axis == "workers":  # 0 means something else to each library
            values = [choose(filter(None, values), default=0) for choose in (min, max)]
        if axis != "storage":
            values.sort()
        others = [value for value in values if value != values[0]]
        same = [other for other in (*AXES, *HARDWARE) if other != axis]
        for value in others[-MOST_VALUES:]:
            pairs = cells[cells[axis] == values[0]].merge(cells[cells[axis] == value], on=same)
            ratios = (pairs["median_y"] / pairs["median_x"]).groupby(pairs["library"]).median()
            if len(ratios):
                change = f"Going from {style.name(axis, values[0])} to {style.name(axis, value)}"
                headline = f"{change} multiplies the speed by {_format_ratio(ratios.median())}."
                yield Takeaway(headline, _describe_range(ratios, style))


def _estimator_bias(rows: pd.DataFrame, style: Style) -> Iterator[Takeaway]:
    cells = cell_estimates(rows.assign(ratio=rows["paper_samples_per_s"] / rows["samples_per_s"]), "ratio")
    ratios = cells.dropna(subset="median").groupby("library")["median"].median()
    if len(ratios):
        ratio = _format_ratio(ratios.median())
        headline = f"The paper's estimate from ten batches is {ratio} times the sustained speed."
        yield Takeaway(headline, _describe_range(ratios, style))


def _describe_range(ratios: pd.Series, style: Style) -> str:
    lowest, highest = (style.name("library", library) for library in (ratios.idxmin(), ratios.idxmax()))
    if len(ratios) == 1:
        return f"That is for {lowest}."
    return (
        f"That is the median of {len(ratios)} libraries, "
        f"from {_format_ratio(ratios.min())} for {lowest} to {_format_ratio(ratios.max())} for {highest}."
    )


def _format_ratio(ratio: float) -> str:
    if ratio >= 10:
        return f"{ratio:,.0f}"
    return f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.2g}"


def _counted(names: Iterable[str]) -> str:
    return listed(f"{count:,} {name}" for name, count in Counter(names).most_common())


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
