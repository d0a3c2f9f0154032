"""Promises about the source itself."""

import json
import re
import subprocess
import sys

import pytest
from support import Folder

from loaderbench.check.report import KINDS
from loaderbench.config.loading import load_config
from loaderbench.files import PACKAGE, PROJECT
from loaderbench.libraries import all_names, built_in
from loaderbench.plan.reference import MARKER, PAGES


def test_the_api_and_the_adapters_import_only_the_standard_library():
    script = (
        "import loaderbench.records, loaderbench.libraries as all\n"
        "print(len([all.built_in(name) for name in all.built_in_modules()]))"
    )
    command = [sys.executable, "-S", "-c", script]
    done = subprocess.run(command, env={"PYTHONPATH": str(PROJECT / "src")}, capture_output=True, text=True)
    assert (done.stderr, int(done.stdout) >= 7) == ("", True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_generated_docs_are_current(page):
    assert page.read_text().partition(MARKER)[2] == PAGES[page](), "run: python -m loaderbench.plan.reference"


def test_each_kind_of_finding_has_a_row_in_the_docs():
    rows = re.findall(r"(?m)^\| `(\w+)` \|", (PROJECT / "docs" / "check.md").read_text())
    assert set(KINDS) - set(rows) == set()


def test_a_library_is_an_adapter_and_a_lock():
    entries = json.loads(subprocess.check_output([*Folder.COMMAND, "libraries", "--json"]))
    today = load_config([PROJECT / "config" / "today.yaml"])[0].libraries
    assert {entry["name"] for entry in entries} >= set(today)
    assert len({built_in(entry["name"]).colour for entry in entries}) == len(entries) >= 16
    for entry in entries:
        assert all(entry[key] for key in ("version", "label", "format", "shuffles", "filters")), entry


def test_only_the_adapters_the_claims_and_the_advices_baseline_name_a_library():
    names = set(all_names()) - {"grain", "memmap", "pytorch"}  # plain words, and the baseline
    for path in PACKAGE.rglob("*.py"):
        parts = {*path.relative_to(PACKAGE).parts, path.stem}
        if parts.isdisjoint({"libraries", "claims", "check"}):
            # Users' data comes as WebDataset's shards too, and from the Hugging Face Hub.
            formats = {"webdataset", "hub"} if parts & {"datasets", "data", "cli", "text"} else set()
            assert (names - formats).isdisjoint(re.findall(r"\w+", path.read_text().lower())), path
