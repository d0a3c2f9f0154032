"""A random crop and the user's own function, on the user's own folder."""

import pytest
from mixed_images import write_deep_set, write_mixed_set
from support import PLUGINS, Folder, write_image_folder

from loaderbench.datasets import coco
from loaderbench.errors import UserError

FUNCTIONS = """
import io

from PIL import Image
from torchvision.transforms import v2

as_bytes = v2.Compose([v2.Resize((20, 30)), v2.PILToTensor()])


def with_boxes(image, target):
    return as_bytes(Image.open(io.BytesIO(image))), {**target, "boxes": target["boxes"] / 2}


def forgets_the_tensor(image):
    return image
"""
FAULTS = {"no_crop": "sampled images is cropped", "other_pixels": "wrong pixels for their id"}
DECODERS = ["torchvision", "opencv", "torchcodec", "draft", "simplejpeg"]
GRID = {"batch_size": 8, "workers": 0}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Measure faults under a random crop, and the user's functions. test_contract.py has the sound crop."""
    folder = Folder(tmp_path_factory.mktemp("transforms"))
    write_image_folder(folder.path / "pets", 60)
    write_mixed_set(folder.path / "mixed", 60, without=[".avif"])
    write_deep_set(folder.path / "deep", 24)
    coco.write_standin(folder.path / "signs", "train", 6, seed=0)
    (folder.path / "my functions.py").write_text(FUNCTIONS)
    pets = {"kind": "imagefolder", "path": "pets"}
    folder.output = folder.configure(
        libraries=["pytorch", "ffcv", *FAULTS],
        adapters={
            name: {"file": str(PLUGINS / "faulty.py"), "options": {"faults": [name]}} for name in FAULTS
        },
        datasets={
            "cropped": {"path": "mixed", "size": 48},
            "deep": {"path": "deep", "size": 48},
            "large": {"kind": "coco", "path": "signs", "size": 48},
            "shrunk": {"kind": "coco", "path": "signs", "size": 48, "store_size": 100},
            "resized": pets | {"transform": "my functions.py:as_bytes"},
            "wrong": pets | {"transform": "my functions.py:forgets_the_tensor"},
            "signs": {"kind": "coco", "path": "signs", "transform": "my functions.py:with_boxes"},
        },
        experiments={
            "mine": [
                GRID | {"dataset": "cropped", "library": list(FAULTS)},
                GRID | {"dataset": ["resized", "signs"], "library": ["pytorch", "ffcv"], "workers": 1},
                GRID
                | {"dataset": "cropped", "library": "pytorch", "decoder": DECODERS[:3], "tuning": "tuned"},
                GRID | {"dataset": "large", "library": "pytorch", "decoder": DECODERS[3:]},
                GRID | {"dataset": ["shrunk", "deep"], "library": "pytorch"},
                GRID | {"dataset": "resized", "library": "pytorch", "decoder": "draft"},
                GRID | {"dataset": "wrong", "library": "pytorch"},
            ]
        },
    ).run("summarise")
    return folder


def test_ingest_converts_nothing_and_names_what_it_skips(run):
    assert "60 images (real)\n" in run.output
    assert "cat/broken.jpg: it is not a JPEG" in run.output


def test_under_a_random_crop_the_pixels_are_still_checked(run):
    for fault, reason in FAULTS.items():
        [row] = run.rows(library=fault)
        assert (row["status"], reason in row["reason"]) == ("invalid", True), row["reason"]


def test_every_decoder_passes_the_checks_on_pixels(run):
    for decoder in DECODERS:
        [row] = (row for row in run.rows(decoder=decoder) if row["dataset"] != "resized")
        assert (row["status"], row["reason"], "pixels" in row["unchecked"]) == ("ok", "", False)
    assert run.rows(dataset="resized", decoder="draft")[0]["status"] == "unsupported"


def test_a_deep_set_is_loaded_and_checked_by_its_one_scale(run):
    [row] = run.rows(dataset="deep")
    assert (row["status"], "pixels" in row["unchecked"]) == ("ok", False)
    assert "The scale of deep: 0 is black and 4,095 is white" in run.output


def test_smaller_copies_say_so(run):
    [row] = run.rows(dataset="shrunk")
    assert (row["status"], row["store_size"]) == ("ok", "100")
    assert "stored with a shorter side of at most 100 pixels" in run.output


def test_under_the_users_function_the_rows_say_what_was_not_checked(run):
    rows = {row["dataset"]: row for row in run.rows(library="pytorch", workers=1)}
    assert {
        name: (row["status"], row["samples"], row["unchecked"].split("; ")[0]) for name, row in rows.items()
    } == {
        "resized": ("ok", "60", "pixels, shape and type"),
        "signs": ("ok", "6", "pixels, shape, type and boxes"),
    }
    assert "could not be checked" in run.output
    assert "must give a tensor" in run.rows(dataset="wrong")[0]["reason"]


def test_a_library_with_its_own_operators_cannot_call_it(run):
    assert {row["status"] for row in run.rows(library="ffcv")} == {"unsupported"}


def test_a_changed_function_concerns_its_own_cells_alone(run):
    before = run.planned_records()
    (run.path / "my functions.py").write_text(FUNCTIONS + "# changed\n")
    assert {key.partition("-")[0] for key in run.planned_records() - before} == {"resized", "signs", "wrong"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"transform": "imagnet"}, "Did you mean 'imagenet'"),
        ({"transform": "no.py:f"}, "no.py cannot be read"),
        ({"transform": "functions.py:with_box"}, "Did you mean 'with_boxes'"),
        ({"kind": "coco", "transform": "imagenet"}, "would lose boxes"),
        ({"path": "."}, "which is inside the data"),
    ],
)
def test_bad_settings_name_their_cause(folder, settings, message):
    (folder.path / "functions.py").write_text(FUNCTIONS)
    datasets = {"pets": {"kind": "imagefolder", "path": "pets"} | settings}
    with pytest.raises(UserError, match=message):
        folder.configure(datasets=datasets, experiments={"mine": {"dataset": "pets"}}).plan()
