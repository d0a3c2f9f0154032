"""The export holds the timed modules as they are, and lists what `inspect` reads."""

import ast
import importlib
import json
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import layouts
import mixed_images
import pytest
from advised import export_of, listed, question_for
from support import write_image_folder

from loaderbench.advise.choice import Setup
from loaderbench.advise.export import write_export
from loaderbench.datasets.inspection import inspect_path
from loaderbench.errors import UserError
from loaderbench.files import PACKAGE, files_in
from loaderbench.libraries import built_in_names
from loaderbench.workloads.images.advice.script import ImageScript

OUT, IMAGES = Path("out"), Path("out/loader/files/images")
DATALOADER = Setup("pytorch", 1)
OWN_TRANSFORM = "def augment(image): ...\n"


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pets(tmp_path):
    return layouts.written(tmp_path, layouts.class_folders(layouts.pets(6), layouts.pets(3, "v")))


@pytest.fixture
def boxes(tmp_path):
    return layouts.write(tmp_path / "boxes", layouts.resized_coco(layouts.pets(6), layouts.pets(3, "v")))


def count_lines(*files):
    return sum(len(file.read_bytes().splitlines()) for file in files)


def constants_of(path):
    nodes = (node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.Assign))
    pairs = ((ast.unparse(node.targets[0]), node.value) for node in nodes)
    return {name: value.value for name, value in pairs if isinstance(value, ast.Constant)}


def test_every_script_is_short_defines_what_it_uses_and_imports_nothing_else(pets, boxes, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_TRANSFORM)
    questions = [
        question_for(pets),
        question_for(pets, storage="s3", transform="paper"),
        question_for(pets, storage=".", transform="mine.py:augment"),
        question_for(boxes),
    ]
    ways = [("stock", "torchvision"), ("stock", "pillow"), ("tuned", "torchvision"), ("tuned", "opencv")]
    setups = [Setup("pytorch", 1, *way) for way in ways] + [Setup(name, 1) for name in built_in_names()]
    OUT.mkdir()
    for number, (question, setup) in enumerate((one, setup) for one in questions for setup in setups):
        (script := OUT / f"script_{number}.py").write_text(ImageScript(question, setup).text())
        assert count_lines(script) < 120
    command = [sys.executable, "-m", "ruff", "check", "-q", "--isolated", "--no-cache", "--select=F,E9", OUT]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout + done.stderr == ""


@pytest.mark.parametrize("library", built_in_names())
def test_the_modules_are_the_timed_ones_byte_for_byte_and_import_no_loaderbench(pets, library):
    export_of(pets, library=library)
    modules = [file for file in (OUT / "loader").rglob("*.py") if file != OUT / "loader" / "__init__.py"]
    assert any(file.name == "transform.py" for file in modules)
    for file in modules:
        assert file.read_bytes() == (PACKAGE / file.relative_to(OUT / "loader")).read_bytes()
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "loaderbench" not in ast.unparse(node), file
    names = "api.py", f"libraries/{library}.py", f"libraries/{library}/__init__.py"
    assert sum((OUT / "loader" / name).exists() for name in names) == (0 if library == "pytorch" else 2)


@pytest.mark.parametrize(
    ("data", "tuning", "decoder"),
    [
        ("pets", "stock", "torchvision"),
        ("pets", "tuned", "pillow"),
        ("pets", "tuned", "draft"),
        ("pets", "tuned", "torchcodec"),
        ("boxes", "tuned", "pillow"),
    ],
)
def test_all_that_the_dataloader_needs_is_about_500_lines(request, data, tuning, decoder):
    export_of(request.getfixturevalue(data), tuning=tuning, decoder=decoder)
    assert count_lines(*OUT.rglob("*.py")) < 520


def test_the_users_paths_stay_text(tmp_path):
    root = write_image_folder(tmp_path / 'it\'s """my""" {{pets}}\\n\n', 3)
    assert constants_of(export_of(root.name).path)["DATA"] == str(root)


