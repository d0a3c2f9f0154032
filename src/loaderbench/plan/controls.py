"""Choose the cells that a large run of one repetition measures twice, to learn how much its jobs vary."""

from loaderbench.config.cells import Cell, is_emulated_consumer
from loaderbench.config.schema import Config
from loaderbench.files import digest

FEWEST_CELLS = 50  # a smaller run can afford a second repetition of all
# How many cells are chosen of each kind of job. The kinds vary by different amounts.
CONTROLS = {"sliced": 4, "whole": 1, "cold or remote": 2}


def choose_controls(cells: set[Cell], config: Config) -> set[Cell]:
    def kind_of(cell: Cell) -> str:
        if cell.start == "cold" or config.storage[cell.storage].kind != "local":
            return "cold or remote"
        return "whole" if is_emulated_consumer(cell.consumer) else "sliced"

    if len(cells) < FEWEST_CELLS:
        return set()
    shuffled = sorted(cells, key=lambda cell: digest(cell.model_dump(exclude_defaults=True)))
    by_kind = {kind: [cell for cell in shuffled if kind_of(cell) == kind] for kind in CONTROLS}
    return {cell for kind, count in CONTROLS.items() for cell in by_kind[kind][:count]}
