"""Draw the grid of libraries against guarantees."""

import pandas as pd
from matplotlib.figure import Figure

from loaderbench.analysis.tables.guarantees import standings
from loaderbench.analysis.tables.versions import outdated_mark
from loaderbench.report.grid import COLUMN_INCHES, ERROR, NOT_RUN, RIGHT, ROW_INCHES, WRONG, draw_box
from loaderbench.report.panels import NARROWEST_FIGURE, Drawing
from loaderbench.report.style import FAULT, INK, Style

COLOURS = {"holds": RIGHT, "fails": WRONG, "refuses": ERROR}
LABEL_INCHES = 1.6
NOTE = (
    "Each box has the worst outcome over the settings. A count says in how many of those that were tried it "
    "fails. guarantees.csv has the evidence."
)


def draw_guarantees(rows: pd.DataFrame, title: str, style: Style) -> Drawing:
    by_library = standings(rows)
    names = list(next(iter(by_library.values()), ()))
    width = max(NARROWEST_FIGURE, LABEL_INCHES + COLUMN_INCHES * len(names))
    figure = Figure(figsize=(width, 0.9 + ROW_INCHES * len(by_library)), layout="constrained")
    figure.suptitle(f"{title}: which loaders keep which guarantees", weight="bold", size=11)
    rows_high = max(1, len(by_library))
    axes = figure.add_subplot(
        xlim=(-0.5, max(1, len(names)) - 0.5), ylim=(rows_high - 0.5, -0.5), frame_on=False
    )
    for y, own in enumerate(by_library.values()):
        for x, standing in enumerate(own.values()):
            text = (standing.outcome or "not run") + outdated_mark(
                any(row["outdated"] for row in standing.rows)
            )
            ink = FAULT if standing.outcome == "fails" else INK
            draw_box(axes, x, y, COLOURS.get(standing.outcome, NOT_RUN), text, standing.extent, ink=ink)
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(by_library)), [style.name("library", library) for library in by_library])
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    return Drawing(figure, [], rows, NOTE)
