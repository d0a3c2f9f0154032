"""A working folder of release 47b518d, opened by this release and then by a later one."""

import re
import shutil
from types import SimpleNamespace

import pytest
from released import released_folder, stored_files

from loaderbench.files import PROJECT, read_json
from loaderbench.plan.layout import TABLES

MEASURED = ("results/stored/records", "results/stored/ceilings")
COMPARED = [*TABLES, "figures/local.csv", "figures/remote.csv"]


def copy_project(path):
    """Copy what a run reads of the checkout, with a comment added to every source file."""
    for name in ("config", "envs", "profiles", "src", "workflow"):
        shutil.copytree(PROJECT / name, path / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(PROJECT / "Snakefile", path)
    for file in (
        file for pattern in ("*.py", "*.smk", "Snakefile", "*.toml") for file in path.rglob(pattern)
    ):
        file.write_text(f"# A comment.\n{file.read_text()}")
    return path


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """Take one folder through the steps of its life, and keep what it held after each."""
    folder = released_folder(tmp_path_factory.mktemp("released"))
    later = copy_project(tmp_path_factory.mktemp("later"))
    steps = {}

    def note(step, output=""):
        steps[step] = SimpleNamespace(
            output=output,
            data=stored_files(folder, "data"),
            measured=stored_files(folder, *MEASURED),
            tables={name: folder.table(name) for name in COMPARED},
            rows={f"{row['library']} {row['storage']}": row for row in folder.table()},
            plan=read_json(folder.results / "plan.json"),
        )

    note("released")
    note("upgraded", folder.run())

    folder.variables["PYTHONPATH"] = str(later / "src")
    note("commented", folder.run("summarise"))
    assert str(later / "Snakefile") in steps["commented"].output

    table = later / "src" / "loaderbench" / "plan" / "versions.toml"
    table.write_text(re.sub(r"(?m)^webdataset = \d+$", "webdataset = 9", table.read_text()))
    note("raised", folder.run("summarise"))

    helper = folder.path / "helpers" / "ordering.py"
    helper.write_text(
        "import random\n\ndef shuffled(n, seed):\n    return random.Random(seed).sample(range(n), n)\n"
    )
    note("refreshed", folder.run("summarise", "--config", "refresh=true"))
    return SimpleNamespace(**steps)


@pytest.mark.parametrize("step", ["upgraded", "commented", "raised"])
def test_nothing_is_converted_or_measured(steps, step):
    now = getattr(steps, step)
    assert "0 to measure in 0 jobs, 5 measured before, 1 unsupported" in now.output
    assert (now.data, now.measured) == (steps.released.data, steps.released.measured)
    assert now.plan["edited"] == []


@pytest.mark.parametrize("name", COMPARED)
@pytest.mark.parametrize("step", ["upgraded", "commented", "raised"])
def test_every_row_and_column_is_still_in_the_tables(steps, step, name):
    before, after = steps.released.tables[name], getattr(steps, step).tables[name]
    label = " It rests on outdated cells." * (step == "raised")  # which a claim's note gains
    assert [{column: row[column].removesuffix(label) for column in before[0]} for row in after] == before


def versions_in(rows):
    return [(row["library"], row["method"], row["adapter_version"], row["outdated"].lower()) for row in rows]


def test_the_released_rows_are_of_version_1(steps):
    assert {versions[1:] for versions in versions_in(steps.upgraded.rows.values())} == {("1", "1", "false")}
    assert "Outdated" not in steps.upgraded.output


@pytest.mark.parametrize("name", ["measurements.csv", "summary.csv"])
def test_a_raised_adapters_rows_are_outdated_until_refresh(steps, name):
    raised, refreshed = versions_in(steps.raised.tables[name]), versions_in(steps.refreshed.tables[name])
    assert [row for row in raised if row[-1] == "true"] == [("webdataset", "1", "1", "true")] * 2
    assert [row for row in refreshed if row[1:] != ("1", "1", "false")] == [
        ("webdataset", "1", "9", "false")
    ] * 2
    assert "Outdated: 2 cells" in steps.raised.output
    assert "Outdated" not in steps.refreshed.output


def test_refresh_reads_the_released_copies_and_uploads_and_keeps_the_old_records(steps):
    assert steps.refreshed.data == steps.released.data
    assert steps.released.measured.items() < steps.refreshed.measured.items()
    new = steps.refreshed.measured.keys() - steps.released.measured.keys()
    assert sorted(path.name.split("-")[1] for path in new) == ["threads", "webdataset", "webdataset"]
    assert steps.refreshed.rows["webdataset s3"]["status"] == "ok"


def test_mending_what_a_released_plugin_imports_changes_its_verdict(steps):
    assert steps.raised.rows["threads local"]["status"] == "invalid"
    assert steps.refreshed.rows["threads local"]["status"] == "ok"
    assert "Changed:  helpers/ordering.py" in steps.refreshed.output
