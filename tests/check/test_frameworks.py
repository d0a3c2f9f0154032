"""Real packages' known faults are found, and their sound scripts raise no false alarm and do no harm."""

import json
import os
import select
import socket
import subprocess

import layouts
import pytest
from advised import export_of
from checking import (
    OFFLINE,
    contents,
    copy_scripts,
    frameworks_python,
    kinds,
    python_of,
    report_of,
    watched_server,
    write_files,
)

from loaderbench.harness.install.environments import Environment

CHECKPOINTS = (
    "checkpoint-900/model.safetensors",
    "checkpoint-10/tokenizer.json",
    "final/tokenizer.json",
    "best.ckpt",
    "last.ckpt",
)


@pytest.fixture(scope="module")
def work(tmp_path_factory, python):
    folder = copy_scripts(tmp_path_factory.mktemp("frameworks") / "project")
    script = "import frameworks; frameworks.write_data(); frameworks.write_text()"
    subprocess.run([python, "-B", "-c", script], cwd=folder, env=os.environ | OFFLINE, check=True)
    write_files(folder / "runs", dict.fromkeys(CHECKPOINTS, "a month of training"))
    (folder / "runs" / "best.ckpt").chmod(0o640)
    return folder


@pytest.fixture(scope="module")
def python():
    return frameworks_python()


@pytest.mark.parametrize(("name", "faults"), [("resampled_shards", set()), ("unsplit_shards", {"repeated"})])
def test_webdataset(work, name, faults):
    options = "--ranks", "2", "--stream-seconds", "3"
    report = report_of(work, f"frameworks.py:{name}", *options, python=python_of("webdataset"))
    assert (kinds(report), report["error"]) == (faults, None)


# Each case is a command, where the libraries' caches lie, and a kernel.
TRAININGS = [
    ("--ranks 2 -- python frameworks.py trainer", None, "new"),
    ("-- python frameworks.py trainer", "..", "bare"),
    ("-- python frameworks.py lightning --ddp", None, "new"),
]
if "LOADERBENCH_FRAMEWORKS" in os.environ:
    TRAININGS.append(("-- python frameworks.py lightning", ".", "bare"))
    TRAININGS += [
        (f"-- python frameworks.py {framework}", caches, "new")
        for framework in ("trainer", "lightning")
        for caches in (".", "..")
    ]


@pytest.mark.parametrize(("command", "caches", "kernel"), TRAININGS)
def test_a_frameworks_script_passes_and_leaves_its_checkpoints(work, python, command, caches, kernel):
    homes = dict.fromkeys(("HF_HOME", "TORCH_HOME"), str((work / caches).resolve())) if caches else {}
    before = contents(work.parent)
    report = report_of(work, *command.split(), python=python, kernel=kernel, **OFFLINE, **homes)
    assert (kinds(report), report["error"], report["refusals"]) == (set(), None, [])
    assert contents(work.parent) == before
    assert [one["role"] for one in report["loaders"]] == ["training", "validation"]
    assert ("padded" in kinds(report, "note")) == ("--ddp" in command)  # a Trainer drops its padding


def test_no_library_changes_a_bucket_and_each_can_read_one(work, python):
    with watched_server() as (address, changes):
        report = report_of(work, "--", "python", "uploading.py", address, python=python, NO_GCE_CHECK="true")
    assert (report["error"].endswith("all were refused"), changes) == (True, []), report["error"]
    assert "A write through obstore was refused" in " ".join(report["refusals"])


def test_a_checkpoint_does_not_reach_s3_through_its_connector(work):
    code = "import s3torchconnector as s3, sys\n"
    code += "s3.S3Checkpoint('us-east-1', sys.argv[1]).writer('s3://models/best.pt').close()"
    keys = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}
    with watched_server() as (address, changes):
        report = report_of(work, "--", "python", "-c", code, address, python=python_of("s3connector"), **keys)
    assert ("through s3torchconnector was refused" in str(report["refusals"]), changes) == (True, [])


def test_aws_reads_by_default_and_uploads_only_when_it_is_allowed(work, python):
    with watched_server() as (address, changes):
        variables = {"AWS_ENDPOINT_URL": address, "AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}
        script = "aws s3 cp runs/best.ckpt s3://models/best.ckpt; aws s3 cp s3://data/shard.tar - && exit 3"
        refused = report_of(work, "--", "sh", "-c", script, python=python, **variables)
        assert (refused["error"].endswith("samples"), changes) == (True, []), refused["error"]
        report_of(work, "--allow", "aws", "--", "sh", "-c", script, python=python, **variables)
    assert changes == ["PUT /models/best.ckpt"]


# These take minutes more.
if "LOADERBENCH_FRAMEWORKS" in os.environ:

    def test_a_resume_that_replays_is_found_in_one_release_and_not_in_the_next(work, python):
        later = Environment.from_lock("hf_datasets", requirements=("torchdata==0.11.0",)).ensure()
        old, new = (
            report_of(work, "frameworks.py:hf_stream", python=str(one), **OFFLINE) for one in (python, later)
        )
        assert (kinds(old), kinds(new)) == ({"resume"}, set())
        assert "resume" not in {one["what"] for one in new["unchecked"]}

    @pytest.mark.parametrize(
        ("name", "faults"),
        [
            ("albumented", {"same_draws"}),
            *((name, set()) for name in ("timm_loader", "timm_repeats", "timm_one_iterator")),
        ],
    )
    def test_image_packages(work, python, name, faults):
        ranks = "1" if faults else "2"
        report = report_of(work, f"frameworks.py:{name}", "--ranks", ranks, python=python, **OFFLINE)
        assert (kinds(report), report["error"]) == (faults, None)

    def test_no_run_reaches_a_tracker(work, python):
        before = contents(work)
        with socket.create_server(("127.0.0.1", 0)) as server:
            variables = {"WANDB_BASE_URL": f"http://127.0.0.1:{server.getsockname()[1]}", **OFFLINE}
            report = report_of(work, "--", "python", "frameworks.py", "trackers", python=python, **variables)
            assert (report["error"], select.select([server], [], [], 0)[0]) == (None, [])
        assert contents(work) == before


def test_an_export_goes_into_lightning_as_it_is(python, tmp_path, monkeypatch):
    """Each image is a class of its own here, so that the labels tell which came."""
    monkeypatch.chdir(copy_scripts(tmp_path))
    pets = {"train": layouts.pets(20), "val": layouts.pets(5)}
    files = {f"{split}/{pet.id}/1.jpg": pet.file() for split in pets for pet in pets[split]}
    export_of(layouts.write(tmp_path / "pets", files), ".", size=32)
    subprocess.run([python, "exported_lightning.py"], env=os.environ | OFFLINE, check=True, timeout=300)
    first, second = (json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in (0, 1))
    for split, epoch in ((split, epoch) for split in pets for epoch in (0, 1)):
        assert sorted(first[f"{split} {epoch}"] + second[f"{split} {epoch}"]) == [*range(len(pets[split]))]
    assert first["train 0"] != first["train 1"]