@pytest.mark.parametrize("packing", [None, "zip", "tar.gz"])
@pytest.mark.parametrize("layout", layouts.LAYOUTS)
def test_each_layouts_files_and_labels_are_those_that_inspect_and_the_ingest_read(tmp_path, layout, packing):
    path = layouts.written(tmp_path, layout(layouts.pets(6), layouts.pets(3, "v")), packing)
    about = export_of(path).about
    has_validation = layout not in (layouts.avif, layouts.unlabelled)
    assert about.counts == ({"train": 6, "val": 3} if has_validation else {"train": 6})
    root, names = IMAGES if about.are_copies else path, dict(about.classes)

    def described(image, target, name_of):
        if not isinstance(target, dict):
            return image, name_of(target), []
        return image, [*map(name_of, target["labels"])], [round(float(x)) for x in target["boxes"][0]]

    for split in about.counts:
        given = {"split": "val"} if split == "val" else {}
        rows = [
            described((root / name).read_bytes(), target, names.get) for name, target in listed(split=split)
        ]
        samples, summary = layouts.ingested(path, tmp_path / split, **given)
        class_of = dict(enumerate(summary.classes)).get
        assert sorted(rows) == sorted(described(one.image, one.target, class_of) for one in samples)
    found = inspect_path({"path": str(path)})
    assert {name: number for number, name in about.classes} == found["class_numbers"]


def test_given_class_numbers_stay_and_names_that_differ_in_case_stay_apart(tmp_path):
    images = [pet.file() for pet in layouts.pets(4)]
    members = {
        f"{n}.{field}": one for n in range(4) for field, one in (("jpg", images[n]), ("cls", str(7 * n + 3)))
    }
    layouts.write(tmp_path, {"shards/train-0.tar": layouts.tarred(members)})
    export_of("shards")
    assert [target for _, target in listed()] == [3, 10, 17, 24]

    layouts.write(tmp_path, {"a.parquet": layouts.parquet_file({"image": images, "label": list("ABab")})})
    names = dict(export_of("a.parquet").about.classes)
    assert [names[target] for _, target in listed()] == list("ABab")


def test_cocos_ids_are_the_labels_and_crowds_are_no_targets(tmp_path):
    content = layouts.coco_json(own := layouts.pets(2))
    content["categories"] = [{"id": 17, "name": "cat"}, {"id": 90, "name": "dog"}]
    for annotation in content["annotations"]:
        annotation["category_id"] = 17
    content["annotations"].append(
        {"image_id": own[0].id, "category_id": 90, "bbox": [1, 1, 9, 9], "iscrowd": 1}
    )
    files = {f"{pet.id}.jpg": pet.file() for pet in own} | {"labels.json": json.dumps(content)}
    assert export_of(layouts.written(tmp_path, files)).about.classes == [(17, "cat"), (90, "dog")]
    assert [target for _, target in listed()] == [{"boxes": [list(pet.box)], "labels": [17]} for pet in own]


def test_a_link_that_leads_back_up_adds_no_image(pets):
    (pets / "train/train/cat/up").symlink_to("..")
    assert export_of(pets).about.counts["train"] == 6


def test_a_new_export_lists_the_changes_and_keeps_each_classes_number(tmp_path):
    train = write_image_folder(tmp_path / "pets" / "train", 9)
    layouts.write(tmp_path / "pets" / "val", {"guinea pig/1.jpg": (train / "cat/3.jpg").read_bytes()})
    before = export_of("pets").about
    assert (before.counts, [path for path, _ in before.skipped]) == (
        {"train": 9, "val": 1},
        ["train/cat/broken.jpg"],
    )
    assert listed(split="val") == [("val/guinea pig/1.jpg", 2)]
    assert export_of("pets").about.id == before.id

    layouts.write(train, {"ant/1.jpg": (train / "cat/3.jpg").read_bytes()})
    after = export_of("pets")
    assert after.about.classes == [(0, "cat"), (1, "dog"), (2, "guinea pig"), (3, "ant")]
    assert ("train/ant/1.jpg", 3) in listed()
    assert "The class 'ant' is new in train, and has the number 3." in after.notes()
    assert after.about.id != before.id


