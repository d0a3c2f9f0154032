"""Each library's export runs in that library's environment, without loaderbench, from another folder."""

import os
import shutil

import layouts
import pytest
from advised import export_of, run_with

from loaderbench.advise.script import Store
from loaderbench.harness.conda_forge import minio_program
from loaderbench.libraries import built_in, built_in_names
from loaderbench.libraries.shared.locations import credential_variables
from loaderbench.storage.embedded import BUCKET, running_minio

# Two ranks divide it evenly, and its batches and shards do not.
IMAGES, BATCH_SIZE = 70, 4
LIBRARIES = os.environ.get("LOADERBENCH_LIBRARIES", " ".join(built_in_names())).split()
TORCHRUN = "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone", "--local-addr=127.0.0.1"


def cases_of(library):
    """List (task, storage) for a library. In CI each has one, since all would take too long."""
    unsupported = built_in(library).unsupported
    places = [place for place in ("local", "remote") if place not in unsupported]
    if "LOADERBENCH_LIBRARIES" in os.environ:
        return [(task, place) for task in ("classes", "boxes") for place in places]
    # Those with their own operators move the boxes themselves.
    moves_boxes = "custom_transform" in unsupported or library in ("hub", "webdataset")
    return [("boxes" if moves_boxes else "classes", places[-1])]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, pets = tmp_path_factory.mktemp("my images"), layouts.pets(IMAGES)
    layouts.write(root / "classes", layouts.class_folders(pets, []))
    layouts.write(root / "boxes", layouts.voc(pets, layouts.pets(3, "v")))
    return root


@pytest.fixture(scope="module")
def access(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bucket")
    with running_minio(minio_program(), folder / "minio", folder / "minio.log") as server:
        yield server.access


@pytest.mark.parametrize(
    ("library", "task", "place"), [(library, *case) for library in LIBRARIES for case in cases_of(library)]
)
def test_two_ranks_get_each_sample_in_each_epoch(library, task, place, data, access, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    is_remote = place == "remote"
    asked = {"storage": "s3" if is_remote else "local", "batch_size": BATCH_SIZE, "size": 32}
    export = export_of(data / task, library=library, **asked)
    if is_remote:
        export.path.write_text(export.script.text(store=Store(f"s3://{BUCKET}/{library}-{task}", access)))
    folder = shutil.move(tmp_path / "out", tmp_path / "elsewhere")
    running = {"folder": folder, "addons": ["boto3"] * is_remote, "variables": credential_variables(access)}
    output = run_with(library, *TORCHRUN, "use_loader.py", **running)
    assert [output.count(f"Epoch {epoch}: {IMAGES // 2} samples") for epoch in (1, 2, 3)] == [2, 2, 2], output
