"""Prepare what the page says of the guarantees: the grid, which loader suits which job, and the costs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from loaderbench.analysis.tables.guarantees import SETTINGS, Standing, keepers, standings
from loaderbench.report.page.sentences import Takeaway, listed
from loaderbench.report.style import Style
from loaderbench.workload import GUARANTEES, USUAL_NEEDS

JOBS = {
    "An unbroken run": ("once", "repeatable", "mixture"),
    "A run that is resumed": USUAL_NEEDS,
    "One that is resumed on other GPUs": (*USUAL_NEEDS, "resume_other_ranks"),
}
COST_COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "first_batch_s": ("First batch", "{:.2f} s".format),
    "resume_early_s": ("Resume early", "{:.2f} s".format),
    "resume_late_s": ("Resume late", "{:.2f} s".format),
    "state_bytes": ("State", "{:,.0f} bytes".format),
    "shuffle_score": ("Shuffle", "{:.2f}".format),
    "padded_share": ("Padded", "{:.2%}".format),
    "dropped_share": ("Dropped", "{:.2%}".format),
    "times_gpu_need": ("Times a GPU's need", "{:,.1f}".format),
}


@dataclass(frozen=True)
class GuaranteeView:
    lead: Takeaway
    meanings: dict[str, str]  # of the guarantees that the grid has
    grid: dict[str, dict[str, Standing]]  # by the libraries' labels; each row also has its `setting`
    jobs: dict[str, dict[str, str]]  # for each setting and job, the loaders that suit it
    cost_titles: list[str]
    costs: dict[str, list[list[str]]]  # for each setting, a line of each library


def view_of(rows: pd.DataFrame, style: Style) -> GuaranteeView:
    axes = [axis for axis in SETTINGS if axis in ("dataset", "storage") or rows[axis].nunique() > 1]
    settings = [", ".join(style.name(axis, row[axis]) for axis in axes) for row in rows.to_dict("records")]
    rows = rows.assign(setting=settings, library=[style.name("library", name) for name in rows["library"]])
    grid, by_setting = standings(rows), {str(name): own for name, own in rows.groupby("setting", sort=False)}
    return GuaranteeView(
        lead=_lead(grid),
        meanings={name: GUARANTEES[name] for name in next(iter(grid.values()))},
        grid=grid,
        jobs={
            setting: {job: ", ".join(keepers(own, needs)) or "none" for job, needs in JOBS.items()}
            for setting, own in by_setting.items()
        },
        cost_titles=[title for title, _ in COST_COLUMNS.values()],
        costs={setting: lines for setting, own in by_setting.items() if (lines := _cost_lines(own))},
    )


def _lead(grid: dict[str, dict[str, Standing]]) -> Takeaway:
    outcomes = {library: {one.outcome for one in own.values()} for library, own in grid.items()}
    count = len(next(iter(grid.values())))
    best = [library for library, own in outcomes.items() if own == {"holds"}]
    everywhere = [library for library in best if not any(one.extent for one in grid[library].values())]
    headline, said = f"No loader kept all {count} guarantees.", []
    if everywhere:
        headline = f"{listed(everywhere)} kept all {count} guarantees in every setting."
    elif best:
        headline = f"No loader kept all {count} guarantees in every setting."
    if partly := [library for library in best if library not in everywhere]:
        said.append(f"{listed(partly)} kept all of them where supported.")
    broken = [
        f"{library} failed {listed(name for name, one in grid[library].items() if one.outcome == 'fails')}."
        for library, own in outcomes.items()
        if "fails" in own
    ]
    return Takeaway(headline, " ".join(said + (broken or ["None failed one that it offers."])))


def _cost_lines(rows: pd.DataFrame) -> list[list[str]]:
    cells: list[dict[Any, Any]] = (
        rows.dropna(subset="tokens_per_s").drop_duplicates("library").to_dict("records")
    )
    return [
        [
            cell["library"],
            *("" if pd.isna(cell[name]) else form(cell[name]) for name, (_, form) in COST_COLUMNS.items()),
        ]
        for cell in cells
    ]
