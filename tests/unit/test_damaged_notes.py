"""Whatever loaderbench reads back may be damaged. It is then made again, or gets a plain message."""

import json
import os
from pathlib import Path

import pytest
from released import second_folder_without_plugins

from loaderbench.config.datasets import Cifar10Settings
from loaderbench.datasets import sources
from loaderbench.datasets.ingest import are_samples_whole
from loaderbench.errors import UserError
from loaderbench.files import read_json, write_json
from loaderbench.jobs import cleaning
from loaderbench.jobs.preflight.inputs import check_data
from loaderbench.jobs.republishing import outputs_to_redo
from loaderbench.jobs.rules import prepare
from loaderbench.jobs.rules.stored_data import checked_outcome
from loaderbench.plan import layout
from loaderbench.plan.pending import find_pending
from loaderbench.plan.plan import Plan
from loaderbench.plan.stored.upgrade import DEPENDENCIES_FILE
from loaderbench.records import CellError
from loaderbench.report.page.advice import read_advice
from loaderbench.storage.remote_copy import _local_manifest


def with_wrong_values(content):
    first = json.loads(content.splitlines()[0])
    return json.dumps({key: [None] for key in first} if isinstance(first, dict) else first[:2]).encode()


DAMAGE = {
    "empty": lambda content: b"",
    "cut off": lambda content: content[: len(content) // 2],
    "zeroed in the middle": lambda content: content[:20] + bytes(10) + content[30:],
    "not text": lambda content: b"\xff\xfe\xff",
    "a list": lambda content: b"[1]",
    "other keys": lambda content: b'{"other": 1}',
    "wrong values": with_wrong_values,
    "nested too deeply": lambda content: b"[" * 100_000,
}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = second_folder_without_plugins(tmp_path_factory.mktemp("released"))
    folder.planned = folder.plan()
    return folder


@pytest.fixture
def plan(released, monkeypatch):
    monkeypatch.chdir(released.path)
    return released.planned.model_copy(update={"pending": list(released.planned.by_record)})


def damaged(path):
    """Damage a file in each way in turn, and then put it back."""
    whole = path.read_bytes()
    try:
        for name, damage in DAMAGE.items():
            path.write_bytes(damage(whole))
            yield name
    finally:
        path.write_bytes(whole)


@pytest.mark.parametrize("name", ["samples.json", "index.jsonl"])
def test_damaged_samples_pass_the_checks_before_a_run_and_are_ingested_again(released, plan, name):
    folder = plan.samples_folder("pets")
    images = (folder / "images.bin").read_bytes()
    for how in damaged(folder / name):
        assert not are_samples_whole(folder), how
        assert released.planned_records() == set(plan.by_record)
        assert check_data(plan)["pets"].count == 16
        assert list(find_pending(released.plan(forced=["measure"])).damage) == [folder / "samples.json"]
        prepare.ingest(plan, Path("log"), plan.sources["pets"].key)
        assert are_samples_whole(folder)
        assert (folder / "images.bin").read_bytes() == images


@pytest.mark.parametrize("pattern", [layout.COPY, layout.UPLOAD])
def test_a_damaged_marker_is_written_again_if_a_measurement_needs_it(released, plan, pattern):
    key = dict(next(iter(plan.by_upload.values())).copies())[pattern]
    marker, measured_again = layout.marker(pattern, key), released.plan(forced=["measure"])
    assert find_pending(measured_again).damage == {}
    for _ in damaged(marker):
        assert find_pending(plan).damage == {}
        assert find_pending(measured_again).damage == {marker: "its description is damaged"}
        with pytest.raises(CellError, match="was damaged earlier in this run"):
            checked_outcome(pattern, key)
        assert prepare.imports_of_copy(key) == {}
        assert "Nothing was removed" in cleaning.list_disk_use()


def test_a_damaged_manifest_is_made_again(plan):
    files = layout.files_of(next(iter(plan.by_upload.values())).copy_key)
    whole = read_json(path := files.with_name("manifest.json"))
    for _ in damaged(path):
        assert _local_manifest(files) == whole


def test_what_was_learnt_about_the_data_is_learnt_again(released, plan):
    for path in [Path("data/.readings.json"), *Path("results").glob(".samples/*.json")]:
        for _ in damaged(path):
            assert released.planned_records() == set(plan.by_record)
    write_json(path := Path("data/.readings.json"), dict.fromkeys(read_json(path), "no kind"))
    assert released.planned_records() == set(plan.by_record)


def test_a_damaged_record_or_ceiling_is_named_and_kept(released, plan):
    for path in plan.cells[0].files(plan.results):
        for _ in damaged(path):
            for target in ("local", "decoded"):  # its own, and another
                with pytest.raises(UserError, match=f"{path} is damaged.*Delete it"):
                    released.plan(target)
            assert path.exists()


def test_damaged_dependencies_are_named(released, plan):
    write_json(DEPENDENCIES_FILE, {"a record": {"files": {}, "origins": [], "thread_limits": {}}})
    for _ in damaged(DEPENDENCIES_FILE):
        with pytest.raises(UserError, match=f"{DEPENDENCIES_FILE} is damaged. Delete it"):
            released.plan()
    DEPENDENCIES_FILE.unlink()


def test_a_damaged_note_of_a_download_is_named(tmp_path):
    settings = Cifar10Settings(kind="cifar10", path=str(tmp_path))
    for number in range(1, 6):
        (tmp_path / f"data_batch_{number}.bin").write_bytes(bytes(3073))
    sources.remember_download(settings)
    for _ in damaged(tmp_path / sources.DOWNLOAD_NOTES):
        with pytest.raises(UserError, match=r"is damaged\. To keep your results"):
            sources.locate(settings)


def test_damaged_advice_is_named(tmp_path):
    advice = {"library": "pytorch", "shown": {"ladder": [], "lines": {"Choice": "it"}, "remarks": []}}
    write_json(path := tmp_path / "advice.json", advice)
    assert read_advice(path) == advice
    for _ in damaged(path):
        with pytest.raises(UserError, match=r"is damaged\. Repeat"):
            read_advice(path)


def test_a_damaged_plan_is_named_and_the_next_run_writes_it(plan):
    assert outputs_to_redo(plan, []) == []
    assert outputs_to_redo(plan, [plan.results.record("deleted")]) == plan.results.tables
    for _ in damaged(plan.results.plan):
        assert outputs_to_redo(plan, []) == plan.results.tables
        with pytest.raises(UserError, match="is damaged"):
            Plan.from_folder(plan.results.folder)


@pytest.mark.parametrize("part", ["sources", "adapters"])
def test_a_plan_whose_cells_name_what_it_lacks_is_damaged(plan, tmp_path, part):
    write_json(path := tmp_path / "plan.json", read_json(plan.results.plan) | {part: {}})
    with pytest.raises(UserError, match="is damaged"):
        Plan.load(path)


def test_a_table_or_a_figure_that_is_cut_off_is_written_again(plan):
    (figure := plan.results.figure("local", "png")).parent.mkdir()
    figure.write_bytes(b"\x89PNG")
    os.truncate(table := plan.results.folder / "passes.csv", 50)
    assert outputs_to_redo(plan, []) == [figure, table]
