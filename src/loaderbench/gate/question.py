"""Turn the gate's arguments into a config, in which each cell is an experiment with both versions."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loaderbench.config.experiments import Experiments
from loaderbench.config.loading import DEFAULT_FILE, load_config
from loaderbench.config.yaml_files import read_yaml
from loaderbench.errors import UserError
from loaderbench.harness.install.environments import is_local
from loaderbench.plan.layout import Results

GATE_FILE = DEFAULT_FILE.with_name("gate.yaml")
SIDES = ("before", "after")
NAMES_A_VERSION = re.compile(r"[=<>@]|://")


@dataclass(frozen=True)
class Question:
    settings: dict[str, Any]  # a whole config, but for `run` and `repetitions`
    limit: float  # the lowest ratio of speeds that passes
    budget_s: float

    @property
    def before(self) -> str:
        return str(self.settings["libraries"][0])

    @property
    def after(self) -> str:
        return str(self.settings["libraries"][1])

    @property
    def results(self) -> Results:
        return Results.named(self.settings["name"])


def ask(
    versions: list[str], library: str | None, file: Path | None, percent: float, minutes: float
) -> Question:
    """With a `library`, the versions are its checkouts or releases. Otherwise they are the config's names."""
    if not minutes > 0:
        raise UserError(f"--minutes must be above 0, not {minutes:g}.")
    sides: dict[str, Any] = {"libraries": versions}
    if library:
        adapters = ({"base": library, "requirements": [_requirement(one)]} for one in versions)
        sides = {"libraries": list(SIDES), "adapters": dict(zip(SIDES, adapters, strict=True))}
    layers = [read_yaml(file)] if file else []
    if any(layer.get("experiments") for layer in layers):
        layers.insert(0, {"experiments": {"gate": None}})
    config, defined = load_config([GATE_FILE], [*layers, sides])

    # Both versions run every cell, whichever libraries a grid names.
    for_both = {
        name: [grid.model_copy(update={"library": None}) for grid in grids]
        for name, grids in config.experiments.items()
    }
    experiments = Experiments(config.model_copy(update={"experiments": for_both}), defined)
    if len(experiments.libraries) < len(SIDES):
        raise UserError(f"both versions are {versions[0]}. To try unchanged code, give it two `adapters`.")
    cells = (cell for name in experiments.run for cell in experiments.cells[name])
    grids = [
        cell.model_dump(exclude={"library"}, exclude_none=True)
        for cell in dict.fromkeys(cells)
        if cell.library == experiments.libraries[0]
    ]
    settings = config.model_dump(exclude_defaults=True) | {
        "name": _unused_name(config.name),
        "libraries": experiments.libraries,
        "ceilings": False,
        # Jobs run by experiment and then by repetition, so the two versions of a cell take turns.
        "experiments": {f"cell{number}": grid for number, grid in enumerate(grids, 1)},
    }
    return Question(settings, 1 - percent / 100, 60 * minutes)


def _requirement(version: str) -> str:
    """A bare word must not be taken for a package of that name, which would be a stranger's."""
    if is_local(version) or NAMES_A_VERSION.search(version):
        return version
    if not Path(version).exists():
        raise UserError(f"{version} does not exist. Give a checkout, or a release as PACKAGE==VERSION.")
    return f"./{version}"


def _unused_name(name: str) -> str:
    """An earlier gate's records were measured at another time, so none may count in this one."""
    numbered = (f"{name[:56]}-{number}" for number in itertools.count(1))
    return next(one for one in numbered if not Results.named(one).folder.exists())
