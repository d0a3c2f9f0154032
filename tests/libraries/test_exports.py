"""Each library's export runs in that library's environment, without loaderbench, from another folder."""

import json
import math
import os
import shutil
from collections import Counter
from pathlib import Path

import layouts
import pytest
from advised import export_of, run_with
from mixed_images import encoded
from PIL import Image

from loaderbench.harness.install.conda_forge import minio_program
from loaderbench.libraries import built_in, built_in_names
from loaderbench.libraries.shared.locations import credential_variables
from loaderbench.storage.embedded import BUCKET, running_minio
from loaderbench.system.scratch import scratch_folder
from loaderbench.workloads.images.advice.script import reads_in_place

# Two ranks divide it evenly, and its batches and shards do not.
IMAGES, BATCH_SIZE = 70, 4
LIBRARIES = os.environ.get("LOADERBENCH_LIBRARIES", " ".join(built_in_names())).split()
DARKEST, LEVELS_APART, BOX = 20, 3, (10, 20, 60, 70)
KINDS = [("jpg", "JPEG", None), ("png", "PNG", None), ("jpg", "JPEG", 6), ("gif", "GIF", None)]
LAUNCHES = {"alone": (1, 1), "two ranks": (2, 1), "two nodes": (2, 2)}
# Each case is a task, where the files lie and where they were timed, and a launch.
USUAL_CASE = "classes", "disk to bucket", "two ranks"
CASES = {
    "dali": ("boxes", "disk", "two ranks"),
    "ffcv": ("boxes", "disk", "two nodes"),
    "hub": ("boxes", "disk to bucket", "two ranks"),
    "litdata": ("classes", "disk to bucket", "two nodes"),
    "mosaic": ("classes", "disk to bucket", "two nodes"),
    "ray_data": ("classes", "disk to bucket", "two nodes"),
    "s3connector": ("classes", "bucket", "two ranks"),
    "spdl": ("classes", "bucket", "alone"),
    "torchdata": ("classes", "bucket", "two ranks"),
    "webdataset": ("boxes", "disk to bucket", "two ranks"),
}
FURTHER_CASES = [
    ("boxes", "disk", "alone"),
    ("classes", "disk", "two nodes"),
    ("boxes", "bucket", "two nodes"),
    USUAL_CASE,
]
# These switch a library's telemetry off, or concern it alone. Imports of OpenCV and torch set the last two.
OWN_VARIABLES = (
    "BUGGER_OFF",
    "HF_HUB_DISABLE_TELEMETRY",
    "LITDATA_",
    "RAY_",
    "S3_ENDPOINT_URL",
    "LD_LIB",
    "TORCHINDUCTOR",
)


def cases_of(library):
    """List a library's cases. In CI each has one, since all would take too long."""
    cases = [CASES.get(library, USUAL_CASE), *FURTHER_CASES * ("LOADERBENCH_LIBRARIES" in os.environ)]
    unsupported = built_in(library).unsupported
    return [
        case
        for case in dict.fromkeys(cases)
        if ("local" if case[1] == "disk" else "remote") not in unsupported
    ]


def files_of(task):
    """Return images of several formats, each of its own grey. With boxes, each has a white patch."""
    files, coco = (
        {},
        {"images": [], "annotations": [], "categories": [{"id": n, "name": f"c{n}"} for n in range(3)]},
    )
    for number in range(IMAGES):
        picture = Image.new("RGB", (120 + number, 90), (DARKEST + LEVELS_APART * number,) * 3)
        extension, *how = KINDS[number % len(KINDS)]
        name = f"{'images' if task == 'boxes' else f'c{number % 3}'}/a {number}.{extension}"
        if task == "boxes":
            picture.paste("white", BOX)
            coco["images"].append({"id": number, "file_name": name})
            coco["annotations"].append(
                {"image_id": number, "category_id": number % 3, "bbox": [*BOX[:2], 50, 50]}
            )
        files[name] = encoded(picture, *how)
    return files | ({"annotations.json": json.dumps(coco).encode()} if task == "boxes" else {})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("my images")
    for task in ("classes", "boxes"):
        layouts.write(root / task, files_of(task))
    return root


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bucket")
    with running_minio(minio_program(), folder / "minio", folder / "minio.log") as server:
        for task in ("classes", "boxes"):
            for name, content in files_of(task).items():
                server.bucket.s3.put_object(Bucket=BUCKET, Key=f"{task}/{name}", Body=content)
        yield server


