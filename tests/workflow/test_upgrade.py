"""The working folders of earlier releases, opened by this release and then by a later one."""

import re
import shutil
from types import SimpleNamespace

import pytest
import yaml
from released import SECOND_ARCHIVE, keeping_jpegs, released_folder, stored_files
from stored import as_number
from support import ONE_PASS

from loaderbench.files import PROJECT, read_json
from loaderbench.plan.history.versions import METHOD, version_of

MEASURED = ("results/stored/records", "results/stored/ceilings")
RELEASED_TABLES = ("measurements", "summary", "formats", "epochs", "ceilings", "claims")
COMPARED = [f"{name}.csv" for name in (*RELEASED_TABLES, "figures/local", "figures/remote")]
# These follow today's rule for verdicts, and the speed's column that the figures name.
JUDGED_ANEW = {"best", "verdict", "paper_verdict", "note", "value"}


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
    assert str(later) in folder.run("--help")  # which names the project that is in use
    note("commented", folder.run("summarise"))

    table = later / "src" / "loaderbench" / "plan" / "history" / "versions.toml"
    table.write_text(re.sub(r"(?m)^webdataset = \d+$", "webdataset = 9", table.read_text()))
    note("raised", folder.run("summarise"))

    helper = folder.path / "helpers" / "ordering.py"
    helper.write_text(
        "import random\n\ndef shuffled(n, seed):\n    return random.Random(seed).sample(range(n), n)\n"
    )
    one_pass = ["--config", *(f"{key}={value}" for key, value in ONE_PASS.items())]
    note("edited", folder.run("summarise", *one_pass))
    note("refreshed", folder.run("summarise", *one_pass, "refresh=true"))
    return SimpleNamespace(**steps)


@pytest.mark.parametrize("step", ["upgraded", "commented", "raised"])
def test_nothing_is_converted_or_measured(steps, step):
    now = getattr(steps, step)
    assert re.search(
        "0 to measure in 0 jobs, 5 measured before, 1 unsupported|Nothing to be done", now.output
    )
    assert (now.data, now.measured) == (steps.released.data, steps.released.measured)
    assert now.plan["edited"] == []


@pytest.mark.parametrize("name", COMPARED)
@pytest.mark.parametrize("step", ["upgraded", "commented", "raised"])
def test_every_row_and_column_is_still_in_the_tables(steps, step, name):
    before, after = steps.released.tables[name], getattr(steps, step).tables[name]
    kept = [column for column in before[0] if column not in JUDGED_ANEW]
    assert list(after[0])[: len(before[0])] == list(before[0])
    for then, now in zip(before, after, strict=True):
        assert [as_number(now[column]) for column in kept] == pytest.approx(
            [as_number(then[column]) for column in kept]
        )


def versions_in(rows):
    return [(row["library"], row["method"], row["adapter_version"], row["outdated"].lower()) for row in rows]


@pytest.mark.parametrize("name", ["measurements.csv", "summary.csv"])
def test_the_released_rows_are_of_version_1_and_outdated_until_refresh(steps, name):
    def measured(step):
        return versions_in(row for row in step.tables[name] if row["status"] != "unsupported")

    assert [row[1:] for row in measured(steps.raised)] == [("1", "1", "true")] * 5
    refreshed, method = measured(steps.refreshed), str(version_of(METHOD))
    assert {(row[1], row[3]) for row in refreshed} == {(method, "false")}
    # Its format's second version adds one.
    assert [row[2] for row in refreshed if row[0] == "webdataset"] == ["10"] * 2
    assert "Outdated: 5 cells" in steps.upgraded.output
    assert "Outdated" not in steps.refreshed.output


def test_refresh_converts_only_a_format_that_changed_and_keeps_all_that_was_stored(steps):
    assert steps.released.data.items() < steps.refreshed.data.items()
    made = steps.refreshed.data.keys() - steps.released.data.keys()
    [copy] = {path.parent.name for path in made if path.name == "copy.json"}
    assert all(copy in str(path) for path in made)
    assert any(path.suffix == ".tar" for path in made)
    assert steps.released.measured.items() < steps.refreshed.measured.items()
    new = steps.refreshed.measured.keys() - steps.released.measured.keys()
    assert sum(path.parent.name == "records" for path in new) == 5
    assert steps.refreshed.rows["webdataset s3"]["status"] == "ok"


def test_a_record_that_names_no_imports_is_trusted_until_it_is_measured_again(steps):
    assert steps.edited.measured == steps.released.measured
    assert steps.edited.rows["threads local"]["status"] == "invalid"
    assert steps.refreshed.rows["threads local"]["status"] == "ok"


def test_the_second_releases_folder_keeps_its_rows_through_new_locks_but_for_the_wrong_data(tmp_path):
    folder = released_folder(tmp_path / "work", SECOND_ARCHIVE)
    config = keeping_jpegs(yaml.safe_load(folder.config_file.read_text()))
    folder.config_file.write_text(yaml.safe_dump(config, sort_keys=False))
    later = copy_project(tmp_path / "later")
    for lock in ("webdataset.txt", "addons/simplejpeg.txt"):
        (later / "envs" / lock).write_text(f"# A comment.\n{(later / 'envs' / lock).read_text()}")
    folder.variables["PYTHONPATH"] = str(later / "src")
    before, ceilings = folder.rows(dataset="pets"), folder.table("ceilings.csv")
    records = folder.records()
    folder.run("summarise")
    after = folder.rows(dataset="pets")
    for column in ("record", "samples_per_s"):
        assert [row[column] for row in after] == [row[column] for row in before]
    changed = [row for row in after if row["library"] == "webdataset" or row["decoder"] == "simplejpeg"]
    assert [row["outdated"] for row in changed] == ["true"] * 3
    assert len(folder.table("ceilings.csv")) == len(ceilings)
    [twin] = folder.rows(dataset="twins", status="ok")
    assert folder.records().keys() - records.keys() == {f"{twin['record']}.json"}
