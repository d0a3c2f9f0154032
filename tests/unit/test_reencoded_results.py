"""The results that release 5eaf8ea measured on JPEGs made of BMPs stay readable, and say so."""

import contextlib

import pytest
from released import SECOND_ARCHIVE, released_folder, second_folder_without_plugins

from loaderbench.analysis.compare.comparison import Comparison
from loaderbench.analysis.compare.slowdown import UNDECIDED, rule_on
from loaderbench.analysis.tables.folder import ResultsFolder
from loaderbench.files import read_json, remove, write_json
from loaderbench.jobs.rules.publish import redraw
from loaderbench.plan.stored.reencoded import keep_reencoded_results
from loaderbench.report.footnote import footnote

SAID = "pets was measured on re-encoded JPEGs"


@pytest.fixture
def folder(tmp_path):
    return released_folder(tmp_path / "a", SECOND_ARCHIVE)


def formats_in(path):
    return set(ResultsFolder(path).measurements["store_format"].fillna(""))


def test_the_table_the_footnote_and_the_report_say_so(folder):
    assert SAID in redraw(folder.results).read_text()
    assert {row["store_format"] for row in folder.table()} == {"jpeg"}
    results = ResultsFolder(folder.results)
    assert SAID in footnote(results.measurements, results.plan)


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("Ingested pets: 16 images (real), 16 converted to RGB JPEG", "jpeg"),
        ("Ingested pets: 16 images (real)", ""),
        (None, "unknown"),
    ],
)
def test_without_the_samples_and_the_records_their_log_tells(folder, log, expected):
    [samples] = (folder.path / "data" / "samples").iterdir()
    remove(samples)
    remove(folder.results / "records")
    if log:
        (logs := folder.results / "logs" / "ingest").mkdir(parents=True)
        (logs / f"{samples.name}.log").write_text(log)
    assert formats_in(folder.results) == {expected}


def test_compare_does_not_take_them_for_the_files_own_bytes(folder, tmp_path):
    plan = read_json(path := released_folder(tmp_path / "b", SECOND_ARCHIVE).results / "plan.json")
    plan["sources"]["pets"]["store_format"] = ""
    write_json(path, plan)
    comparison = Comparison(ResultsFolder(folder.results), ResultsFolder(path.parent))
    assert f"A and B did not load the same images of pets.\nIn A, {SAID}" in comparison.as_text()
    status, text = rule_on(comparison, 99)
    assert (status, "only one run re-encoded pets" in text) == (UNDECIDED, True)


def test_a_run_on_the_files_own_bytes_keeps_them_in_a_folder_of_their_own(tmp_path):
    folder = second_folder_without_plugins(tmp_path, datasets={"pets": {"path": "pets.zip", "size": 32}})
    before, plan = ResultsFolder(folder.results).measurements, folder.plan()
    assert not any((folder.path / path).exists() for cell in plan.cells for path in cell.files(plan.results))
    with contextlib.chdir(folder.path):
        keep_reencoded_results(plan)
        plan.save()
    remove(folder.path / "data")
    kept = ResultsFolder(folder.results / "reencoded")
    assert kept.has_records
    assert kept.measurements.equals(before)
    assert formats_in(kept.path) == {"jpeg"}
