"""Sets `loaderbench advise` against its budget, and its choice against an exhaustive run on its sample.

Run it on an idle machine. With IMAGES=folder in the environment, it takes those in place of RANDOM.
`million` takes the class folders in MILLION, or makes a million links to the JPEGs in PHOTOS.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from result import Result, report
from setting import plan_of, write_class_folders

from loaderbench.advise.choice import Setup
from loaderbench.advise.export import LISTS
from loaderbench.files import read_json
from loaderbench.jobs.launch import workflow_command
from loaderbench.libraries import built_in, built_in_names
from loaderbench.system.limits import usable_cores
from loaderbench.workload import CLASSIFICATION
from loaderbench.workloads.images.advice.search import worker_counts

RANDOM_IMAGES, REPETITIONS, LEADERS = 20_000, 3, 5
MINUTES = float(os.environ.get("MINUTES", 10))
TRIALS, CORES = int(os.environ.get("TRIALS", 5)), usable_cores()
PHOTOS = Path(os.environ["PHOTOS"]).resolve() if "PHOTOS" in os.environ else None
MILLION = Path(os.environ["MILLION"]).resolve() if "MILLION" in os.environ else None
COMMAND = Path(sys.executable).with_name("loaderbench")
OWN_IMAGES = Path(os.environ["IMAGES"]).resolve() if "IMAGES" in os.environ else None
LIBRARIES = [name for name in built_in_names() if built_in(name).maintained]


def run(target: str, config: dict[str, Any]) -> None:
    Path("config.yaml").write_text(yaml.safe_dump(config))
    done = subprocess.run(
        workflow_command([target, "--configfile", "config.yaml"]), capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)


def exhaustive_run() -> pd.DataFrame:
    """Measure every set-up at every worker count as the rounds do, and return the fastest first."""
    first = yaml.safe_load(Path("results/trial1/rounds/decoders.yaml").read_text())
    steps = first["experiments"]["dataloader"] + first["experiments"]["decoders"]
    decoders = {step["decoder"] for step in steps if step["tuning"] == "tuned"}
    setups = {Setup.of_library(name, CORES, decoder) for name in LIBRARIES for decoder in decoders}
    grids = [
        steps[0] | one._asdict() | {"workers": worker_counts(one.library, CORES)} for one in sorted(setups)
    ]
    run("summarise", first | {"name": "exhaustive", "experiments": {"every": grids}, "run": ["every"]})
    # The fastest of so many single jobs is flattered by luck, so the leaders and the choices are repeated.
    cells = pd.read_csv("results/exhaustive/summary.csv").nlargest(LEADERS, "median").to_dict("records")
    again = {Setup.from_row(cell) for cell in [*cells, *map(read_json, Path().glob("results/*/advice.json"))]}
    overrides = {"name": "leaders", "run": ["every"], "repetitions": REPETITIONS}
    run(
        "summarise",
        first | overrides | {"experiments": {"every": [steps[0] | one._asdict() for one in again]}},
    )
    return pd.read_csv("results/leaders/summary.csv").sort_values("median", ascending=False)


def advise(name: str, images: Path | str, minutes: float, *options: str) -> tuple[dict[str, Any], float]:
    """Return the advice, and the time that it took over its budget."""
    start = time.monotonic()
    command = [str(COMMAND), "advise", str(images), "--minutes", str(minutes), "--name", name, *options]
    subprocess.run(command, stdout=sys.stderr, check=True)
    return read_json(Path("results", name, "advice.json")), (time.monotonic() - start) / 60 / minutes


def photos() -> Iterator[Result]:
    if not PHOTOS:
        sys.exit("Name class folders of 3-megapixel photos in the variable PHOTOS, or use `--only advice`.")
    given, share = advise("photos", PHOTOS, MINUTES, "--batch-size", "32")
    first, chosen = given["baseline_samples_per_s"], "{library} with {decoder}".format(**given)
    yield Result(
        "On large photos, the choice over the first step", given["samples_per_s"] / first, 1.8, detail=chosen
    )
    yield Result("Smaller copies over the first step", given["smaller"]["samples_per_s"] / first, 6)
    yield Result(
        "The script alone over the choice", given["script_samples_per_s"] / given["samples_per_s"], 0.9, 1.1
    )
    yield Result(f"Time over a budget of {MINUTES:g} minutes", share, 0, 1.2)


def million() -> Iterator[Result]:
    if not (MILLION or PHOTOS):
        sys.exit("Name a million images in the variable MILLION, or some photos to link to in PHOTOS.")
    images = MILLION or Path("million")
    if not images.exists() and PHOTOS:
        write_links(PHOTOS, images)
    build_environments()
    given, share = advise("million", images, 5)
    yield Result("Time over a budget of 5 minutes, on a million files", share, 0, 1)
    listed = read_json(Path("results/million", LISTS, "about.json"))["counts"].get("train", 0)
    yield Result(
        "Millions of files that its export lists", listed / 1e6, 1, detail=given["shown"]["lines"]["Choice"]
    )


def write_links(photos: Path, folder: Path) -> None:
    """Fill a thousand class folders with a thousand hard links each, to copies of the photos."""
    # A file can have only so many links, and a link cannot lead to another disk.
    originals = list(islice(cycle(sorted(photos.rglob("*.jpg"))), 1000))
    for label in range(1000):
        (folder / str(label)).mkdir(parents=True)
        for number, photo in enumerate(originals):
            if label:
                (folder / f"{label}/{number}.jpg").hardlink_to(folder / f"0/{number}.jpg")
            else:
                shutil.copyfile(photo, folder / f"0/{number}.jpg")


def build_environments() -> None:
    """Build them beforehand, since the budget leaves that out."""
    grid = {"dataset": "random", "workers": 1, "decoder": list(CLASSIFICATION.decoders)}
    run("envs", {"libraries": LIBRARIES, "experiments": {"any": grid}})


def advice() -> Iterator[Result]:
    if not OWN_IMAGES:
        grid = {"dataset": "random"}
        plan = plan_of(datasets={"random": {"count": RANDOM_IMAGES}}, experiments={"images": grid})
        write_class_folders(plan, Path("images"))
    build_environments()

    trials = [advise(f"trial{number + 1}", OWN_IMAGES or "images", MINUTES) for number in range(TRIALS)]
    yield Result(
        f"The longest time over a budget of {MINUTES:g} minutes", max(share for _, share in trials), 0, 1.2
    )

    speeds = exhaustive_run().set_index(list(Setup._fields))["median"]
    print(speeds.round().to_string(), file=sys.stderr)
    shares = [speeds[tuple(Setup.from_row(choice))] / speeds.max() for choice, _ in trials]
    what, detail = (
        f"Trials of {TRIALS} whose choice is within 10% of the best",
        " ".join(f"{x:.2f}" for x in shares),
    )
    yield Result(what, sum(share >= 0.9 for share in shares), 0.8 * TRIALS, detail=detail)


if __name__ == "__main__":
    report(__doc__, advice, photos, million)
