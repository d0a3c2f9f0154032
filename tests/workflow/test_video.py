"""The real video decoders and faulty ones in a run, and the advice on a folder that has bad files in it."""

import json
import os
import shutil
import subprocess

import pytest
from advised import listed, run_with
from support import PLUGINS, Folder
from videos import SMALL, cut, write_sound, write_video

from loaderbench.files import PACKAGE
from loaderbench.harness.install.addons import addon_folders, linker_variables
from loaderbench.harness.install.environments import Environment
from loaderbench.workload import VIDEO

PLUGIN = PLUGINS / "video_decoders.py"
OTHER_FRAME = "are not the frames that were asked for"
FAULTS = {
    "one_off": ("invalid", f"{OTHER_FRAME}, by up to 1:"),
    "repeats": ("invalid", f"{OTHER_FRAME}, by up to 4:"),
    "reverses": ("invalid", f"{OTHER_FRAME}, by up to 12:"),
    "key_frames": ("invalid", OTHER_FRAME),
    "swaps": ("invalid", "have swapped colour channels"),
    "hangs": ("timeout", "It was reading walk/odd.mkv"),
    "crashes": ("failed", "It was reading walk/odd.mkv"),
    "from_the_start": ("ok", ""),
}
CLIP = {"frames": 4, "size": 64}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("video"))
    write_video(folder.path / "films/run/a.mp4")
    write_video(folder.path / "films/walk/odd.mkv", 1)
    write_sound(folder.path / "films/walk/sound.mp4")
    generated = SMALL | CLIP | {"count": 2, "clips": 8}
    own = [f"{PLUGIN}:{name}" for name in FAULTS]
    usual = {"library": "pytorch", "batch_size": 4, "workers": 0}
    grids = [
        usual | {"dataset": "films", "decoder": own},
        usual
        | {"dataset": "turned", "decoder": ["torchcodec", "torchcodec_approximate", "opencv", "decord"]},
        usual | {"dataset": "avi", "decoder": "pyav", "library": "webdataset"},
        usual | {"dataset": "avi", "decoder": ["pyav", "decord"]},
        usual
        | {
            "dataset": "films",
            "storage": "s3",
            "workers": 1,
            "ranks": 2,
            "tuning": "tuned",
            "filtered": True,
        },
        usual | {"dataset": "films", "consumer": "model", "start": "cold", "filtered": True},
    ]
    datasets = {
        "films": {"path": "films", "clips": 8, "filter": ["run"], **CLIP},
        "turned": generated | {"rotation": 90, "colours": "bt709"},
        "avi": generated | {"container": "avi"},
    }
    folder.configure(
        libraries=["pytorch", "webdataset"], timeout_s=10, datasets=datasets, experiments={"decoders": grids}
    )
    folder.output = folder.run()
    return folder


@pytest.mark.parametrize("name", FAULTS)
def test_a_users_decoder_is_judged_by_its_frames(run, name):
    [row], (status, reason) = run.rows(decoder=f"{PLUGIN}:{name}"), FAULTS[name]
    assert (row["status"], reason in row["reason"], bool(row["samples_per_s"])) == (
        status,
        True,
        status == "ok",
    ), row["reason"]


def test_the_real_decoders_are_right_on_mp4_and_decord_is_wrong_on_avi(run):
    assert [(row["status"], row["reason"]) for row in run.rows(dataset="turned")] == [("ok", "")] * 4
    pyav, decord = run.rows(dataset="avi", library="pytorch")
    assert (pyav["status"], "frames" in pyav["unchecked"], pyav["task"]) == ("ok", False, "video")
    assert (decord["status"], decord["fault"].endswith("% wrong frames")) == ("invalid", True)


def test_clips_are_filtered_shared_among_ranks_and_trained_on(run):
    rows = run.rows(filtered="true")
    assert [(row["status"], row["decoder"], row["samples"]) for row in rows] == [("ok", "pyav", "8")] * 2
    assert int(rows[0]["requests"]) == 8
    assert "walk/sound.mp4: it has only sound" in run.output


