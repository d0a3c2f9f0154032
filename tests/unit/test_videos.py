"""What is read from a folder of videos, and what is stored as the truth about their frames."""

import faulthandler
import os
import shutil
import socket
import time
from itertools import count

import numpy as np
import pytest
from PIL import Image
from support import Folder, write_image_folder
from videos import SMALL, cut, number_in, remux, write_sound, write_video

from loaderbench.config.base import validate
from loaderbench.config.datasets import Dataset
from loaderbench.datasets.ingest import are_samples_whole, ingest
from loaderbench.datasets.inspection import describe, find, inspect_path
from loaderbench.datasets.sources import locate
from loaderbench.errors import UserError
from loaderbench.pipeline.video_decoders import pyav
from loaderbench.workloads.video.checks.frames import FrameFault, Truth, judge
from loaderbench.workloads.video.data import guard, preparing
from loaderbench.workloads.video.data.examining import examine, frames_of, write_truth
from loaderbench.workloads.video.stored import StoredVideos, truth_of

pytestmark = pytest.mark.forks  # from a process without threads, as in a run

ENCODINGS = {
    "H.264 in MP4": ("a.mp4", {}),
    "HEVC in MP4": ("a.mp4", {"codec": "hevc"}),
    "VP9 in Matroska": ("a.webm", {"codec": "vp9"}),
    "AV1 in MP4": ("a.mp4", {"codec": "av1"}),
    "H.264 in AVI": ("a.avi", {}),
    "MPEG-4 in AVI": ("a.avi", {"codec": "mpeg4"}),
    "H.264 in Matroska, variable rate": ("a.mkv", {"variable_rate": True}),
    "H.264 in MP4, BT.709": ("a.mov", {"colours": "bt709"}),
    "H.264 in MP4, full range": ("a.mp4", {"colours": "full_range"}),
}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "a.mp4")