def test_both_splits_of_deep_images_share_one_scale(tmp_path):
    files, _ = mixed_images.deep_files(6)
    dark = list(files)[2::3]
    layouts.write(
        tmp_path / "scans", {f"{'train' if n in dark else 'val'}/{n}": one for n, one in files.items()}
    )
    assert export_of("scans").about.white == mixed_images.DEEP_WHITE
    assert (OUT / "loader/pipeline/pixel_values.py").exists()


def test_smaller_copies_are_made_by_the_ingests_own_code(pets, tmp_path):
    export_of(pets, store_size=32)
    samples, _ = layouts.ingested(pets, tmp_path / "samples", store_size=32)
    assert sorted((IMAGES / name).read_bytes() for name, _ in listed()) == sorted(
        one.image for one in samples
    )


def test_files_that_there_is_no_time_to_open_are_listed_and_the_export_says_so(tmp_path):
    path = layouts.written(tmp_path, layouts.class_folders(layouts.pets(90), []))
    done = write_export(question_for(path), DATALOADER, OUT, deadline=time.monotonic())
    assert (done.about.unopened, Counter(target for _, target in listed())) == (58, {0: 60, 1: 30})
    assert any("no time to open 58" in note for note in done.notes())


@pytest.mark.parametrize(("layout", "packing"), [(layouts.voc, None), (layouts.class_folders, "zip")])
def test_no_list_is_made_of_a_part_of_what_must_be_opened(tmp_path, layout, packing):
    path = layouts.written(tmp_path, layout(layouts.pets(90), layouts.pets(3, "v")), packing)
    done = write_export(question_for(path), DATALOADER, OUT, deadline=time.monotonic())
    assert [file.name for file in files_in(OUT / "loader/files")] == ["about.json"]
    assert any("Run `loaderbench export` first" in note for note in done.notes())


def test_an_edited_script_keeps_its_modules_and_an_edited_module_is_put_aside(pets):
    script = export_of(pets, library="webdataset").path
    script.write_text(edited := script.read_text() + "def unfinished(\n")
    (module := OUT / "loader/pipeline/transform.py").write_text("mine")
    done = export_of(pets)
    assert (done.path.name, script.read_text()) == ("use_loader_2.py", edited)
    assert (OUT / "loader/libraries/webdataset.py").exists()
    assert [path.read_text() for path in done.edited_modules] == ["mine"]
    assert module.read_bytes() == (PACKAGE / "pipeline/transform.py").read_bytes()
    script.unlink()
    assert export_of(pets).edited_modules == []
    assert not (OUT / "loader/libraries/webdataset.py").exists()


def test_a_script_that_names_other_data_does_not_get_the_new_datas_labels(pets, monkeypatch):
    export_of(pets)
    export_of(shutil.copytree(pets, "relabelled"))
    monkeypatch.syspath_prepend(OUT)
    with mock.patch.dict(sys.modules):
        file_list = importlib.import_module("loader.training.file_list").FileList
        assert len(file_list(str(Path("relabelled").absolute()), "train")) == 6
        with pytest.raises(ValueError, match="Correct DATA"):
            file_list(str(pets), "train")


def test_advice_does_not_keep_the_lists_of_smaller_copies(pets):
    export_of(pets, store_size=32)
    assert not write_export(question_for(pets), DATALOADER, OUT, keeps_lists=True).about.are_copies


def test_a_package_of_the_users_that_is_named_loader_is_left_alone(pets):
    layouts.write(OUT, {"loader/__init__.py": "mine"})
    with pytest.raises(UserError, match="another folder with --to"):
        export_of(pets)
    assert [file.read_text() for file in files_in(OUT)] == ["mine"]


def test_the_install_line_names_what_the_script_needs(pets, tmp_path):
    assert export_of(pets).script.install_line() == "pip install torch numpy pillow"
    line = export_of(pets, library="webdataset", decoder="simplejpeg", storage="s3").script.install_line()
    assert line == "pip install torch numpy pillow webdataset==1.0.2 boto3 simplejpeg==1.9.0 botocore"
    rows = {"image": [layouts.pets(1)[0].file("AVIF")]}
    layouts.write(tmp_path, {"a.parquet": layouts.parquet_file(rows)})
    assert export_of("a.parquet").script.install_line() == "pip install torch numpy 'pillow>=11.3'"
