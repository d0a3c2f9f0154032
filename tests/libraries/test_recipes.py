"""Each library's recipe runs as one file in that library's environment, without loaderbench."""

import json
import os
import socket
import subprocess

import pytest
from PIL import Image
from support import write_image_folder

from loaderbench.advise.joining import joined, recipe_of
from loaderbench.datasets import coco
from loaderbench.files import PACKAGE
from loaderbench.harness.addons import addon_folders
from loaderbench.harness.conda_forge import minio_program
from loaderbench.harness.environments import Environment
from loaderbench.harness.isolation import ONE_THREAD
from loaderbench.libraries import built_in, built_in_names
from loaderbench.libraries.shared.locations import credential_variables
from loaderbench.storage.embedded import BUCKET, running_minio
from loaderbench.system.scratch import scratch_folder

# Two ranks divide it evenly, and its batches and shards do not.
IMAGES = 70
SMALL = {"BATCH_SIZE": 4, "SIZE": 32, "WORKERS": 1}
LIBRARIES = os.environ.get("LOADERBENCH_LIBRARIES", " ".join(built_in_names())).split()
QUICK_IMPORTS = "import atexit, gc; gc.set_threshold(100_000); atexit.register(gc.freeze)\n"
# Registered first, so it runs last. One write, so that the ranks' lines cannot mix.
COUNT_THREADS = """\
import os, threading
atexit.register(lambda: os.write(1, b"Threads at exit: %d\\n" % threading.active_count()))
"""
CALL_OF_MAIN = "    main(convert, open_loader)\n"
# Imports take most of a rank's time, so the first rank forks the second after them.
# That is unsafe once a library has started threads, and then the second rank starts afresh.
TWO_RANKS = """\
    if os.environ["RANK"] == "1":
        sys.exit(main(convert, open_loader))
    import torch._dynamo  # for DistributedDataParallel

    second = {"RANK": "1", "LOCAL_RANK": "1"}
    if len(os.listdir("/proc/self/task")) > 1:
        pid = os.posix_spawn(sys.executable, [sys.executable, *sys.argv], os.environ | second)
    elif (pid := os.fork()) == 0:
        os.environ.update(second)
        sys.exit(main(convert, open_loader))
    main(convert, open_loader)
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
"""
# Each picture is grey with a white box, so a box that did not follow its image would frame grey.
CHECK_BOXES = """
_on_device = on_device
def on_device(batches, device):
    for images, targets in _on_device(batches, device):
        for image, target in zip(images, targets, strict=True):
            [(left, top, right, bottom)], [label] = target["boxes"].round().int().tolist(), target["labels"]
            assert image[:, top + 2 : bottom - 2, left + 2 : right - 2].min() > 1.5 and label == 1
        yield images, targets
"""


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
    """Write the class folders and the COCO export that every recipe reads."""
    root = tmp_path_factory.mktemp("my images")
    write_image_folder(root / "classes", IMAGES)
    (root / "boxes").mkdir()
    content = {"images": [], "annotations": [], "categories": [{"id": id, "name": id} for id in (9, 3)]}
    for id in range(IMAGES):
        (picture := Image.new("RGB", (120 + id, 90), "grey")).paste("white", (10, 20, 60, 70))
        picture.save(root / "boxes" / f"{id}.jpg")
        content["images"].append({"id": id, "file_name": f"C:\\export\\{id}.jpg"})
        content["annotations"].append({"image_id": id, "category_id": 9, "bbox": [10, 20, 50, 50]})
    (root / "boxes.json").write_text(json.dumps(content))
    return root


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    """Start a MinIO, and yield the variables that point a recipe to it."""
    folder = tmp_path_factory.mktemp("bucket")
    with running_minio(minio_program(), folder / "minio", folder / "minio.log") as server:
        yield credential_variables(server.access)


def run(library, script, *arguments, home, addons=(), variables=(), status=0):
    environment = Environment.from_lock(library)
    (home / ".activeloop").mkdir(parents=True, exist_ok=True)  # so that Hub looks for no newer version
    (home / ".activeloop" / "pypi_version.json").write_text('["0.0.0", 1e18]')
    private = {
        "HOME": str(home),
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
        "PYTHONPATH": os.pathsep.join(map(str, addon_folders(addons, environment))),
    }
    with scratch_folder() as temporary, (log := home / "log").open("w") as output:
        done = subprocess.run(
            ["timeout", "300", environment.ensure(), script, *arguments],
            env=os.environ | ONE_THREAD | private | {"TMPDIR": str(temporary)} | dict(variables),
            stdout=output,
            stderr=output,
        )
    assert done.returncode == status, log.read_text()
    return log.read_text()