def placed(video, root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(video, root / name)
    return root


def ingested(tmp_path, **given):
    settings = find(given).settings if "path" in given else validate(Dataset, given)
    summary = ingest(settings, locate(settings), tmp_path / "samples")
    return summary, StoredVideos(tmp_path / "samples")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_pyav_seeks_to_the_frame_that_shows_the_number_and_has_its_colours(tmp_path, encoding):
    name, settings = ENCODINGS[encoding]
    path = write_video(tmp_path / name, **settings)
    facts = examine(path)
    assert (facts.encoding, facts.frames, facts.keyframe_interval) == (
        encoding,
        100,
        pytest.approx(20, abs=3),
    )
    for numbers in ([0, 1], [17, 18, 19, 20, 21], [39, 59, 61], [99]):
        clip = pyav.decode(str(path), numbers, 192)
        assert list(map(number_in, clip)) == numbers
    assert np.abs(clip[0, -8, [16, 49, 82]] - 255 * np.eye(3)).max() < 8


@pytest.mark.parametrize("name", ["trimmed.mp4", "stream.ts"])
def test_frames_count_from_the_first_that_is_shown(tmp_path, video, name):
    hidden = 7 if name == "trimmed.mp4" else 0
    path = remux(video, tmp_path / name, -hidden)
    assert examine(path).frames == write_truth(path, tmp_path / "truth") == 100 - hidden
    assert [number_in(frame) - hidden for frame in pyav.decode(str(path), [0, 12, 13, 70], 192)] == [
        0,
        12,
        13,
        70,
    ]


def test_encoding_av1_leaves_no_real_time_priority(tmp_path):
    write_video(tmp_path / "a.mp4", codec="av1", length=5)
    assert os.sched_getscheduler(0) not in (os.SCHED_FIFO, os.SCHED_RR)


def test_a_rotated_video_is_set_upright(tmp_path):
    path = write_video(tmp_path / "a.mp4", rotation=90)
    assert examine(path).size == (108, 192)
    assert number_in(np.rot90(pyav.decode(str(path), [37], 192)[0], -1)) == 37


MISREADINGS = {
    "BT.709 as BT.601": lambda frame: frame.to_ndarray(format="rgb24", src_colorspace="ITU601", threads=1),
    "limited range as full": lambda frame: 16 + frame.to_ndarray(format="rgb24", threads=1) * (219 / 255),
    "full range as limited": lambda frame: (frame.to_ndarray(format="rgb24", threads=1) - 16.0) * (255 / 219),
}


@pytest.mark.parametrize("misreading", MISREADINGS)
def test_a_wrong_matrix_or_range_shows_in_the_colours(tmp_path, misreading):
    _, stored = ingested(tmp_path, **SMALL, count=1, colours="bt709")
    truth = Truth(stored.truth(stored.videos[0], range(10)))
    frame = next(frames_of(stored.folder / stored.videos[0].file))
    pictures = frame.to_ndarray(format="rgb24", threads=1), MISREADINGS[misreading](frame).clip(0, 255)
    small = (Image.fromarray(one.astype(np.uint8)).resize((32, 32), Image.BILINEAR) for one in pictures)
    assert [judge(np.asarray(one), truth, 0).fault for one in small] == [None, FrameFault.COLOURS]


def test_the_truth_holds_each_frame_in_order(tmp_path):
    summary, stored = ingested(tmp_path, **SMALL, count=2, clips=3, codec="hevc")
    assert (summary.count, summary.files, summary.images_by_class) == (6, 2, [3, 3, 0, 0])
    truth = stored.truth(stored.videos[1], range(30, 100))
    assert list(map(number_in, truth)) == list(range(30, 100))
    assert are_samples_whole(stored.folder)
    cut(truth_of(stored.folder / stored.videos[0].file))
    assert not are_samples_whole(stored.folder)


@pytest.mark.parametrize(
    ("names", "table", "classes"),
    [
        (
            ["train/run/1.mp4", "train/run/2.MP4", "train/walk/3.mov", "val/run/4.mp4"],
            "",
            {"run": 2, "walk": 1},
        ),
        (["1.mp4", "2.mp4", "100% é: 3.mp4"], "", {}),
        (
            ["clips/a.mp4", "clips/b.mp4", "clips/c.mp4"],
            "video,label\r\na.mp4,run\r\nb.mp4,run\r\nc.mp4,=1\r\n",
            {"=1": 1, "run": 2},
        ),
        (["a.mp4", "b.mp4", "c.mp4"], "\ufeffid;label\na;run\nb;run\nc;walk\n", {"run": 2, "walk": 1}),
    ],
)
def test_each_layout_gives_its_labels(tmp_path, video, names, table, classes):
    placed(video, tmp_path, *names)
    if table:
        (tmp_path / "labels.csv").write_bytes(table.encode())
    found = inspect_path({"path": str(tmp_path)})
    assert (found["task"], found["videos"], found["classes"], found["skipped"]) == ("video", 3, classes, [])
    assert (found["codecs"], found["frames"]["median"], found["variable_rate"]) == ({"H.264": 3}, 100, 0)


def test_photos_beside_a_video_stay_photos_and_a_thumbnail_does_not(tmp_path, video):
    placed(video, write_image_folder(tmp_path / "photos", 6), "cat/demo.mp4")
    found = inspect_path({"path": str(tmp_path / "photos")})
    assert (found["images"], "Its videos were left out: cat/demo.mp4" in found["notes"][0]) == (6, True)
    shutil.copy(tmp_path / "photos/cat/3.jpg", placed(video, tmp_path / "films", "a.mp4"))
    assert inspect_path({"path": str(tmp_path / "films")})["videos"] == 1


def test_each_bad_file_gets_a_line_and_costs_no_other(tmp_path, video):
    root = placed(video, tmp_path / "set", "good.mp4", "cut.mp4")
    cut(root / "cut.mp4")
    cut(remux(video, root / "cut_streamable.mp4", movflags="faststart"))
    cut(remux(video, root / "cut.mkv"))
    cut(write_video(root / "cut.avi"))
    write_sound(root / "sound.mp4")
    write_video(root / "short.mp4", length=28)
    (root / "empty.mp4").touch()
    (root / "pointer.mp4").write_text("version https://git-lfs.github.com/spec/v1\n")
    (root / "text.mkv").write_text("no video")
    reasons = {
        **dict.fromkeys(("cut.avi", "cut.mkv", "cut.mp4", "cut_streamable.mp4"), "it is cut off"),
        **{"empty.mp4": "it is empty", "pointer.mp4": "Git LFS", "short.mp4": "28 of the 29 frames"},
        **{"sound.mp4": "only sound", "text.mkv": "no video"},
    }
    found, (summary, stored) = inspect_path({"path": str(root)}), ingested(tmp_path, path=str(root))
    assert [tuple(file.values()) for file in found["skipped"]] == list(map(tuple, summary.skipped))
    assert {
        name: reasons[name] if reasons[name] in reason else reason for name, reason in summary.skipped
    } == reasons
    assert ([one.name for one in stored.videos], found["videos"]) == (["good.mp4"], 1)
    assert "  sound.mp4: it has only sound" in describe(found)
    assert len(list(stored.folder.glob("*.mp4"))) == 1


def test_a_playlist_with_a_videos_name_reaches_no_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "a.mp4").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n")
        with pytest.raises(UserError, match="no videos that can be read"):
            inspect_path({"path": str(tmp_path)})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_damage_in_the_middle_shows_once_all_is_decoded(tmp_path, video):
    content = bytearray(video.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 600] = bytes(600)
    (placed(video, tmp_path, "good.mp4") / "bad.mp4").write_bytes(content)
    [skipped] = inspect_path({"path": str(tmp_path)}, opens_all=True)["skipped"]
    assert (skipped["path"], skipped["reason"].startswith("it is damaged")) == ("bad.mp4", True)