def test_decoders_are_rivals_in_the_tables_and_the_report(run):
    pairs = {(row["decoder"], row["against_decoder"]) for row in run.table("comparisons.csv")}
    assert (len(pairs), ("opencv", "decord") in pairs) == (12, True)
    assert len(run.table("figures/decoders.csv")) == len(run.rows(library="pytorch"))
    page = (run.results / "report.html").read_text()
    assert "<strong>decord gave wrong frames, with no error, on avi" in page
    assert ("clips/s" in page, "samples/s" in page) == (True, False)


def test_an_edited_decoder_is_measured_again(run, tmp_path):
    folder = run.copy_to(tmp_path)
    plugin = shutil.copy(PLUGIN, tmp_path / "mine.py")
    config = {"dataset": "films", "decoder": "mine.py:swaps"}
    folder.configure(
        libraries=["pytorch"], datasets={"films": {"path": "films"}}, experiments={"own": config}
    )
    before = folder.planned_records()
    plugin.write_text(plugin.read_text().replace("[..., ::-1]", ""))
    assert before.isdisjoint(folder.planned_records())


LOAD = """
import sys, use_loader, torch
clips, labels = next(iter(use_loader.make_loader("val", workers=0)))
print(tuple(clips.shape), clips.dtype, labels.tolist(), use_loader.CLASSES, "loaderbench" in sys.modules)
"""


def test_torchcodec_leaves_no_import_to_a_workers_first_clip(tmp_path):
    script = (
        "import sys; from loaderbench.pipeline.video_decoders.torchcodec import decode\n"
        "before = set(sys.modules); decode(sys.argv[1], [0], 64); print(sorted(set(sys.modules) - before))"
    )
    environment, addons = Environment.from_lock("pytorch"), VIDEO.decoders["torchcodec"]
    path = os.pathsep.join(map(str, [PACKAGE.parent, *addon_folders(addons, environment)]))
    command = [environment.ensure(), "-c", script, write_video(tmp_path / "a.mp4")]
    assert subprocess.check_output(command, env=linker_variables(addons) | {"PYTHONPATH": path}) == b"[]\n"


def test_the_advice_names_the_wrong_decoders_and_exports_a_right_one(folder):
    films = folder.path / "films"
    write_video(films / "train/run/a.mp4", height=144, keyframe_interval=40)
    write_video(films / "train/walk/phone.mp4", 1, height=144, keyframe_interval=40, variable_rate=True)
    cut(write_video(films / "train/walk/cut.mp4"))
    write_video(films / "val/walk/b.mkv")
    options = ("--size", "64", "--frames", "4", "--batch-size", "4", "--minutes", "0.7", "--device", "cpu")
    output = folder.run("films", *options, verb="advise")
    results = folder.path / "results" / "advice"
    advice = json.loads((results / "advice.json").read_text())
    assert advice["decoder"] in ("pyav", "torchcodec", "decord")
    assert {one["decoder"] for one in advice["left_out"]} == {"torchcodec_approximate", "opencv"}
    assert "train/walk/cut.mp4: it is cut off" in output
    assert "not checked on H.264 in Matroska, such as val/walk/b.mkv" in output
    assert advice["script_samples_per_s"] > 0
    assert advice["offers"] or "there was no time to measure them" in output
    assert listed(results, "val") == [("val/walk/b.mkv", {"labels": [1], "frames": 100})]

    changes = ("--decoder", "pyav", "--store-size", "72", "--store-keyframe-interval", "16")
    assert "2 in train, 1 in val" in folder.run("--to", "project", *changes, verb="export")
    shutil.rmtree(films)
    printed = run_with("pytorch", "-c", LOAD, folder=folder.path / "project", addons=["av"])
    assert "(1, 4, 3, 64, 64) torch.uint8 [1] {0: 'run', 1: 'walk'} False" in printed
