"""A revision of the method outdates only the stored results that its fault may have touched."""

import contextlib

import pytest
from released import released_folder_without_plugins, second_folder_without_plugins

from loaderbench.analysis.tables import raw_tables
from loaderbench.files import read_json, write_json
from loaderbench.plan.history.revisions import RECORDS
from loaderbench.plan.stored.results import read_record

SLICED, SUSPENDED = {"yardstick_per_s": 2400}, {"disturbance": "suspended"}


def store(folder, *, storage="local", consumer="none", timed=None, **more):
    """Make every stored record one of that kind."""
    for path in folder.results.glob("records/*.json"):
        record = read_record(path)
        record["passes"] = [one | (timed or {}) for one in record["passes"]]
        record["storage"]["kind"], record["run"]["consumer"], record["machine"]["cores"] = (
            storage,
            consumer,
            2,
        )
        write_json(path, record | more)


def missing(plan, folder):
    paths = {path for planned in plan.cells for path in planned.files(plan.results)}
    return sorted(path.parent.name for path in paths if not (folder.path / path).exists())


@pytest.mark.parametrize(
    ("kind", "is_outdated"),
    [
        ({}, False),
        ({"consumer": "model", "timed": SUSPENDED}, False),
        ({"storage": "minio"}, False),
        ({"storage": "minio", "timed": SUSPENDED}, True),
        ({"storage": "s3"}, True),
        ({"consumer": "h100"}, True),
        ({"timed": SLICED}, True),
        ({"timed": SLICED, "revision": 2}, False),
        ({"timed": SLICED, "status": "invalid"}, False),
    ],
    ids=str,
)
def test_which_records_are_outdated_and_that_they_all_stay(tmp_path, raise_version, kind, is_outdated):
    store(folder := released_folder_without_plugins(tmp_path), **kind)
    before = folder.planned_records()
    raise_version("revision")
    plan = folder.plan()
    assert {planned.outdated for planned in plan.cells} == {is_outdated}
    assert (set(plan.by_record), missing(plan, folder)) == (before, [])


def test_refresh_measures_revised_records_and_ceilings_once(tmp_path, raise_version):
    store(folder := released_folder_without_plugins(tmp_path, refresh=True), timed=SLICED)
    for path in folder.results.glob("ceilings/*.json"):
        write_json(
            path, (ceiling := read_json(path)) | SLICED | {"machine": ceiling["machine"] | {"cores": 2}}
        )
    raise_version("revision")
    plan = folder.plan()
    assert missing(plan, folder) == ["ceilings"] * 3 + ["records"] * 3  # the decoding ceiling stays
    for path in (folder.path / path for planned in plan.cells for path in planned.files(plan.results)):
        first = path.with_stem(path.stem.removesuffix("-try2"))
        write_json(path, read_json(first) | {"revision": 2})
    again = folder.plan()
    assert (again.cells, any(planned.outdated for planned in again.cells)) == (plan.cells, False)


def test_a_revised_record_is_not_pooled_with_further_repetitions(tmp_path, raise_version):
    store(folder := released_folder_without_plugins(tmp_path, repetitions=2), timed=SLICED)
    raise_version("revision")
    plan = folder.plan()
    assert not any(planned.outdated for planned in plan.cells)
    assert missing(plan, folder).count("records") == 6


def test_a_released_folder_keeps_its_rows_and_only_the_sliced_ones_are_outdated(tmp_path):
    folder = second_folder_without_plugins(tmp_path)
    with contextlib.chdir(tmp_path):
        rows = raw_tables.measurements(plan := folder.plan())
    stored = {row["record"]: float(row["samples_per_s"]) for row in folder.table()}
    assert rows["samples_per_s"].tolist() == pytest.approx([stored[key] for key in rows["record"]])
    assert set(zip(rows["sliced"], rows["outdated"], strict=True)) == {(True, True), (False, False)}
    assert (rows["steady_samples_per_s"].notna().all(), missing(plan, folder)) == (True, [])


@pytest.mark.parametrize(
    ("run", "start", "format", "is_outdated"),
    [
        ({"device": "cuda", "consumer": "none"}, "warm", "files", True),
        ({"device": "cpu", "consumer": "model"}, "cold", "files", True),
        ({"device": "cpu", "consumer": "model"}, "warm", "beton", True),
        ({"device": "cpu", "consumer": "model"}, "warm", "files", False),
        ({"device": "cpu", "consumer": "none"}, "cold", "beton", False),
        (None, "warm", "tokens", False),  # a record of text
    ],
)
def test_the_fourth_revision_outdates_gpus_and_some_models(run, start, format, is_outdated):
    record = {"cell": {"start": start}, "data": {"format": format}} | ({"run": run} if run else {})
    assert RECORDS[4](record) == is_outdated
