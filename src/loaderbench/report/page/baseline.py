"""Set a cell against the DataLoader, which is what a reader has already."""

from typing import NamedTuple

from loaderbench.analysis.statistics.estimates import Estimate, Ratio
from loaderbench.libraries import BASELINE
from loaderbench.report.page.notes import Cell
from loaderbench.workload import WORKLOADS


class Versus(NamedTuple):
    """Holds a ratio to the baseline as a row shows it. The baseline's own row has only its verdict."""

    verdict: str
    ratio: str = ""
    interval: str = ""


def baseline_among(cells: list[Cell]) -> Cell | None:
    """Return the DataLoader's cell. Where decoders compete, that is the one with the default decoder."""
    for cell in cells:
        workload, decoder = WORKLOADS.get(cell["task"]), cell.get("own_decoder", cell["decoder"])
        is_usual = not (workload and workload.compares_decoders) or decoder == workload.default_decoder
        if cell["library"] == BASELINE and cell["repetitions"] and is_usual:
            return cell
    return None


def ratio_of(cell: Cell, other: Cell) -> Ratio:
    return Estimate.from_row(cell).over(Estimate.from_row(other))


def versus(cell: Cell, baseline: Cell | None) -> Versus | None:
    if not (baseline and cell["repetitions"]):
        return None
    if cell is baseline:
        return Versus("baseline")
    ratio = ratio_of(cell, baseline)
    return Versus(ratio.verdict, f"{ratio.value:.2f}×", f"{ratio.low:.2f} to {ratio.high:.2f}")
