"""The config's JSON schema and the generated parts of the docs. Run this module to rewrite them."""

import dataclasses
import inspect
import json
import typing
from collections.abc import Sequence
from typing import Any

import yaml
from pydantic import BaseModel

from loaderbench.config.cells import Grid
from loaderbench.config.datasets import Archive, Dataset, FileSettings
from loaderbench.config.json_schema import json_schema
from loaderbench.config.schema import AdapterSettings, Config
from loaderbench.config.storage import Storage
from loaderbench.files import PROJECT
from loaderbench.libraries import built_in, built_in_names
from loaderbench.plan import catalogue

MARKER = "<!-- The rest is written by `python -m loaderbench.plan.reference`. -->\n"
SCHEMA_FILE = PROJECT / "workflow" / "schemas" / "config.schema.yaml"


def schema_text() -> str:
    heading = "# Written by `python -m loaderbench.plan.reference`.\n"
    return f"{heading}{yaml.safe_dump(json_schema(), default_flow_style=None, allow_unicode=True, width=120)}"


def reference() -> str:
    """Return the tables of config/README.md."""
    sections = [
        _section("## Keys", Config),
        _section("## `experiments`", Grid),
        _kinds("## `datasets`", Dataset),
        _section("### An entry of `archives`", Archive),
        _kinds("## `storage`", Storage),
        _section("## `adapters`", AdapterSettings),
        "### Options of the built-in libraries\n\n| `base` | Options and their defaults |\n|---|---|\n"
        + "\n".join(f"| `{name}` | {_options(name)} |" for name in built_in_names()),
    ]
    return "\n" + "\n\n".join(sections) + "\n"


def _kinds(heading: str, union: Any) -> str:
    """Describe each kind of a union. The keys that all kinds share, or all that read files, stand once."""
    models = typing.get_args(typing.get_args(union)[0])
    shared = _shared_rows(models, [])
    parts = [heading, *([_table(shared)] if shared else [])]
    readers = [model for model in models if issubclass(model, FileSettings)]
    for model in models:
        if model in readers[:1]:
            rows = _shared_rows(readers, shared)
            parts += ["### Data in files", str(FileSettings.__doc__), _table(rows)]
            shared += rows
        [kind] = typing.get_args(model.model_fields["kind"].annotation)
        particular = [row for row in _rows(model) if row not in shared]
        parts += [f"### `kind: {kind}`", inspect.cleandoc(model.__doc__), _table(particular)]
    return "\n\n".join(parts)


def _shared_rows(models: Sequence[type[BaseModel]], known: list[str]) -> list[str]:
    return [
        row for row in _rows(models[0]) if row not in known and all(row in _rows(model) for model in models)
    ]


def _section(heading: str, model: type[BaseModel]) -> str:
    return "\n\n".join(filter(None, [heading, model.__doc__, _table(_rows(model))]))


def _table(rows: list[str]) -> str:
    return "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows])


def _rows(model: type[BaseModel]) -> list[str]:
    rows = []
    for name, field in model.model_fields.items():
        if name == "kind":
            continue
        if field.is_required() or (model is Config and field.default == {} and name != "adapters"):
            default = "from `config.yaml`" if model is Config else "needed"
        else:
            default = f"`{_as_yaml(field.default)}`"
        meaning = field.description
        if typing.get_origin(field.annotation) is typing.Literal:
            choices = ", ".join(f"`{choice}`" for choice in typing.get_args(field.annotation))
            meaning = f"One of {choices}. {meaning}"
        rows.append(f"| `{name}` | {default} | {meaning} |")
    return rows


def _options(library: str) -> str:
    options = dataclasses.asdict(built_in(library).Options())
    return ", ".join(f"`{name}: {_as_yaml(value)}`" for name, value in options.items())


def _as_yaml(value: Any) -> str:
    return json.dumps(value).replace('"', "")


PAGES = {
    PROJECT / "config" / "README.md": reference,
    PROJECT / "docs" / "libraries.md": catalogue.as_markdown,
}

if __name__ == "__main__":
    SCHEMA_FILE.write_text(schema_text())
    for page, generate in PAGES.items():
        page.write_text(page.read_text().partition(MARKER)[0] + MARKER + generate())
