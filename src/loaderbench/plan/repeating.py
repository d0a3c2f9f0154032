"""A config that repeats what a results folder holds, and nothing else."""

from typing import Any

import yaml

from loaderbench.plan.plan import Plan


def repeating_config(plan: Plan) -> str:
    """Return the text of repeat.yaml."""
    config, cells = plan.config, [planned.cell for planned in plan.cells]
    used = {axis: {getattr(cell, axis) for cell in cells} for axis in ("dataset", "storage", "library")}
    settings: dict[str, Any] = config.model_dump(exclude_defaults=True)
    # The default's own values could change, so those that decide a result are always stated.
    settings |= config.model_dump(include={"repetitions", "device", "speed"})
    settings["libraries"] = list(dict.fromkeys(cell.library for cell in cells))
    for key, axis in (("datasets", "dataset"), ("storage", "storage"), ("adapters", "library")):
        settings[key] = {name: entry for name, entry in settings.get(key, {}).items() if name in used[axis]}

    def narrowed(grid: dict[str, Any]) -> dict[str, Any]:
        """Drop from a default experiment's grid what the user has removed."""
        named = {axis: names for axis, names in used.items() if axis in grid}
        return grid | {axis: [name for name in grid[axis] if name in names] for axis, names in named.items()}

    drawn = dict.fromkeys(figure.experiment for figure in plan.figures.values())
    grids = {name: map(narrowed, settings["experiments"][name]) for name in drawn}
    settings["experiments"] = {name: [grid for grid in grids[name] if all(grid.values())] for name in drawn}
    for key in ("run", "retry", "refresh"):
        settings.pop(key, None)
    kept = {key: value for key, value in settings.items() if value != {}}
    return str(yaml.safe_dump(kept, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100))
