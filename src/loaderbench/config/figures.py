"""Decide which figures an experiment has."""

from dataclasses import dataclass, field
from typing import Any

from loaderbench.config.cells import Cell

PAPER_FIGURES = {
    "fig2": "fig02_timeline",
    "fig3": "fig03_cutoff",
    "fig4": "fig04_batch_cifar10",
    "fig5": "fig05_batch_coco",
    "fig6": "fig06_workers",
    "fig7": "fig07_ddp",
    "fig8": "fig08_model",
    "fig9": "fig09_filter",
    "fig10": "fig10_network",
}
FIGURE_TITLES = {
    "fig2": "Figure 2: the start of a run",
    "fig3": "Figure 3: ten batches against an epoch",
    "fig4": "Figure 4: batch size, for classification",
    "fig5": "Figure 5: batch size, for detection",
    "fig6": "Figure 6: workers",
    "fig7": "Figure 7: ranks",
    "fig8": "Figure 8: with and without a model",
    "fig9": "Figure 9: filtering",
    "fig10": "Figure 10: the network",
}
OTHER_TITLES = {"coco_filter": "Filtering on COCO", "remote_filter": "Filtering over the network"}
DATASET_TITLES = {"random": "RANDOM", "cifar10": "CIFAR-10", "coco": "COCO"}
APPENDIX = "appendix"
COSTS = "_cpu"  # ends the name of a figure of speed against CPU cost
SUFFIXES = ("png", "pdf", "csv")
FIGURES_OF_A_START = {"fig2", "fig3"}


@dataclass(frozen=True)
class Figure:
    name: str
    experiment: str
    only: dict[str, Any] = field(default_factory=dict)  # axis -> value, where it shows part of the experiment
    against: str | None = None  # the setting on its x axis, where that is fixed

    def shows(self, cell: Cell) -> bool:
        return all(getattr(cell, axis) == value for axis, value in self.only.items())


def is_first_start(cell: Cell, experiments: list[str]) -> bool:
    """Tell whether a cell must compile all its code, because how it starts is what it shows."""
    return cell.start == "cold" or not FIGURES_OF_A_START.isdisjoint(experiments)


def figures_of(experiment: str, cells: list[Cell]) -> list[Figure]:
    """Return an experiment's one figure, or for the appendix one for each data set, mode and varied axis.

    Where only some cells resume, their times to do so get a figure too, and so do stock and tuned CPU costs.
    """
    if experiment != APPENDIX:
        main = Figure(PAPER_FIGURES.get(experiment, experiment), experiment)
        figures = [main]
        if len({cell.resume for cell in cells}) > 1:
            figures.append(Figure(f"{main.name}_resume", experiment, {"resume": True}))
        if len({cell.tuning for cell in cells}) > 1 and experiment not in PAPER_FIGURES:
            figures.append(Figure(f"{experiment}{COSTS}", experiment))
        return figures
    figures, parts = [], dict.fromkeys((cell.dataset, cell.ranks, cell.filtered) for cell in cells)
    for dataset, ranks, filtered in parts:
        part = Figure(APPENDIX, APPENDIX, {"dataset": dataset, "ranks": ranks, "filtered": filtered})
        words = [f"{ranks}ranks" if ranks > 1 else "", "filtered" if filtered else ""]
        mode = "_".join(filter(None, words)) or "default"
        shown = [cell for cell in cells if part.shows(cell)]
        varied = [
            axis for axis in ("batch_size", "workers") if len({getattr(cell, axis) for cell in shown}) > 1
        ]
        for axis in varied or ["workers"]:
            figures.append(Figure(f"{APPENDIX}/{dataset}_{mode}_{axis}", APPENDIX, part.only, axis))
    return figures
