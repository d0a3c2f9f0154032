"""The config's JSON schema and the generated parts of the docs. Run this module to rewrite them."""

import dataclasses
import json
import typing
from typing import Any, NamedTuple

import yaml
from pydantic import BaseModel

from loaderbench.config.cells import Grid
from loaderbench.config.datasets import Archive, Dataset
from loaderbench.config.json_schema import json_schema
from loaderbench.config.schema import AdapterSettings, Config
from loaderbench.config.storage import Storage
from loaderbench.config.text import SourceSettings
from loaderbench.files import PROJECT
from loaderbench.libraries import built_in, built_in_names
from loaderbench.plan.catalogue import as_markdown, markdown_table

MARKER = "<!-- The rest is written by `python -m loaderbench.plan.reference`. -->\n"
SCHEMA_FILE = PROJECT / "workflow" / "schemas" / "config.schema.yaml"
DATASET_KINDS = (
    "`kind` is one of the [layouts](../docs/data.md#layouts), or `auto`, which detects the layout and is the "
    "default.\n`kind: random` generates RANDOM: uniform noise of 250 × 250 pixels, in classes `0` to `19`."
)
STORAGE_KINDS = "[Storage](../docs/storage.md) explains each `kind`, with examples."


class Row(NamedTuple):
    key: str
    default: str
    meaning: str


def schema_text() -> str:
    heading = "# Written by `python -m loaderbench.plan.reference`.\n"
    return f"{heading}{yaml.safe_dump(json_schema(), default_flow_style=None, allow_unicode=True, width=120)}"


def reference() -> str:
    """Return the tables of config/README.md."""
    sections = [
        _section("## Keys", Config),
        _section("## `experiments`", Grid),
        _kinds("## `datasets`", DATASET_KINDS, Dataset),
        _section("### An entry of `archives`", Archive),
        _section("### An entry of `sources`", SourceSettings),
        _kinds("## `storage`", STORAGE_KINDS, Storage),
        _section("## `adapters`", AdapterSettings),
        "### Options of the built-in libraries\n\n| `base` | Options and their defaults |\n|---|---|\n"
        + "\n".join(f"| `{name}` | {_options(name)} |" for name in built_in_names()),
    ]
    return "\n" + "\n\n".join(sections) + "\n"


def _kinds(heading: str, introduction: str, union: Any) -> str:
    """Describe a union's keys in one table, which names the kinds that have each."""
    models = typing.get_args(typing.get_args(union)[0])
    all_kinds = []
    kinds_by_row: dict[Row, list[str]] = {}
    for model in models:
        [kind] = typing.get_args(model.model_fields["kind"].annotation)
        all_kinds.append(kind)
        for row in _rows(model):
            kinds_by_row.setdefault(row, []).append(kind)

    keys = [row.key for row in kinds_by_row]
    rows = [
        (row.key, _name_kinds(kinds_by_row[row], all_kinds), row.default, row.meaning)
        for row in sorted(kinds_by_row, key=lambda row: keys.index(row.key))
    ]
    return "\n\n".join([heading, introduction, markdown_table(("Key", "`kind`", "Default", "Meaning"), rows)])


def _name_kinds(kinds: list[str], all_kinds: list[str]) -> str:
    others = [kind for kind in all_kinds if kind not in kinds]
    if not others:
        return "All"
    if len(others) == 1:
        return f"Not `{others[0]}`"
    return ", ".join(f"`{kind}`" for kind in kinds)


def _section(heading: str, model: type[BaseModel]) -> str:
    table = markdown_table(("Key", "Default", "Meaning"), _rows(model))
    return "\n\n".join(filter(None, [heading, model.__doc__, table]))


def _rows(model: type[BaseModel]) -> list[Row]:
    rows = []
    for name, field in model.model_fields.items():
        is_choice = typing.get_origin(field.annotation) is typing.Literal
        choices = typing.get_args(field.annotation) if is_choice else ()
        if len(choices) == 1:  # nothing to choose, as with `kind`
            continue
        if field.is_required() or (model is Config and field.default == {} and name != "adapters"):
            default = "from `config.yaml`" if model is Config else "needed"
        else:
            default = f"`{_as_yaml(field.default)}`"
        meaning = str(field.description)
        if choices:
            listed = ", ".join(f"`{choice}`" for choice in choices)
            meaning = f"One of {listed}. {meaning}"
        rows.append(Row(f"`{name}`", default, meaning))
    return rows


def _options(library: str) -> str:
    options = dataclasses.asdict(built_in(library).Options())
    return ", ".join(f"`{name}: {_as_yaml(value)}`" for name, value in options.items())


def _as_yaml(value: Any) -> str:
    return json.dumps(value).replace('"', "")


PAGES = {
    PROJECT / "config" / "README.md": reference,
    PROJECT / "docs" / "libraries.md": as_markdown,
}

if __name__ == "__main__":
    SCHEMA_FILE.write_text(schema_text())
    for page, generate in PAGES.items():
        page.write_text(page.read_text().partition(MARKER)[0] + MARKER + generate())
