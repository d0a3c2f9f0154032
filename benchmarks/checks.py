"""Measures whether the checks ever blame an honest loader, and what they cost a pass.

It exits 1 if a figure misses its limit. With PHOTOS=folder in the environment, it adds those class folders.
"""

import os
import random
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from result import Result, report
from setting import measure, start

from loaderbench.datasets.standins import blotches
from loaderbench.files import read_json
from loaderbench.libraries import built_in, built_in_names

RUNS_A_LIBRARY = 13


def _write_awkward_pictures(root: Path) -> None:
    """Write one class of pictures that are plain, symmetric, long, tiny or padded with the mean colour."""
    rng = np.random.default_rng(0)
    (root / "only").mkdir(parents=True)
    for number in range(90):
        picture = blotches(rng, 80, 80, patch=10, grain=8)
        padded = np.full((160, 160, 3), (255, 255, 255) if number % 2 else (124, 116, 104), np.uint8)
        padded[40:120, 70:150] = picture
        kinds = [
            np.full_like(picture, number),
            np.hstack([picture, picture[:, ::-1]]),
            picture[:8],
            picture[:9, :7],
        ]
        Image.fromarray([*kinds, padded][number % 5]).save(root / "only" / f"{number}.jpg")


def _honest_cells(datasets: list[str]) -> Iterator[dict[str, Any]]:
    rng = random.Random(0)
    for library in built_in_names():
        unsupported, cells = built_in(library).unsupported, dict[str, dict[str, Any]]()
        while len(cells) < RUNS_A_LIBRARY:
            dataset = datasets[len(cells) % len(datasets)]
            cell = {
                "library": library,
                "dataset": dataset,
                "storage": "near" if "local" in unsupported else "local",
                "batch_size": rng.choice([1, 2, 8, 32]),
                "workers": rng.choice([1, 2, 3] if "workers=0" in unsupported else [0, 1, 2, 3]),
                "ranks": 1 if dataset == "tiny" else rng.choice([1, 1, 2]),
                "epochs": 2,
            }
            cut_short = {"max_seconds": 0.2, "consumer": 2} if rng.random() < 0.15 else {}
            cells[str(cell)] = cell | cut_short
        yield from cells.values()


def honest() -> Iterator[Result]:
    _write_awkward_pictures(Path("awkward"))
    awkward = {"kind": "imagefolder", "path": "awkward", "size": 48}
    datasets = {
        "cropped_noise": {"kind": "random", "count": 70, "transform": "imagenet", "size": 96},
        "awkward": awkward,
        "cifar10": {"limit": 300},
        "coco": {"limit": 70},
        "whole_awkward": awkward | {"transform": "paper"},
        "tiny": {"kind": "random", "count": 5},
    }
    if photos := os.environ.get("PHOTOS"):
        datasets["photos"] = {"kind": "imagefolder", "path": photos, "limit": 70}
    config = {"libraries": built_in_names(), "datasets": datasets, "storage": {"near": {"kind": "minio"}}}
    quick = {"passes": 1, "min_timed_s": 0, "wait_for_quiet_s": 0, "yardstick": False}
    start("honest", list(_honest_cells(list(datasets))), **config, **quick).wait()
    if not (table := Path("results/honest/measurements.csv")).exists():
        sys.exit(Path("log").read_text())
    rows = pd.read_csv(table)
    for row in rows[rows["status"] != "ok"].itertuples():
        print(f"{row.record} is {row.status}: {row.reason}", file=sys.stderr)
    yield Result("Runs of honest loaders that reached the checks", rows["checked"].count(), 200)
    yield Result("False alarms among them", (rows["status"] == "invalid").sum(), 0, 0)


def cost() -> Iterator[Result]:
    datasets = {"cifar10": {"limit": 10_000}, "random": {"count": 2000, "transform": "imagenet"}}
    grid = {"dataset": list(datasets), "batch_size": 64, "workers": 2}
    rows = measure("cost", grid, libraries=["pytorch", "ffcv"], datasets=datasets, repetitions=3)
    for (library, dataset), jobs in rows.groupby(["library", "dataset"]):
        records = (read_json(Path("results/cost/records", f"{key}.json")) for key in jobs["record"])
        shares = [record["checks"]["copying_s"] for record in records] / jobs["timed_s"]
        yield Result(f"Share of a pass, in %: {library} on {dataset}", 100 * statistics.median(shares), 0, 2)


if __name__ == "__main__":
    report(__doc__, honest, cost)
