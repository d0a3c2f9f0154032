"""What an earlier release stored, and what `loaderbench report` makes of it."""

import json
import shutil

import pytest
import yaml
from stored import (
    REFERENCE,
    VERSION1,
    assert_same_table,
    copy_of_version1,
    read_table,
    redraw_unrendered,
)

from loaderbench.analysis.claims import judge
from loaderbench.analysis.tables.folder import ResultsFolder
from loaderbench.config.experiments import Experiments
from loaderbench.config.loading import load_config
from loaderbench.errors import UserError
from loaderbench.plan.plan import Plan
from loaderbench.workload import CLASSIFICATION

FIGURES = ("fig02_timeline", "modes", "network")


@pytest.fixture(scope="module")
def redrawn(tmp_path_factory):
    folder = copy_of_version1(tmp_path_factory.mktemp("redrawn"))
    (folder / "measurements.csv").unlink()
    assert redraw_unrendered(folder) == folder / "report.html"
    return folder


def test_version_1_records_give_the_rows_that_they_gave_then(redrawn):
    then, now = read_table(VERSION1 / "measurements.csv"), read_table(redrawn / "measurements.csv")
    assert {row["status"] for row in then} == {"ok", "invalid", "failed", "unsupported"}
    # Version 1 gave a utilisation even for an epoch that is too short to have one.
    withheld = [
        old for old, new in zip(then, now, strict=True) if old["utilisation"] and not new["utilisation"]
    ]
    assert {row["consumer"] for row in withheld} == {"h100"}
    for row in withheld:
        row["utilisation"] = ""
    assert [{column: row[column] for column in then[0]} for row in now] == then


def test_the_tables_alone_redraw_the_same_figures(redrawn, tmp_path):
    folder = shutil.copytree(redrawn, tmp_path / "sent")
    for name in ("records", "ceilings", "figures"):
        shutil.rmtree(folder / name)
    (folder / "summary.csv").unlink()
    redraw_unrendered(folder)
    for name in ("summary.csv", "claims.csv", *(f"figures/{figure}.csv" for figure in FIGURES)):
        assert_same_table(redrawn / name, folder / name)


def test_no_reference_run_contradicts_a_claim_that_another_confirms():
    folders = map(ResultsFolder, REFERENCE)
    verdicts = [judge(folder.measurements, folder.plan.config)["verdict"] for folder in folders]
    for claim, found in enumerate(zip(*verdicts, strict=True), 1):
        assert not {"confirmed", "contradicted"} <= set(found), claim


def test_a_plan_that_only_describes_its_workers_in_words_still_tells_what_0_means(tmp_path):
    plan = json.loads((VERSION1 / "plan.json").read_text())
    plan["adapters"]["webdataset"]["declared"]["workers_mean"] = "threads; 0 is every core"
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    adapters = Plan.from_folder(tmp_path).adapters
    assert [name for name, one in adapters.items() if one.declared.zero_workers_use_every_core] == [
        "webdataset"
    ]


def test_a_version_1_record_of_a_loader_that_delivered_nothing_keeps_its_row(tmp_path):
    folder = copy_of_version1(tmp_path)
    path = next((folder / "records").glob("010-repeats-*"))
    record = json.loads(path.read_text())
    record["timings"][0]["timed"].update(epoch=[], size=[], requested=[], arrived=[], ended=[])
    path.write_text(json.dumps(record))
    assert ResultsFolder(folder).measurements.set_index("record").loc[path.stem, "status"] == "invalid"


def test_losing_some_records_loses_no_row(tmp_path):
    folder = copy_of_version1(tmp_path)
    next((folder / "records").iterdir()).unlink()
    assert len(ResultsFolder(folder).measurements) == len(read_table(VERSION1 / "measurements.csv"))


def test_an_interrupted_run_is_reported_as_far_as_it_came(tmp_path):
    folder = copy_of_version1(tmp_path)
    (folder / "measurements.csv").unlink()
    for path in sorted((folder / "records").iterdir())[1:]:
        path.unlink()
    redraw_unrendered(folder)
    assert "23 repetitions are not measured yet" in (folder / "report.html").read_text()


def test_the_repeating_config_gives_the_same_cells(redrawn):
    plan = Plan.from_folder(redrawn)
    config, defined = load_config([redrawn / "repeat.yaml"])
    experiments = Experiments(config, defined)
    cells = {cell.under(CLASSIFICATION) for name in experiments.run for cell in experiments.cells[name]}
    assert cells == {planned.cell for planned in plan.cells}
    assert config.model_dump(include={"datasets", "storage", "adapters", "repetitions"}) == (
        plan.config.model_dump(include={"datasets", "storage", "adapters", "repetitions"})
    )
    assert list(yaml.safe_load((redrawn / "repeat.yaml").read_text())["storage"]) == ["local", "s3"]


def with_keys(**changes):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | changes))


newer = with_keys(format_version=99)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("plan.json", lambda path: path.unlink(), "is no results folder"),
        ("plan.json", lambda path: path.write_text("{"), "is damaged"),
        ("plan.json", newer, "Upgrade loaderbench"),
        ("records/*", newer, "Upgrade loaderbench"),
        ("records/*", lambda path: path.write_text(""), "is damaged"),
        ("records/*pytorch*", with_keys(timings=[]), "is damaged: it is `ok`, but has no timings"),
        ("records/*pytorch*", with_keys(repetition="one"), "is damaged: Expected `int`.*repetition"),
        ("ceilings/*", with_keys(samples_per_s=0), "is damaged"),
        ("measurements.csv", lambda path: path.write_text("a;b\n1;2\n"), "is not as loaderbench wrote it"),
    ],
)
def test_a_folder_that_cannot_be_read_says_why(tmp_path, name, spoil, message):
    folder = copy_of_version1(tmp_path)
    spoil(next(folder.glob(name)))
    with pytest.raises(UserError, match=message):
        len(ResultsFolder(folder).measurements)
