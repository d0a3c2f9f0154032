"""Tests the checks of frames, the harness's cost, the advice and the memory, on video.

LOADERBENCH_VIDEOS must name a folder of real videos, each of at least 375 frames.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path
from subprocess import PIPE
from typing import Any
from unittest.mock import patch

import av
import numpy as np
import pandas as pd
from av.video.reformatter import VideoReformatter
from cost import cost_of
from result import Result, report
from scipy.stats import bootstrap
from setting import measure, plan_of, start

from loaderbench.analysis.tables.folder import read_measurements
from loaderbench.files import PACKAGE, PROJECT
from loaderbench.harness.install.addons import addon_folders, linker_variables
from loaderbench.harness.install.environments import Environment
from loaderbench.harness.launch.isolation import ONE_THREAD
from loaderbench.harness.timing.passes import Conductor
from loaderbench.jobs.rules import measure as measure_rule
from loaderbench.jobs.rules import prepare
from loaderbench.plan.plan import Plan
from loaderbench.plan.stored.results import read_record
from loaderbench.records import seconds_of
from loaderbench.workload import VIDEO
from loaderbench.workloads.video.checks import TOO_STILL
from loaderbench.workloads.video.data.encoding import encode, in_stored_colours
from loaderbench.workloads.video.data.examining import frames_of

REAL = sorted(Path(os.environ["LOADERBENCH_VIDEOS"]).absolute().glob("*.mp4"))
COMMAND = Path(sys.executable).with_name("loaderbench")
PLUGIN = PROJECT / "tests" / "plugins" / "video_decoders.py"
FAULTS = ("one_off", "repeats", "reverses", "swaps", "key_frames")
GRID = {"decoder": list(VIDEO.decoders), "batch_size": 8, "workers": 2, "tuning": "tuned"}
PYTORCH: dict[str, Any] = {"libraries": ["pytorch"]}
ONE_PASS: dict[str, Any] = {"passes": 1, "min_timed_s": 0, "yardstick": False, "wait_for_quiet_s": 0}
TURNS = 30


def _write(path: Path, frames: Iterable[Any], size: tuple[int, int], keyframe_interval: int) -> None:
    def numbered(scaler: VideoReformatter) -> Iterator[Any]:
        for number, frame in enumerate(frames):
            stored = in_stored_colours(scaler, frame, size)
            stored.pts = number
            yield stored

    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        encode(path, numbered(VideoReformatter()), "h264", Fraction(30), keyframe_interval)


def _statuses(name: str, grids: Any, **config: Any) -> pd.DataFrame:
    if start(name, grids, **PYTORCH, **ONE_PASS, **config).wait():
        sys.exit(Path("log").read_text())
    return read_measurements(Path("results", name, "measurements.csv"))


def checks() -> Iterator[Result]:
    """Run every decoder on real footage and on scenes that give little to go on, all as H.264 in MP4."""
    photo, rng = next(frames_of(REAL[-1])).to_ndarray(format="rgb24").astype(float), np.random.default_rng(0)
    scenes: dict[str, Callable[[int], Any]] = {
        "still": lambda number: photo,
        "fade": lambda number: photo * abs(1 - number / 60),
        "flat_fade": lambda number: np.full_like(photo, 2 * number) * (1, 0.6, 0.2),
        "dark_noise": lambda number: photo / 8 + rng.normal(0, 6, photo.shape),
        "stripes": lambda number: np.broadcast_to(
            255 * ((np.arange(photo.shape[1]) + number // 9) // 2 % 2)[:, None], photo.shape
        ),
        "flashes": lambda number: photo + 90 * (number % 7 == 0),
    }
    paths = {path.stem: path for path in REAL} | {name: Path("scenes", f"{name}.mp4") for name in scenes}
    for name, scene in scenes.items():
        pictures = (np.clip(scene(number), 0, 255).astype(np.uint8) for number in range(120))
        _write(paths[name], (av.VideoFrame.from_ndarray(one, "rgb24") for one in pictures), (640, 360), 30)
    datasets: dict[str, Any] = {
        f"{name}_{size}": {"path": str(path), "clips": 16, "size": size}
        for name, path in paths.items()
        for size in (64, 112, 224)
    }
    rows = _statuses("honest", GRID | {"dataset": list(datasets)}, datasets=datasets)
    alarms = rows[rows["status"] != "ok"]
    still = rows["remarks"].astype(str).str.contains(TOO_STILL).sum()
    detail = "; ".join(
        [f"{len(rows)} runs, {still} too still to tell", *alarms["dataset"] + " " + alarms["reason"]]
    )
    yield Result("False alarms", len(alarms), 0, 0, detail)
    faulty = {
        "dataset": [f"{path.stem}_224" for path in REAL],
        "decoder": [f"{PLUGIN}:{name}" for name in FAULTS],
    }
    rows = _statuses("faulty", GRID | faulty, datasets=datasets)
    missed = rows[rows["status"] != "invalid"]
    yield Result("Faulty decoders that pass on real footage", len(missed), 0, 0, f"{len(rows)} runs")


def harness() -> Iterator[Result]:
    """Let the harness and a bare loop take turns with each epoch, since the machine's speed drifts."""
    settings = PYTORCH | {"passes": TURNS, "device": "cpu", "ceilings": False}
    datasets = {"h264": {"kind": "numbered_videos", "clips": 8}}
    for decoder in VIDEO.decoders:
        grid = GRID | {"dataset": "h264", "decoder": decoder}
        plan = plan_of(name=decoder, datasets=datasets, experiments={"cells": grid}, **settings)
        prepare.ingest(plan, Path("log"), plan.sources["h264"].key)
        prepare.convert(plan, Path("log"), plan.cells[0].copy_key)
        seconds = _seconds_in_turns(plan, decoder)
        interval = bootstrap(seconds, _ratio_of_sums, paired=True, rng=0).confidence_interval
        detail = f"{interval.low:.2f} to {interval.high:.2f}"
        what = f"{decoder} in the harness, over a bare loop"
        yield Result(what, _ratio_of_sums(*seconds), 0.95, detail=detail)


