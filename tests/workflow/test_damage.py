"""Our own files are damaged, or a run is killed, and no library is blamed."""

import os
import shutil

import pytest
from support import Folder

from loaderbench.files import files_in, read_json, write_json
from loaderbench.plan import adapters

FLAKY = """
from pathlib import Path
from loaderbench.libraries.pytorch import PyTorch

class Flaky(PyTorch):
    format = "flaky"
    unsupported = {"remot": "a slip of the pen"}

    def write(self, samples, folder):
        assert not Path(BROKEN).exists(), "the disk was away"
        super().write(samples, folder)

    def open(self, request):
        if Path(BROKEN).with_suffix(".later").exists():
            Path(request.location, "targets.json").unlink()
        return super().open(request)
"""


def configure(folder, libraries, **more):
    grid = {"dataset": "random", "batch_size": 4, "workers": 0}
    return folder.configure(
        libraries=libraries, datasets={"random": {"count": 12}}, experiments={"mine": grid}, **more
    )


def test_damaged_samples_and_copies_are_made_again(folder):
    configure(folder, ["pytorch", "webdataset"]).run("summarise")
    [images], [shard] = (
        folder.path.glob("data/samples/*/images.bin"),
        folder.path.glob("data/copies/*/files/*000.tar"),
    )
    [loose] = folder.path.glob("data/copies/*/files/images")
    whole = {path: path.read_bytes() for path in [images, shard, *files_in(loose)]}
    os.truncate(images, 1000)
    os.truncate(shard, 1000)
    shutil.rmtree(loose)
    assert folder.run("summarise", "-n", "--config", "repetitions=2").count("is made again") == 3
    assert images.stat().st_size == 1000
    output = folder.run("summarise", "--config", "repetitions=2")
    assert [row["status"] for row in folder.table()] == ["ok"] * 4
    assert {path: path.read_bytes() for path in whole} == whole
    for words in ("some of its files are cut off", "it lost 12 of its 13 files", "bytes"):
        assert output.count(words) == 1, output

    for pattern in ("data/*/*/*.json", "data/samples/*/index.jsonl", "results/test/*.json"):
        for path in folder.path.glob(pattern):
            path.write_text("")
    folder.run("summarise", "--config", "repetitions=3")
    assert [row["status"] for row in folder.table()] == ["ok"] * 6

    records = folder.records()
    (folder.results / "plan.json").write_text("")
    folder.run("summarise", "--config", "repetitions=3")
    assert (len(read_json(folder.results / "plan.json")["cells"]), folder.records()) == (2, records)


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    """Run a plugin whose conversion fails for now."""
    folder = Folder(tmp_path_factory.mktemp("flaky"))
    folder.broken = folder.path / "broken"
    folder.broken.touch()
    (folder.path / "flaky.py").write_text(f"BROKEN = {str(folder.broken)!r}\n{FLAKY}")
    folder.output = configure(folder, ["flaky"], adapters={"flaky": {"file": "flaky.py"}}).run("summarise")
    return folder


def test_the_run_names_a_mistyped_condition_and_ends_by_saying_that_nothing_is_ok(failed):
    assert "Did you mean 'remote'?" in failed.output
    assert failed.output.splitlines()[-2].startswith("No cell is ok")


def test_retry_works_at_once_after_a_kill_and_the_tables_count_the_attempts(failed):
    # This is the note that a run leaves if it is killed after the conversion has failed.
    [record] = (failed.results / "records").iterdir()
    marker = failed.path / "data" / "copies" / read_json(record)["data"]["copy"] / "copy.json"
    write_json(marker, {"status": "failed", "reason": "the disk was away"})
    failed.broken.rename(later := failed.broken.with_suffix(".later"))
    failed.run("summarise", "--config", "retry=true")
    [row] = failed.table()
    assert (row["status"], row["failed_attempts"]) == ("failed", "1")
    assert "copy was damaged during the measurement: it lost 1 of its 13 files" in row["reason"]

    later.unlink()
    assert "2 earlier attempts did not finish" in failed.run("summarise", "--config", "retry=true")
    for table in ("measurements.csv", "summary.csv"):
        assert [(row["status"], row["failed_attempts"]) for row in failed.table(table)] == [("ok", "2")]


def test_a_dry_run_builds_nothing_for_a_plugin(failed, tmp_path):
    folder = failed.copy_to(tmp_path / "copy")
    folder.variables["LOADERBENCH_CACHE"] = str(tmp_path / "cache")
    assert "flaky cannot be loaded before a build" in folder.run("--dry-run")
    assert not list(tmp_path.glob("cache/envs/*"))


def test_a_plugin_is_asked_again_if_its_cached_answer_is_damaged(failed, tmp_path, monkeypatch):
    monkeypatch.setattr(adapters, "cache_dir", lambda: tmp_path)
    records = failed.planned_records()
    [answer] = tmp_path.glob("plugins/*.json")
    answer.write_text("")
    assert failed.planned_records() == records
