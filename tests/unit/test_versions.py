"""What the planner keeps, marks as outdated and measures again, in the folder of an earlier release."""

from types import SimpleNamespace

import pytest
from released import released_folder_without_plugins

from loaderbench.files import file_digest, read_json, write_json
from loaderbench.harness.launch.isolation import isolated_variables
from loaderbench.plan.reuse.dependencies import dependencies_of
from loaderbench.plan.stored.upgrade import DEPENDENCIES_FILE


def states(folder, *targets):
    """Return each cell's versions, whether it is outdated, and how many of its records are missing."""
    return {
        f"{planned.cell.library} {planned.cell.storage}": (
            planned.method,
            planned.adapter_version,
            planned.outdated,
            sum(not (folder.results / "records" / f"{key}.json").exists() for key in planned.records),
        )
        for planned in folder.plan(*targets).cells
    }


def missing_files(folder):
    plan = folder.plan()
    copies = [f"data/copies/{planned.copy_key}" for planned in plan.cells]
    results = [path for planned in plan.cells for path in planned.files(plan.results)]
    return {str(path) for path in [*copies, *results] if not (folder.path / path).exists()}


CURRENT, OUTDATED = (1, 1, False, 0), (1, 1, True, 0)


@pytest.mark.parametrize(
    ("part", "pytorch"),
    [("webdataset", CURRENT), ("tar", CURRENT), ("writing", OUTDATED), ("method", OUTDATED)],
)
def test_a_raised_version_outdates_its_cells_and_needs_nothing_made(tmp_path, raise_version, part, pytorch):
    folder = released_folder_without_plugins(tmp_path)
    assert set(states(folder).values()) == {CURRENT}
    before = folder.plan().cells
    raise_version(part)
    raise_version(part)  # a release may be skipped
    assert states(folder) == {
        "pytorch local": pytorch,
        "webdataset local": OUTDATED,
        "webdataset s3": OUTDATED,
    }
    assert missing_files(folder) == set()
    assert [planned.ceilings for planned in folder.plan().cells] == [planned.ceilings for planned in before]


@pytest.mark.parametrize(
    ("part", "measured", "made"),
    [
        ("webdataset", (1, 2, False, 1), {"records": 2}),
        ("tar", (1, 2, False, 1), {"records": 2, "ceilings": 2, "copies": 1}),
        ("method", (2, 1, False, 1), {"records": 3, "ceilings": 4}),
    ],
)
def test_refresh_makes_only_what_the_version_concerns(tmp_path, raise_version, part, measured, made):
    folder = released_folder_without_plugins(tmp_path, refresh=True)
    assert missing_files(folder) == set()
    raise_version(part)
    assert states(folder)["webdataset s3"] == measured
    kinds = [path.split("/")[-2] for path in missing_files(folder)]
    assert {kind: kinds.count(kind) for kind in kinds} == made


def test_refresh_keeps_the_outdated_cells_of_other_targets(tmp_path, raise_version):
    folder = released_folder_without_plugins(tmp_path, refresh=True)
    raise_version("webdataset")
    assert states(folder, "remote") == {
        "pytorch local": CURRENT,
        "webdataset local": OUTDATED,
        "webdataset s3": (1, 2, False, 1),
    }


def test_an_outdated_cell_that_gets_more_repetitions_is_measured_anew_as_a_whole(tmp_path, raise_version):
    folder = released_folder_without_plugins(tmp_path, repetitions=3)
    raise_version("webdataset")
    found = states(folder)
    assert (found["pytorch local"], found["webdataset local"]) == ((1, 1, False, 2), (1, 2, False, 3))


@pytest.mark.parametrize(("retry", "expected"), [(False, OUTDATED), (True, (1, 2, False, 1))])
def test_an_outdated_failure_is_retried_by_the_current_version(tmp_path, raise_version, retry, expected):
    folder = released_folder_without_plugins(tmp_path, retry=retry)
    [path] = (
        folder.results / "records" / f"{key}.json"
        for key in folder.plan("remote").cells_in("remote")[0].records
    )
    write_json(path, read_json(path) | {"status": "failed"})
    raise_version("webdataset")
    found = states(folder)
    assert (found["webdataset s3"], found["webdataset local"]) == (expected, OUTDATED)


def test_a_changed_thread_limit_needs_a_new_attempt_and_undoing_it_finds_the_old_one(
    tmp_path, raise_version, monkeypatch
):
    folder = released_folder_without_plugins(tmp_path)

    def planned_key():
        return folder.plan().cells[0].records[0]

    def store(key):
        dependencies = dependencies_of({}, [], (plan := folder.plan()).thread_limits, plan.variables)
        write_json(
            records / f"{key}.json", read_json(records / f"{first}.json") | {"dependencies": dependencies}
        )

    records, first = folder.results / "records", planned_key()
    store(first)
    monkeypatch.setenv("OMP_NUM_THREADS", "7")  # every loader gets 1, whatever the user set
    assert planned_key() == first
    monkeypatch.setenv("RAYON_NUM_THREADS", "7")
    assert (planned_key(), folder.plan().changed) == (f"{first}-try2", ["RAYON_NUM_THREADS"])
    store(planned_key())
    assert planned_key() == f"{first}-try2"
    monkeypatch.delenv("RAYON_NUM_THREADS")
    assert planned_key() == first
    for name in ("MALLOC_ARENA_MAX", "LITDATA_TOKEN", "MY_PLUGINS_OWN", "GLOBAL_RANK"):
        monkeypatch.setenv(name, "2")
    assert (planned_key(), folder.plan().variables) == (f"{first}-try3", {"MALLOC_ARENA_MAX": "2"})


def test_the_dependencies_that_the_second_release_noted_for_a_record_still_count(tmp_path, raise_version):
    folder = released_folder_without_plugins(tmp_path)
    first = folder.plan().cells[0].records[0]
    (helper := tmp_path / "helper.py").write_text("SIZE = 1")
    noted = {"files": {"helper.py": file_digest(helper)}, "origins": [], "thread_limits": {}}
    write_json(tmp_path / DEPENDENCIES_FILE, {f"results/stored/records/{first}.json": noted})
    assert folder.plan().cells[0].records == [first]
    helper.write_text("SIZE = 2")
    assert (folder.plan().cells[0].records, folder.plan().changed) == ([f"{first}-try2"], ["helper.py"])
    (tmp_path / DEPENDENCIES_FILE).unlink()
    assert folder.plan().cells[0].records == [first]


def test_a_loader_inherits_the_users_variables_but_no_launchers(tmp_path, monkeypatch):
    passed, held_back = {"MALLOC_ARENA_MAX", "MY_PLUGINS_OWN"}, {"GLOBAL_RANK", "NNODES"}
    for name in passed | held_back:
        monkeypatch.setenv(name, "2")
    assert (
        isolated_variables(tmp_path, None, SimpleNamespace(file=None)).keys() & (passed | held_back) == passed
    )
