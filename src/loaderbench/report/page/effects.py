"""Say what each setting changes. Data sets and storages are never pooled, since they differ widely."""

from collections.abc import Iterator

import pandas as pd

from loaderbench.analysis.tables.summary import HARDWARE, cell_estimates
from loaderbench.config.cells import AXES, USUAL_SETTINGS
from loaderbench.report.page.sentences import Takeaway, format_ratio, listed
from loaderbench.report.style import Style

MOST_VALUES, MOST_PLACES = 2, 3
# Each axis's other values are set against its lowest or first.
EFFECTS = ("workers", "storage", "ranks", "filtered", "tuning")


def effects(cells: pd.DataFrame, style: Style) -> Iterator[Takeaway]:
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
            if len(pairs):
                change = f"Going from {style.name(axis, values[0])} to {style.name(axis, value)}"
                ratios = pairs.assign(ratio=pairs["median_y"] / pairs["median_x"])
                yield _by_place(f"{change} multiplies the speed by", ratios, style)


def estimator_bias(rows: pd.DataFrame, style: Style) -> Iterator[Takeaway]:
    """Say how far the paper's estimate is off. Only workers have a queue that can flatter it."""
    cells = cell_estimates(rows.assign(ratio=rows["paper_samples_per_s"] / rows["samples_per_s"]), "ratio")
    cells = cells.assign(ratio=cells["median"]).dropna(subset="ratio")
    for words, chosen in (("With workers", cells["workers"] > 0), ("Without workers", cells["workers"] == 0)):
        if chosen.any():
            start = f"{words}, the paper's estimate from ten batches over the sustained speed is"
            yield _by_place(start, cells[chosen], style)


def _by_place(start: str, ratios: pd.DataFrame, style: Style) -> Takeaway:
    """End a sentence with the libraries' median ratio in each place, those with the most libraries first."""
    if "storage" in ratios and set(ratios["storage"]) != {USUAL_SETTINGS["storage"]}:
        places = list(map(style.place, ratios["dataset"], ratios["storage"]))
    else:
        places = [f"on {style.name('dataset', name)}" for name in ratios["dataset"]]
    groups = ratios.assign(place=places).groupby("place", sort=False)
    by_place = {place: group.groupby("library")["ratio"].median() for place, group in groups}
    shown = sorted(by_place, key=lambda place: -len(by_place[place]))[:MOST_PLACES]
    numbers = listed(f"{format_ratio(by_place[place].median())} {place}" for place in shown)
    return Takeaway(f"{start} {numbers}.", _describe_range(by_place[shown[0]], len(shown), style))


def _describe_range(ratios: pd.Series, places: int, style: Style) -> str:
    subject = "The first" if places > 1 else "That"
    lowest, highest = (style.name("library", library) for library in (ratios.idxmin(), ratios.idxmax()))
    if len(ratios) == 1:
        return f"{subject} is for {lowest}."
    return (
        f"{subject} is the median of {len(ratios)} libraries, "
        f"from {format_ratio(ratios.min())} for {lowest} to {format_ratio(ratios.max())} for {highest}."
    )
