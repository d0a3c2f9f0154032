"""List what the built-in adapters declare, for `loaderbench libraries` and for docs/libraries.md."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

from loaderbench.api import Library
from loaderbench.harness.install.environments import LOCKS
from loaderbench.libraries import built_in, built_in_names
from loaderbench.libraries.text import TextLibrary
from loaderbench.terminal import text_table
from loaderbench.worker.describe import RESUME, unsupported_by

# Each ability's heading maps to the condition that an adapter names in `unsupported` if it lacks it.
ABILITIES = {
    **{"Disk": "local", "S3": "remote", "Detection": "detection", "Filter": "filtered"},
    **{"Ranks": "distributed", "0 workers": "workers=0", "Your transform": "custom_transform"},
    "Resume": RESUME,
}


def catalogue() -> list[dict[str, Any]]:
    """Return each built-in library's locked version, declarations and default options."""
    adapters = {name: built_in(name) for name in built_in_names()}
    return [
        {
            "name": name,
            "version": _locked_version(name, adapter.distribution),
            **{key: getattr(adapter, key) for key in ("label", "format", "maintained", "workers_mean")},
            **{key: getattr(adapter, key) for key in ("shuffles", "filters", "resumes", "departures")},
            "unsupported": unsupported_by(adapter),
            **{key: getattr(adapter, key) for key in ("last_release", "guide", "stock", "tuned")},
            "options": dataclasses.asdict(adapter.Options()),
        }
        for name, adapter in adapters.items()
    ]


def as_text() -> str:
    header, *rows = _ability_rows()
    return f"{text_table(header, rows)}\n\nFor text: {', '.join(built_in_names('text'))}"


def as_markdown() -> str:
    entries = catalogue()
    keys = ("name", "version", "format", "last_release")
    releases = [[*(entry[key] for key in keys), "yes" if entry["maintained"] else "no"] for entry in entries]
    uses = [
        [entry["name"], _workers(entry), entry["shuffles"], entry["filters"], entry["resumes"] or "no"]
        for entry in entries
    ]
    modes = [[entry["name"], f"[{entry['stock']}]({entry['guide']})", entry["tuned"]] for entry in entries]
    refusals = [
        [name, f"`{condition}`", reason]
        for name in built_in_names()
        for condition, reason in built_in(name).unsupported.items()
    ]
    departures = [[entry["name"], *pair] for entry in entries for pair in entry["departures"].items()]
    sections = {
        "Versions and formats": [["Name", "Version", "Format", "Last release", "Maintained"], *releases],
        "What each cannot do, and why": [["Name", "Condition", "Reason"], *refusals],
        "Each in both modes": [["Name", "Stock, and the page it follows", "Tuned also has"], *modes],
        "How each is used": [["Name", "`workers` are", "Shuffles", "Filters", "Resumes"], *uses],
        "Where we depart from a library's defaults": [["Name", "Setting", "Because"], *departures],
    }
    sections |= _text_sections()
    text = ""
    for heading, (header, *rows) in sections.items():
        table = markdown_table(header, [[f"`{name}`", *rest] for name, *rest in rows])
        text += f"\n## {heading}\n\n{table}\n"
    return text


def _text_sections() -> dict[str, list[list[str]]]:
    uses = [["Name", "Version", "How it is used, and the page it follows", "Resumes"]]
    limits, departures = [["Name", "Condition or guarantee", "Reason"]], [["Name", "Setting", "Because"]]
    for name in built_in_names("text"):
        adapter = built_in(f"text.{name}")
        assert issubclass(adapter, TextLibrary)
        version, use = _locked_version(name, adapter.distribution), f"[{adapter.stock}]({adapter.guide})"
        uses.append([name, version, use, adapter.resumes or "no"])
        limits += [
            [name, f"`{key}`", reason] for key, reason in {**adapter.unsupported, **adapter.lacks}.items()
        ]
        departures += [[name, *pair] for pair in adapter.departures.items()]
    return {
        "Text": uses,
        "Text: what each cannot do": limits,
        "Text: where we depart from the defaults": departures,
    }


def _workers(entry: dict[str, Any]) -> str:
    """Say what a library's workers are. The page explains the usual meaning once, above the table."""
    return "processes" if entry["workers_mean"] == Library.workers_mean else str(entry["workers_mean"])


def _ability_rows() -> list[list[str]]:
    rows = [["Name", "Version", "Format", "Maintained", *ABILITIES]]
    for entry in catalogue():
        supported = [condition not in entry["unsupported"] for condition in ABILITIES.values()]
        answers = ["yes" if answer else "no" for answer in (entry["maintained"], *supported)]
        rows.append([entry["name"], entry["version"], entry["format"], *answers])
    return rows


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _locked_version(name: str, distribution: str) -> str:
    paths = LOCKS / f"{name}.txt", LOCKS / f"{name}.toml"
    locks = "".join(path.read_text() for path in paths if path.exists())
    match = re.search(rf'(?:^|"){re.escape(distribution)}==([\w.+]+)', locks, re.MULTILINE)
    return match[1] if match else ""
