"""Read the user's config files, and merge them over the default config."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from loaderbench.config.base import validate
from loaderbench.config.schema import Config
from loaderbench.config.yaml_files import parse_yaml, read_yaml
from loaderbench.files import PROJECT
from loaderbench.hints import either

DEFAULT_FILE = PROJECT / "config" / "config.yaml"
QUICK_FILE = DEFAULT_FILE.with_name("quick.yaml")
_read_once = cache(read_yaml)


def load_config(
    files: Iterable[Path] = (), overrides: Iterable[Mapping[str, Any]] = ()
) -> tuple[Config, list[str]]:
    """Return the validated config, and the names of the experiments that the user defined."""
    merged = _read_once(DEFAULT_FILE)
    defined: list[str] = []
    for layer in [*map(read_yaml, files), *overrides]:
        merged = merge(merged, layer)
        if isinstance(layer.get("experiments"), dict):
            defined += layer["experiments"]
    heading = either("the config is not valid:", "the options are not valid:")
    config: Config = validate(Config, merged, heading)
    return config, [name for name in dict.fromkeys(defined) if name in config.experiments]


def merge(base: Mapping[str, Any], layer: Mapping[str, Any], parent: str = "") -> dict[str, Any]:
    """Return `base` with the values of `layer` laid over it. `parent` is the key under which both lie.

    `null` removes an entry. An experiment, or an entry that gives its `kind`, replaces the one in `base`.
    """
    merged = dict(base)
    for key, value in layer.items():
        is_known = bool(parent) or key in base or key in Config.model_fields
        if value is None and is_known:  # a misspelt key stays, for validation to refuse
            merged.pop(key, None)
        elif isinstance(value, Mapping):
            inherits = isinstance(base.get(key), Mapping) and parent != "experiments" and "kind" not in value
            merged[key] = merge(base[key] if inherits else {}, value, key)
        elif parent == "experiments" and isinstance(value, list):  # this drops the nulls of each grid
            merged[key] = [merge({}, grid, key) if isinstance(grid, Mapping) else grid for grid in value]
        else:
            merged[key] = value
    return merged


def read_overrides(assignments: Iterable[str]) -> list[dict[str, Any]]:
    """Read the words that follow `--config`. Snakemake would take the name `010` for 10."""
    parts = (assignment.partition("=") for assignment in assignments)
    return [{key: parse_yaml(text, f"--config {key}")} for key, _, text in parts]