def _ratio_of_sums(bare_s: list[float], harness_s: list[float]) -> float:
    return sum(bare_s) / sum(harness_s)


def _seconds_in_turns(plan: Plan, decoder: str) -> tuple[list[float], list[float]]:
    """Return the seconds of each epoch in the bare loop, and in the harness."""
    addons, environment = VIDEO.decoders[decoder], Environment.from_lock("pytorch")
    path = os.pathsep.join(map(str, [PACKAGE.parent, *addon_folders(addons, environment)]))
    variables = os.environ | ONE_THREAD | linker_variables(addons) | {"PYTHONPATH": path}
    script, seed = Path(__file__).with_name("bare_clips.py"), "1000"  # that of a first repetition
    command: list[Any] = [environment.ensure(), script, plan.samples_folder("h264"), decoder, seed]
    bare_s: list[float] = []
    has_enough, key = Conductor._has_enough, plan.cells[0].records[0]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=variables, text=True) as bare:

        def between_passes(conductor: Conductor) -> bool:
            assert bare.stdin and bare.stdout
            print(len(bare_s), file=bare.stdin, flush=True)
            bare_s.append(float(bare.stdout.readline()))
            return has_enough(conductor)

        with patch.object(Conductor, "_has_enough", between_passes):
            measure_rule.measure(plan, Path("log"), key)
    record = read_record(plan.results.record(key))
    if record["status"] != "ok":
        sys.exit(record["reason"])
    harness_s = [seconds_of(timed["ranks"]) for timed in record["passes"]]
    return bare_s[1:], harness_s  # the first is a warm-up


def advice() -> Iterator[Result]:
    """Cut the real videos into twelve of 300 frames, scaled to 720p, with a key frame every 250."""
    for number in range(12):
        source, first = REAL[number % len(REAL)], 15 * (number // len(REAL))
        frames = islice(frames_of(source), first, first + 300)
        _write(Path("footage", source.stem, f"{number}.mp4"), frames, (1280, 720), 250)
    cost = cost_of(COMMAND, "advise", "footage", "--device", "cpu")
    advised = json.loads(Path("results/advice/advice.json").read_text())
    yield Result("Its share of the budget", cost.seconds / 600, 0, 1.1)
    for offer in advised["offers"]:
        detail = "{ratio_low:.1f} to {ratio_high:.1f}; {share_of_bytes:.2f} of the disk, {psnr_db:.1f} dB"
        yield Result(f"{offer['name']}, over the choice", offer["ratio"], 3, detail=detail.format(**offer))
    grid = GRID | {"dataset": "footage", "workers": [2, 3]}
    datasets = {"footage": {"path": "footage", "clips": 4}}
    rows = measure("exhaustive", grid, datasets=datasets, **PYTORCH, passes=2)
    speeds = rows.groupby(["decoder", "workers"])["steady_samples_per_s"].median()
    share = speeds[advised["decoder"], advised["workers"]] / speeds.max()
    detail = f"{advised['decoder']}, against {speeds.idxmax()}"
    yield Result("The advice over the best of all decoders and worker counts", share, 0.9, detail=detail)


def memory() -> Iterator[Result]:
    """Set an hour of generated video against a minute of it."""
    peaks, totals = {}, {}
    for name, seconds in {"minute": 60, "hour": 3600}.items():
        video = {"kind": "numbered_videos", "count": 1, "clips": 16, "length": 30 * seconds, "height": 180}
        rows = measure(name, GRID | {"dataset": name}, datasets={name: video}, **PYTORCH, **ONE_PASS)
        peaks[name] = rows.set_index("decoder")["peak_pss_bytes"]
        folder = Plan.from_folder(Path("results", name)).samples_folder(name)
        totals[name] = cost_of(COMMAND, "inspect", next(folder.glob("*.mp4")), "--all").peak_bytes
    for decoder in VIDEO.decoders:
        hour, minute = peaks["hour"][decoder], peaks["minute"][decoder]
        detail = f"{hour / 1e6:,.0f} MB against {minute / 1e6:,.0f}"
        yield Result(f"{decoder}: memory for an hour over a minute", hour / minute, 0, 1.25, detail)
    detail = f"{totals['hour'] / 1e6:,.0f} MB against {totals['minute'] / 1e6:,.0f}"
    yield Result("The same for decoding from the start", totals["hour"] / totals["minute"], 0, 1.25, detail)


if __name__ == "__main__":
    report(__doc__, checks, harness, advice, memory)