def exported(library, task, place, data, server, folder):
    """Export the library's loader, move it, and give its user a home whose AWS profile runs a program."""
    source = f"s3://{BUCKET}/{task}" if place == "bucket" else data / task
    storage = "local" if place == "disk" else f"s3://{BUCKET}/{folder.name}"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, value in credential_variables(server.access).items():
            patch.setenv(name, value)
        export = export_of(source, library=library, storage=storage, batch_size=BATCH_SIZE, size=32)
    if place == "disk" and built_in(library).format == "files":
        assert reads_in_place(export.script.question, library)
    folder = shutil.move(folder / "out", folder / "elsewhere")
    shutil.copy(Path(__file__).with_name("export_checks.py"), folder)
    keys = {
        "Version": 1,
        "AccessKeyId": server.access.access_key,
        "SecretAccessKey": server.access.secret_key,
    }
    profile = f"[default]\ncredential_process = /bin/cat {folder}/keys.json\n"
    layouts.write(folder, {"keys.json": json.dumps(keys), "home/.aws/config": profile})
    return folder


def trained(library, folder, launch, epochs=2, seed=0):
    """Run the ranks, check that they left the user's files alone, and return their output and notes."""
    ranks, nodes = LAUNCHES[launch]
    with scratch_folder() as temporary:
        layouts.write(temporary, {"data/mine": "", "chunks/mine": ""})  # where LitData's writer works
        variables = {"TMPDIR": str(temporary), "AWS_CONFIG_FILE": str(folder / "home/.aws/config")}
        arguments = "export_checks.py", *map(str, (ranks, nodes, epochs, seed))
        output = run_with(library, *arguments, folder=folder, addons=["boto3"], variables=variables)
        assert len(list(temporary.glob("*/mine"))) == 2
        assert not list(temporary.glob("loader-*"))
    assert [path.name for path in (folder / "home").rglob("*")] == [".aws", "config"]
    return output, [json.loads((folder / f"rank-{rank}.json").read_text()) for rank in range(ranks)]


def numbers_in(epoch):
    """Return the number of each image in a rank's epoch, after checking its target."""
    numbers = []
    for level, label, is_framed in (sample for batch in epoch for sample in batch):
        numbers.append(round((level - DARKEST) / LEVELS_APART))
        assert (label, is_framed) == (numbers[-1] % 3, True)
    return numbers


@pytest.mark.parametrize(
    ("library", "task", "place", "launch"),
    [(library, *case) for library in LIBRARIES for case in cases_of(library)],
)
def test_each_rank_gets_its_share_in_each_epoch(library, task, place, launch, data, server, tmp_path):
    output, ranks = trained(library, exported(library, task, place, data, server, tmp_path), launch)
    assert "Traceback" not in output, output
    promised = math.ceil(IMAGES / len(ranks) / BATCH_SIZE)
    for rank in ranks:
        assert [rank["len"], *map(len, rank["epochs"])] == [promised] * 3
        assert numbers_in(rank["epochs"][0]) != numbers_in(rank["epochs"][1])
        assert [name for name in rank["changed"] if not name.startswith(OWN_VARIABLES)] == []
    for epoch in (0, 1):
        counts = Counter(number for rank in ranks for number in numbers_in(rank["epochs"][epoch]))
        missing, repeated = len(set(range(IMAGES)) - counts.keys()), counts.total() - len(counts)
        # Where ranks get whole shards, evening them out costs up to a batch.
        has_shards = "shard_mb" in built_in(library).write_options or library == "litdata"
        assert max(missing, repeated) <= BATCH_SIZE * (has_shards and len(ranks) > 1)
    if library in ("ffcv", "torchdata_nodes"):  # their threads hold batches, and one freed in the exit aborts
        assert output.count("Threads at exit: 1\n") == len(ranks), output
