"""Reading config files and merging them over the default."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from loaderbench.config.base import validate
from loaderbench.config.schema import Config
from loaderbench.errors import UserError
from loaderbench.files import PROJECT

DEFAULT_FILE = PROJECT / "config" / "config.yaml"
QUICK_FILE = DEFAULT_FILE.with_name("quick.yaml")


class TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, for the models to convert. YAML would read the class `010` as 8."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for place, (key, _) in enumerate(node.value):
            if key.value != "<<" and key.value in keys[:place]:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
        for key, value in node.value:
            if key.value == "filter" and isinstance(value, yaml.SequenceNode):
                for item in value.value:  # a class may be called null
                    item.tag = item.tag.replace(":null", ":str")
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp", "value"):
    TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", TextLoader.construct_scalar)


def load_config(
    files: Iterable[Path] = (), overrides: Iterable[Mapping[str, Any]] = ()
) -> tuple[Config, list[str]]:
    """Return the config, and the names of the experiments that the user defined."""
    merged = read_yaml(DEFAULT_FILE)
    defined: dict[str, None] = {}
    for layer in [*map(read_yaml, files), *overrides]:
        merged = merge(merged, layer)
        if isinstance(layer.get("experiments"), dict):
            defined |= dict.fromkeys(layer["experiments"])
    config: Config = validate(Config, merged, "the config is not valid:")
    return config, [name for name in defined if name in config.experiments]


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(path.read_bytes(), TextLoader)
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"{path} cannot be read: {error}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold keys and values, such as `name: mine`.")
    return content


def merge(base: Mapping[str, Any], layer: Mapping[str, Any], parent: str = "") -> dict[str, Any]:
    """Lay one config over another. `null` removes an entry, and an experiment is replaced whole."""
    merged = dict(base)
    for key, value in layer.items():
        if value is None and (key in base or parent):
            merged.pop(key, None)
        elif isinstance(value, Mapping):
            inherits = isinstance(base.get(key), Mapping) and parent != "experiments" and "kind" not in value
            merged[key] = merge(base[key] if inherits else {}, value, key)
        elif parent == "experiments" and isinstance(value, list):
            merged[key] = [merge({}, grid, key) if isinstance(grid, Mapping) else grid for grid in value]
        elif value is not None or key not in Config.model_fields:
            merged[key] = value
    return merged


def read_overrides(assignments: Iterable[str]) -> list[dict[str, Any]]:
    """Read the words that follow `--config`. Snakemake would take the name `010` for 10."""
    layers = []
    for key, _, text in (assignment.partition("=") for assignment in assignments):
        try:
            layers.append({key: yaml.load(text, TextLoader)})
        except yaml.YAMLError as error:
            raise UserError(f"--config {key} cannot be read: {error}") from None
    return layers
