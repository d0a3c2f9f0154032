"""Reading config files and merging them over the default."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from loaderbench.errors import UserError, unknown
from loaderbench.files import PROJECT
from loaderbench.plan.config import Config

DEFAULT_FILE = PROJECT / "config" / "config.yaml"


class TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, for the models to convert. YAML would read the class `010` as 8."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for (key, _), earlier in zip(node.value, range(len(keys)), strict=True):
            if key.value != "<<" and key.value in keys[:earlier]:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp"):
    TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", TextLoader.construct_scalar)


def load_config(
    files: Iterable[Path] = (), overrides: Mapping[str, Any] | None = None
) -> tuple[Config, list[str]]:
    """The config, and the names of the experiments that the user defined."""
    merged = read_yaml(DEFAULT_FILE)
    defined: dict[str, None] = {}
    for layer in [*map(read_yaml, files), _with_nulls(overrides or {})]:
        merged = merge(merged, layer)
        if isinstance(layer.get("experiments"), dict):
            defined |= dict.fromkeys(layer["experiments"])
    try:
        config = Config.model_validate(merged)
    except ValidationError as error:
        raise UserError("the config is not valid:\n  " + "\n  ".join(map(_explain, error.errors()))) from None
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


def _with_nulls(value: Any) -> Any:
    """Snakemake leaves `null` on the command line as text."""
    if isinstance(value, Mapping):
        return {key: _with_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_nulls(item) for item in value]
    return None if value in ("null", "~") else value


def _explain(error: ErrorDetails) -> str:
    path = [part for part in error["loc"] if isinstance(part, str) and part != "[key]"]
    if len(path) > 2 and path[0] in ("datasets", "storage"):
        del path[2]  # pydantic adds the kind
    context = error.get("ctx", {})
    match error["type"]:
        case "value_error":
            message = str(context["error"])
        case "union_tag_invalid":
            message = unknown("kind", context["tag"], _quoted(context["expected_tags"]))
        case "union_tag_not_found":
            message = "`kind` is missing. Add it, or correct the entry's name to change a default one."
        case "literal_error":
            message = unknown("value", error["input"], _quoted(context["expected"]))
        case "missing":
            message = "this key is needed."
        case "too_short":
            message = "the list is empty. Give at least one value."
        case "model_type" | "model_attributes_type" | "dict_type":
            message = f"should hold keys and values, not {error['input']!r}."
        case _:
            message = f"{error['msg'].removeprefix('Input ')} (got {error['input']!r})."
    return f"{'.'.join(path)}: {message}" if path else message


def _quoted(text: str) -> list[str]:
    return text.split("'")[1::2]