def test_files_that_hang_or_crash_ffmpeg_are_skipped(tmp_path, video, monkeypatch):
    faults = {"spins": lambda: sum(count()), "waits": lambda: time.sleep(100), "crashes": os.abort}

    def faulty(path):
        faulthandler.disable()
        return faults[path.stem]() if path.stem in faults else examine(path)

    monkeypatch.setattr(guard, "LONGEST_STEP_S", 0.5)
    monkeypatch.setattr(guard, "IDLE_POLLS", 4)
    monkeypatch.setattr(preparing, "examine", faulty)
    root = placed(video, tmp_path / "set", "good.mp4", *(f"{name}.mp4" for name in faults))
    summary, _ = ingested(tmp_path, path=str(root))
    assert summary.count == 1
    assert dict(summary.skipped) == {
        "crashes.mp4": "it crashes FFmpeg",
        "spins.mp4": "it hangs FFmpeg, which made no progress in 0.5 s",
        "waits.mp4": "it hangs FFmpeg or its disk, which did nothing for 2 s",
    }


def test_a_sample_holds_a_rare_encoding(tmp_path, video):
    root = placed(video, tmp_path / "set", *(f"{number}.mp4" for number in range(11)))
    write_video(root / "phone.mp4", variable_rate=True)
    _, stored = ingested(tmp_path, path=str(root), limit=2)
    assert {one.encoding for one in stored.videos} == {"H.264 in MP4", "H.264 in MP4, variable rate"}


def test_a_copy_keeps_every_frame_its_turn_and_its_colours(tmp_path):
    write_video(tmp_path / "set/a.mp4", height=216, variable_rate=True, rotation=90, colours="bt709")
    _, stored = ingested(
        tmp_path, path=str(tmp_path / "set"), store_size=108, store_keyframe_interval=5, size=96
    )
    [copy] = stored.videos
    facts = examine(stored.folder / copy.file)
    assert (facts.size, facts.frames, facts.keyframe_interval, facts.has_variable_rate) == (
        (108, 192),
        100,
        5,
        False,
    )
    assert [number_in(np.rot90(frame, -1)) for frame in stored.truth(copy, range(100))] == list(range(100))
    assert 0 < copy.squared_error < 100


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"length": 20}, "a clip spans 29 frames"),
        ({"container": "avi", "variable_rate": True}, "AVI holds no variable rate"),
        ({"container": "webm"}, "webm cannot hold h264"),
        ({"transform": "paper"}, "videos take no `transform`"),
        ({"size": 32}, "64 or more"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        validate(Dataset, SMALL | settings)


def test_the_plan_gives_videos_their_own_decoder_and_refuses_the_others(tmp_path, video):
    placed(video, tmp_path, "films/a.mp4")
    grids = [{"dataset": "films"}, {"dataset": "films", "decoder": ["pyav", "pillow"], "library": "pytorch"}]
    grids.append({"dataset": "random", "decoder": "decord", "library": "pytorch"})
    folder = Folder(tmp_path).configure(
        libraries=["pytorch", "webdataset"],
        datasets={"films": {"path": "films"}},
        experiments={"all_": grids},
    )
    assert [(one.cell.library, one.cell.decoder, one.unsupported) for one in folder.plan().cells] == [
        ("pytorch", "pyav", ""),
        ("webdataset", "pyav", "its adapter loads no videos"),
        ("pytorch", "pillow", "pillow is no decoder of videos"),
        ("pytorch", "decord", "decord is no decoder of images"),
    ]