@pytest.mark.parametrize(
    ("library", "task", "place"), [(library, *case) for library in LIBRARIES for case in cases_of(library)]
)
def test_two_ranks_get_each_sample_in_each_epoch(library, task, place, data, bucket, tmp_path):
    is_remote = place == "remote"
    store = f"s3://{BUCKET}/{library}-{task}" if is_remote else str(tmp_path / "store")
    settings = SMALL | {"SOURCE": str(data / task), "STORE": store, "IN_PLACE": not is_remote}
    if task == "boxes":
        settings |= {"DETECTION": True, "RANDOM_CROP": False, "ANNOTATIONS": str(data / "boxes.json")}
    body, start = joined(library, settings, uses_bucket=is_remote).split("if __name__")
    assert start.endswith(CALL_OF_MAIN)
    ending = f"if __name__{start.removesuffix(CALL_OF_MAIN)}{TWO_RANKS}"
    (script := tmp_path / "use_loader.py").write_text(
        body.replace("annotations\n", f"annotations\n{QUICK_IMPORTS}{COUNT_THREADS}", 1)
        + CHECK_BOXES * (task == "boxes")
        + ending
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1]), "WORLD_SIZE": "2"}
    variables = group | bucket | {"RANK": "0", "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "2"}
    output = run(library, script, home=tmp_path, addons=["boto3"] * is_remote, variables=variables)
    assert all(f"Epoch {epoch}: {IMAGES} samples" in output for epoch in (1, 2)), output
    if library == "torchdata_nodes":  # its threads hold batches, and freeing one during the exit aborts
        assert output.count("Threads at exit: 1\n") == 2, output


def test_a_recipe_reads_in_place_notices_changes_and_keeps_the_class_numbers(tmp_path):
    train, val, store = write_image_folder(tmp_path / "train", 9), tmp_path / "val", tmp_path / "store"
    (val / "guinea pig").mkdir(parents=True)
    (val / "guinea pig" / "1.jpg").write_bytes((train / "cat" / "3.jpg").read_bytes())
    arguments = recipe_of("pytorch"), train, store, "--epochs", "1", "--validation", val

    assert "Epoch 1: 9 samples\nValidation: 1 samples" in run("pytorch", *arguments, home=tmp_path)
    assert len(list(store.glob("*/images/*/*.jpg"))) == 3  # the PNGs alone
    (train / "ant").mkdir()
    (train / "ant" / "1.jpg").write_bytes((train / "cat" / "3.jpg").read_bytes())
    (val / "guinea pig").rename(val / "hamster")
    output = run("pytorch", *arguments, home=tmp_path, status=1)
    assert "Epoch 1: 10 samples" in output
    assert "The class 'hamster' is not among the training classes" in output
    assert json.loads((store / "classes.json").read_text()) == ["cat", "dog", "guinea pig", "ant"]


SAME_PIXELS = """
import importlib, sys
sys.path[:0] = sys.argv[1:3]
import numpy as np
from loaderbench.api import Normalize, RandomResizedCrop
from loaderbench.libraries.shared import transform
from loaderbench.worker.transforms import make_transform

jpeg, part = open(sys.argv[3], "rb").read(), (101, 50, 400, 333)
transform.random_part = lambda *_: part
for decoder in sys.argv[4:]:
    recipe = importlib.import_module(f"with_{decoder}")
    recipe.random_part, recipe.FLIP = transform.random_part, 0
    steps = RandomResizedCrop(32), Normalize(recipe.MEAN, recipe.STD)
    timed, _ = make_transform(steps, decoder, yields_bytes=True)(jpeg, 0)
    print(decoder, np.array_equal(recipe.decode(jpeg, 0)[0], timed))
"""


def test_a_recipe_decodes_to_the_very_pixels_that_were_timed(tmp_path):
    decoders = ["pillow", "draft", "simplejpeg", "opencv", "torchcodec", "torchvision"]
    for decoder in decoders:
        text = joined("pytorch", SMALL | {"DECODER": decoder}, uses_bucket=False)
        (tmp_path / f"with_{decoder}.py").write_text(text)
    coco.write_standin(tmp_path, "val", 1, seed=0)
    (script := tmp_path / "check.py").write_text(SAME_PIXELS)
    arguments = tmp_path, PACKAGE.parent, next(tmp_path.glob("val2017/*.jpg")), *decoders
    output = run("pytorch", script, *arguments, home=tmp_path, addons=decoders)
    assert output.splitlines() == [f"{decoder} True" for decoder in decoders]
