"""A release that changes a lock outdates the cells that use it, and their results stay."""

import contextlib
import shutil

import pytest
from released import pretend_measured, released_folder_without_plugins, second_folder_without_plugins

from loaderbench.analysis.tables import ceilings, raw_tables
from loaderbench.files import PROJECT
from loaderbench.harness.install import addons, conda_forge, environments
from loaderbench.plan.history import locks


@pytest.fixture
def change_lock(tmp_path_factory, monkeypatch):
    """Return a function that changes a copy of some locks, as a release would."""
    project = tmp_path_factory.mktemp("project")
    folder = shutil.copytree(PROJECT / "envs", project / "envs")
    for module in (addons, environments):
        monkeypatch.setattr(module, "LOCKS", folder)
    monkeypatch.setattr(conda_forge, "PROJECT", project)
    monkeypatch.setattr(locks, "HISTORY_FILE", project / "locks.json")
    shutil.copy(PROJECT / "src" / "loaderbench" / "plan" / "history" / "locks.json", project)

    def change_lock(*names, line="# changed", is_recorded=True):
        for path in map(folder.joinpath, names):
            path.write_text(f"{path.read_text().replace('==2025', '==2099')}{line}\n")
        if is_recorded:
            locks.record_locks()

    return change_lock


def brought_up_to_date(path, **settings):
    """Return the second release's folder, with a result by today's versions for every cell."""
    folder = second_folder_without_plugins(path, refresh=True, **settings)
    pretend_measured(folder, folder.plan())
    folder.config_file.write_text(folder.config_file.read_text().replace("refresh: true", "refresh: false"))
    return folder


def results_of(plan):
    return [(planned.records, planned.ceilings, planned.copy_key) for planned in plan.cells]


def outdated(plan):
    cells = (planned.cell for planned in plan.cells if planned.outdated)
    return {f"{cell.library} {cell.storage} {cell.decoder}{' resume' * cell.resume}" for cell in cells}


def test_the_history_ends_with_todays_locks():
    assert locks.unrecorded_locks() == {}, "run: python -m loaderbench.plan.history.locks"


@pytest.mark.parametrize("released", [released_folder_without_plugins, second_folder_without_plugins])
def test_a_released_folders_rows_stay_in_the_tables_after_each_change_of_every_lock(
    tmp_path, change_lock, released
):
    def tables_of(plan):
        with contextlib.chdir(tmp_path):
            rows = raw_tables.measurements(plan)
            return rows, ceilings.table(plan, rows)

    folder = released(tmp_path)
    before = tables_of(folder.plan())
    assert min(map(len, before)) >= 3
    every = "base.txt", "pytorch.txt", "webdataset.txt", "addons/simplejpeg.txt", "programs.toml"
    for is_recorded in (True, True, False):  # a release may be skipped, and a user may edit a checkout
        change_lock(*every, is_recorded=is_recorded)
        for then, now in zip(before, tables_of(folder.plan()), strict=True):
            assert now.equals(then.assign(outdated=True))


GRID = {"dataset": "pets", "batch_size": 4, "workers": 0}
MANY_CELLS = {
    "libraries": ["pytorch", "grain", "hf_datasets", "ffcv"],
    "experiments": {
        "stored": GRID | {"library": ["pytorch", "grain"], "storage": ["local", "s3"]},
        "decoded": GRID | {"library": ["pytorch", "ffcv"], "decoder": ["opencv", "simplejpeg"], "workers": 1},
        "resumed": GRID | {"library": "hf_datasets", "resume": [False, True]},
    },
}


@pytest.mark.parametrize(
    ("lock", "cells"),
    [
        ("hf_datasets.txt", {"hf_datasets local pillow", "hf_datasets local pillow resume"}),
        ("ffcv.toml", {"ffcv local opencv", "ffcv local simplejpeg"}),
        # The locks of PyTorch and FFCV hold these two packages themselves.
        ("addons/boto3.txt", {"grain s3 pillow"}),
        ("addons/opencv.txt", {"pytorch local opencv"}),
        ("addons/torchdata.txt", {"hf_datasets local pillow resume"}),
        ("addons/avif.txt", set()),
        ("programs.toml", {"pytorch s3 pillow", "grain s3 pillow"}),
    ],
)
def test_a_lock_outdates_exactly_the_cells_that_use_it(tmp_path, change_lock, lock, cells):
    folder = brought_up_to_date(tmp_path, **MANY_CELLS)
    before = folder.plan()
    assert outdated(before) == set()
    assert not any(planned.unsupported for planned in before.cells)
    change_lock(lock)
    after = folder.plan()
    assert (outdated(after), after.by_record.keys()) == (cells, before.by_record.keys())
    assert after.by_ceiling.keys() >= before.by_ceiling.keys()


def test_an_addon_that_a_library_takes_into_its_own_lock_is_still_found(tmp_path, change_lock):
    change_lock("addons/boto3.txt")
    folder = brought_up_to_date(tmp_path, **MANY_CELLS)
    before = folder.plan()
    change_lock("grain.txt", line="botocore==1")
    assert results_of(folder.plan()) == results_of(before)


def test_refresh_measures_by_a_higher_version_which_stays_after_the_next_change(tmp_path, change_lock):
    first = brought_up_to_date(tmp_path).plan()
    change_lock("base.txt", "pytorch.txt")
    second = (folder := brought_up_to_date(tmp_path)).plan()
    for then, now in zip(first.cells, second.cells, strict=True):
        is_changed = now.cell.library == "pytorch"
        assert (now.adapter_version - then.adapter_version, now.outdated) == (is_changed, False)
        assert (now.records != then.records) == is_changed
        assert now.ceilings["read"] == then.ceilings["read"]
        assert now.ceilings["decode"] != then.ceilings["decode"]
    change_lock("pytorch.txt")
    assert results_of(folder.plan()) == results_of(second)


def test_the_users_own_pins_still_measure_anew(tmp_path, change_lock):
    pinned = brought_up_to_date(tmp_path / "pinned", pins=["numpy==2"])
    before = pinned.plan()
    change_lock("pytorch.txt")
    assert results_of(pinned.plan()) == results_of(before)
    plan = second_folder_without_plugins(tmp_path / "not yet", pins=["numpy==2"]).plan()
    assert not any((tmp_path / "not yet" / plan.results.record(key)).exists() for key in plan.by_record)


def test_results_stay_when_the_addon_that_they_imported_has_left_the_cache(tmp_path):
    folder = second_folder_without_plugins(tmp_path)
    [planned] = (plan := folder.plan("decoded")).cells_in("decoded")
    [record] = planned.records
    stored = tmp_path / plan.results.record(record)
    stored.write_text(stored.read_text().replace("/cache/addons/", "/gone/addons/"))
    assert "/gone/addons/simplejpeg-" in stored.read_text()
    assert folder.plan("decoded").cells_in("decoded") == [planned]
