"""Choose the comparisons that lead the report. Each sets every library's best cell against the others'."""

from typing import NamedTuple

import pandas as pd

from loaderbench.analysis.tables.summary import EQUAL_CONDITIONS, cell_estimates
from loaderbench.config.cells import AXES, USUAL_SETTINGS
from loaderbench.report.page.baseline import baseline_among, versus
from loaderbench.report.page.chart import Chart, bar_of
from loaderbench.report.page.notes import Cell, cautions
from loaderbench.report.style import Style

MOST_CONTESTS, MOST_BARS = 4, 12
CHOSEN = ("tuning", "batch_size", "workers", "decoder")  # a library is shown at the best of these
# The axes that a sentence names only if they are unusual.
OTHER_AXES = [axis for axis in USUAL_SETTINGS if axis not in ("storage", *CHOSEN)]


class Contest(NamedTuple):
    best: list[Cell]  # a cell of each library, the best first
    without_speed: list[Cell]  # one of each library that was tried there, and gave none


def contests(cells: pd.DataFrame, *, least_first: bool = False) -> list[Contest]:
    """Return a contest on each data set and storage, where the most libraries ran. The first leads."""
    measured = cells.dropna(subset="median")
    settings = [axis for axis in EQUAL_CONDITIONS if axis not in CHOSEN]
    is_about_the_network = (measured["storage"] != USUAL_SETTINGS["storage"]).mean() >= 0.5

    def interest(group: pd.DataFrame) -> tuple[int, ...]:
        first = group.iloc[0]
        is_on_subject = (first["storage"] != USUAL_SETTINGS["storage"]) == is_about_the_network
        usual = sum(first[axis] == USUAL_SETTINGS[axis] for axis in OTHER_AXES)
        return group["library"].nunique(), is_on_subject, usual, first["provenance"] == "real", len(group)

    groups = [group for _, group in measured.groupby(settings, dropna=False, sort=False)]
    chosen: dict[tuple[str, ...], pd.DataFrame] = {}
    for group in sorted(groups, key=interest, reverse=True):
        chosen.setdefault(tuple(group[["dataset", "storage", "machine", "method"]].iloc[0]), group)
    found = []
    for group in list(chosen.values())[:MOST_CONTESTS]:
        best = group.sort_values("median", ascending=least_first).drop_duplicates("library")
        alike = cells.merge(best[[axis for axis in AXES if axis in settings]].head(1))
        others = alike[~alike["library"].isin(best["library"]) & alike["median"].isna()]
        found.append(Contest(best.to_dict("records"), others.drop_duplicates("library").to_dict("records")))
    return found


def resume_contests(rows: pd.DataFrame) -> list[Contest]:
    return contests(cell_estimates(rows[rows["resume"].astype(bool)], "resume_s"), least_first=True)


def name_of(cell: Cell, style: Style) -> str:
    return style.name("library", cell["library"]) + (" (outdated)" if cell["outdated"] else "")


def settings_of(cell: Cell, style: Style, chosen: tuple[str, ...] = CHOSEN) -> list[str]:
    """Word a cell's settings on the `chosen` axes, its consumer, and whatever else is unusual."""
    usual = USUAL_SETTINGS | ({"tuning": None} if style.has_tuned_cells else {})
    axes = [axis for axis in (*chosen, "consumer", *OTHER_AXES) if cell[axis] != usual.get(axis)]
    words = {axis: style.name(axis, cell[axis]) for axis in axes}
    if "workers" in words and style.uses_all_cores(cell["library"], cell["workers"]):
        words["workers"] = "all cores"
    return list(words.values())


def speed_chart(contest: Contest, cells: pd.DataFrame, style: Style) -> Chart:
    """Return a contest's libraries, or for a single library its best cells."""
    first, baseline = contest.best[0], baseline_among(contest.best)
    if len(contest.best) == 1:
        return _cell_chart(contest, cells, style)
    bars = [
        bar_of(name_of(cell, style), style.colour(cell["library"]), cell)._replace(
            versus=versus(cell, baseline), cautions=cautions(cell)
        )
        for cell in contest.best
    ]
    tried = cells[(cells["dataset"] == first["dataset"]) & (cells["storage"] == first["storage"])]
    shared = tuple(axis for axis in CHOSEN if tried[axis].nunique() == 1)
    words = settings_of(first, style, shared)
    words += [f"{first['dataset_samples']:,.0f} samples"] if pd.notna(first["dataset_samples"]) else []
    caption = f"Samples/s {style.place(first['dataset'], first['storage'])} ({', '.join(words)})"
    caption += ", each library at its best" if shared != CHOSEN else ""
    caption += (
        ", with 95% intervals and the ratio to the DataLoader." if baseline else ", with 95% intervals."
    )
    return Chart(caption, bars, left_out=_left_out(contest, style))


def resume_chart(contest: Contest, style: Style) -> Chart:
    first = contest.best[0]
    bars = [bar_of(name_of(cell, style), style.colour(cell["library"]), cell) for cell in contest.best]
    caption = f"Seconds to resume {style.place(first['dataset'], first['storage'])}, with 95% intervals."
    return Chart(caption, bars, "seconds", _left_out(contest, style))


def _cell_chart(contest: Contest, cells: pd.DataFrame, style: Style) -> Chart:
    [first] = contest.best
    same = cells[(cells["dataset"] == first["dataset"]) & (cells["method"] == first["method"])]
    same = same.dropna(subset="median")
    varying = [axis for axis in AXES if same[axis].nunique(dropna=False) > 1] or ["library"]
    bars = []
    for cell in same.nlargest(MOST_BARS, "median").to_dict("records"):
        label = ", ".join(style.name(axis, cell[axis]) for axis in varying)
        bars.append(bar_of(label, style.colour(cell["library"]), cell)._replace(cautions=cautions(cell)))
    caption = f"Samples/s on {style.name('dataset', first['dataset'])}, with 95% intervals."
    return Chart(caption, bars, left_out=_left_out(contest, style))


def _left_out(contest: Contest, style: Style) -> list[tuple[str, str]]:
    return [(name_of(cell, style), cell["status"]) for cell in contest.without_speed]
