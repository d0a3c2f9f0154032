"""A config that repeats what a results folder holds, and nothing else."""

from typing import Any

import yaml

from loaderbench.plan.plan import Plan


def repeating_config(plan: Plan) -> str:
    config, cells = plan.config, [planned.cell for planned in plan.cells]
    used = {axis: {getattr(cell, axis) for cell in cells} for axis in ("dataset", "storage", "library")}
    settings: dict[str, Any] = config.model_dump(exclude_defaults=True)
    # The default's own values could change, so those that decide a result are always stated.
    settings |= config.model_dump(include={"repetitions", "device", "speed"})
    settings["libraries"] = list(dict.fromkeys(cell.library for cell in cells))
    for key, axis in (("datasets", "dataset"), ("storage", "storage"), ("adapters", "library")):
        settings[key] = {name: own for name, own in settings.get(key, {}).items() if name in used[axis]}

    def narrowed(grid: dict[str, Any]) -> dict[str, Any]:
        """A default experiment may name what the user has removed."""
        named = {axis: names for axis, names in used.items() if axis in grid}
        return grid | {axis: [own for own in grid[axis] if own in names] for axis, names in named.items()}

    drawn = dict.fromkeys(figure.experiment for figure in plan.figures.values())
    grids = {name: map(narrowed, settings["experiments"][name]) for name in drawn}
    settings["experiments"] = {name: [own for own in grids[name] if all(own.values())] for name in drawn}
    kept = {key: value for key, value in settings.items() if value != {} and key not in ("run", "retry")}
    return str(yaml.safe_dump(kept, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100))
