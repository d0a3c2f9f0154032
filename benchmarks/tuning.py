"""Measures what tuning and each decoder give, and how near the best cells come to the decoding ceiling.

Run it on an idle machine. With PHOTOS=folder in the environment, the decoders also take those class folders.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from result import Result, report
from setting import measure

from loaderbench.analysis.statistics.drift import CORRECTED_SPEED
from loaderbench.analysis.statistics.estimates import Estimate, Ratio
from loaderbench.analysis.tables.summary import estimate_of
from loaderbench.libraries import built_in, built_in_names
from loaderbench.system.limits import usable_cores

HERE = Path(__file__).resolve().parent
BOTH, CORES = ["stock", "tuned"], usable_cores()
RANDOM: dict[str, Any] = {"datasets": {"random": {"count": 1000}}, "passes": 2}
REMOTE = {"storage": "s3", "start": "cold"}
PHOTOS = [str(Path(path).resolve()) for path in os.environ.get("PHOTOS", "").split(os.pathsep) if path]


def speed_of(rows: pd.DataFrame, **settings: object) -> Estimate:
    chosen = rows[(rows[list(settings)] == list(settings.values())).all(axis=1)]
    speed = estimate_of(chosen.to_dict("records"), CORRECTED_SPEED)
    assert speed
    return speed


def twins() -> Iterator[Result]:
    for place, axes in {"local": {}, "remote": REMOTE}.items():
        grid = {"dataset": "random", "workers": CORES, "tuning": BOTH, **axes}
        slower = [name for name in built_in_names() if place not in built_in(name).unsupported]
        ratios: dict[str, list[Ratio]] = {name: [] for name in slower}
        for run in ("first", "second"):
            rows = measure(f"{place}_{run}", grid, libraries=slower, **RANDOM) if slower else None
            for name in slower:
                tuned, stock = (speed_of(rows, library=name, tuning=mode) for mode in ("tuned", "stock"))
                ratios[name].append(tuned.over(stock))
            slower = [name for name in slower if ratios[name][-1].verdict == "slower"]
        detail = ", ".join(f"{name} {found[-1].value:.2f}" for name, found in ratios.items())
        yield Result(f"Tuned cells that are `slower` twice running, {place}", len(slower), 0, 0, detail)


def ceiling() -> Iterator[Result]:
    cell = {"dataset": "random", "tuning": "tuned"}
    grids = [cell | {"workers": CORES}, cell | {"workers": 0, "ranks": CORES}]
    config = {"datasets": {"random": {"count": 2048}}, "ceilings": True, "repetitions": 3}
    rows = measure("ceiling", grids, libraries=["pytorch", "torchdata_nodes"], **config)
    shares = rows.groupby(["library", "workers", "ranks"])["share_of_ceiling"].median()
    detail = "{} with {} workers and {} ranks".format(*shares.idxmax())
    yield Result("The best cell's share of the decoding ceiling", shares.max(), 0.9, detail=detail)
    yield Result("The tuned DataLoader's", shares["pytorch", CORES, 1], 0.75)


def remote() -> Iterator[Result]:
    cell = {"dataset": "random", "workers": CORES, **REMOTE}
    grids = [
        cell | {"library": ["pytorch", "row_reads"]},
        cell | {"library": ["pytorch", "deeplake"], "tuning": "tuned"},
    ]
    config = {"adapters": {"row_reads": {"file": str(HERE / "row_reads.py")}}, "repetitions": 3}
    config |= {"libraries": ["pytorch", "deeplake", "row_reads"], "datasets": {"random": {"count": 2000}}}
    rows = measure("remote", grids, **config)
    for tuned, plain in (("pytorch", "pytorch"), ("deeplake", "row_reads")):
        ratio = speed_of(rows, library=tuned, tuning="tuned").over(
            speed_of(rows, library=plain, tuning="stock")
        )
        what = f"Tuned {built_in(tuned).label} from S3, over one sample at a time"
        yield Result(what, ratio.value, 3.5, detail=f"{ratio.low:.1f} to {ratio.high:.1f}")


def decoders() -> Iterator[Result]:
    names = ["torchvision", "draft", "simplejpeg", "opencv", "torchcodec"]
    datasets: dict[str, Any] = {
        "cifar10": {"limit": 5000},
        "random": {"count": 1000, "transform": "imagenet"},
    }
    datasets |= {Path(path).name: {"kind": "imagefolder", "path": path, "limit": 256} for path in PHOTOS}
    grid = {"dataset": list(datasets), "workers": CORES, "batch_size": 32, "tuning": "tuned"}
    config = {"libraries": ["pytorch"], "datasets": datasets, "passes": 2, "repetitions": 2}
    rows = measure("decoders", grid | {"decoder": ["pillow", *names]}, **config)
    for name in names:
        ratios = {
            data: speed_of(rows, dataset=data, decoder=name).over(
                speed_of(rows, dataset=data, decoder="pillow")
            )
            for data in datasets
        }
        detail = ", ".join(f"{data} {ratio.value:.2f}" for data, ratio in ratios.items())
        wins = sum(ratio.verdict == "faster" for ratio in ratios.values())
        yield Result(
            f"Data sets on which `{name}` beats `pillow`", wins, name != "torchvision", detail=detail
        )


if __name__ == "__main__":
    report(__doc__, twins, ceiling, remote, decoders)
