"""Draw which decoders are right in which setting, with the speeds of those that are."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from loaderbench.analysis.remarks import MARK
from loaderbench.analysis.tables.rivals import rival_names
from loaderbench.analysis.tables.summary import SETTINGS, format_speed, group_rows, summary
from loaderbench.analysis.tables.versions import outdated_mark
from loaderbench.config.cells import USUAL_SETTINGS
from loaderbench.report.panels import NARROWEST_FIGURE, Drawing
from loaderbench.report.style import FAULT, INK, Style

RIGHT, WRONG, ERROR, NOT_RUN = "#D3EBD5", "#F6C4BE", "#FBE3B0", "#ECECEC"
LEGEND = {
    RIGHT: "Right frames",
    WRONG: "Wrong, with no error",
    ERROR: "An error or a hang",
    NOT_RUN: "Not run",
}
COLOURS = {"ok": RIGHT, "invalid": WRONG, "failed": ERROR, "timeout": ERROR}
ROW_INCHES, COLUMN_INCHES, LABEL_INCHES = 0.4, 1.25, 2.2
NOTE = (
    "Each speed is a median, with its 95% interval below. Bold marks a row's fastest, and those that are not "
    "surely slower. An invalid cell gives the share of its sampled frames that were wrong."
)


def settings_and_rivals(cells: pd.DataFrame, style: Style) -> list[tuple[str, list[dict[str, Any]]]]:
    """Return each setting's name and its cells, each with its `rival`. A name leaves out what is usual."""
    axes = [axis for axis in SETTINGS if axis != "decoder" and cells[axis].nunique(dropna=False) > 1]
    machine = ["machine"] if cells["machine"].nunique() > 1 else []
    named = []
    for group in group_rows(cells.assign(rival=rival_names(cells)), [*axes, *machine] or ["dataset"]):
        first = group[0]
        shown = [axis for axis in axes if axis != "dataset" and first[axis] != USUAL_SETTINGS.get(axis)]
        words = [style.name(axis, first[axis]) for axis in ("dataset", *shown)]
        named.append((", ".join(words + [str(first[key]) for key in machine]), group))
    return named


def draw_grid(rows: pd.DataFrame, title: str, speed: str, style: Style) -> Drawing:
    cells = summary(rows, speed)
    if (is_supported := cells["status"] != "unsupported").any():  # most libraries load no video at all
        cells = cells[is_supported]
    settings, rivals = settings_and_rivals(cells, style), list(dict.fromkeys(rival_names(cells)))
    width = max(NARROWEST_FIGURE, LABEL_INCHES + COLUMN_INCHES * len(rivals))
    figure = Figure(figsize=(width, 0.9 + ROW_INCHES * len(settings)), layout="constrained")
    figure.suptitle(
        f"{title}: which decoders give the right frames, in {style.unit}/s", weight="bold", size=11
    )
    axes = figure.add_subplot(
        xlim=(-0.5, len(rivals) - 0.5), ylim=(len(settings) - 0.5, -0.5), frame_on=False
    )
    for y, (_, group) in enumerate(settings):
        for cell in group:
            _draw_cell(axes, rivals.index(cell["rival"]), y, cell)
    axes.set_xticks(
        range(len(rivals)), [name.replace(" with ", "\nwith ").replace("_", "\n") for name in rivals]
    )
    axes.set_yticks(range(len(settings)), [name.replace(", ", ",\n", 1) for name, _ in settings])
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    used = {COLOURS.get(status, NOT_RUN) for status in cells["status"]}
    legend = [Patch(label=label, facecolor=colour) for colour, label in LEGEND.items() if colour in used]
    marks = f" {MARK} marks a cell with a remark, given below." if cells["remarks"].any() else ""
    return Drawing(figure, legend, cells, NOTE + marks)


def _draw_cell(axes: Axes, x: int, y: int, cell: dict[str, Any]) -> None:
    mark, is_ok = outdated_mark(cell["outdated"]) + MARK * bool(cell["remarks"]), cell["status"] == "ok"
    if is_ok and pd.notna(cell["median"]):
        text = format_speed(cell["median"])
        detail = f"{format_speed(cell['ci_low'])} to {format_speed(cell['ci_high'])}"
    else:
        text = "too few batches" if is_ok else f"× {cell['status']}"
        detail = cell["fault"] if pd.notna(cell["fault"]) else ""
    colour = COLOURS.get(cell["status"], NOT_RUN)
    draw_box(axes, x, y, colour, text + mark, detail, ink=INK if is_ok else FAULT, is_bold=cell["best"])


def draw_box(
    axes: Axes, x: int, y: int, colour: str, text: str, detail: str, *, ink: str, is_bold: bool = False
) -> None:
    axes.add_patch(Rectangle((x - 0.485, y - 0.46), 0.97, 0.92, color=colour, linewidth=0))
    font: dict[str, Any] = {"ha": "center", "va": "center", "color": ink}
    axes.text(x, y - 0.14 * bool(detail), text, weight="bold" if is_bold else "normal", size=9.5, **font)
    axes.text(x, y + 0.24, detail, size=6.8, **font)
