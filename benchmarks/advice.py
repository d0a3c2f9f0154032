"""Sets `loaderbench advise` against its budget, and its choice against an exhaustive run on its sample.

Run it on an idle machine. With IMAGES=folder in the environment, it takes those in place of RANDOM.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from result import Result, report
from setting import plan_of, write_class_folders

from loaderbench.advise.search import worker_counts
from loaderbench.files import read_json
from loaderbench.jobs.launch import workflow_command
from loaderbench.libraries import built_in, built_in_names
from loaderbench.system.limits import usable_cores

MINUTES, RANDOM_IMAGES, REPETITIONS = 10, 20_000, 3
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
    """Measure every library at every worker count as the finals do, and return the fastest first."""
    finals = yaml.safe_load(Path("results/advice/rounds/finals.yaml").read_text())
    grids = [
        finals["experiments"]["finals"][0] | {"library": name, "workers": worker_counts(name, usable_cores())}
        for name in LIBRARIES
    ]
    overrides = {
        "name": "exhaustive",
        "experiments": {"every": grids},
        "run": ["every"],
        "repetitions": REPETITIONS,
    }
    run("summarise", finals | overrides)
    cells = pd.read_csv("results/exhaustive/summary.csv")
    return cells[cells["status"] == "ok"].sort_values("median", ascending=False)


def advice() -> Iterator[Result]:
    if not OWN_IMAGES:
        grid = {"dataset": "random"}
        plan = plan_of(datasets={"random": {"count": RANDOM_IMAGES}}, experiments={"images": grid})
        write_class_folders(plan, Path("images"))
    # The budget leaves out the building of environments.
    run("envs", {"libraries": LIBRARIES, "experiments": {"any": {"dataset": "random", "workers": 1}}})

    command = [str(COMMAND), "advise", str(OWN_IMAGES or "images"), "--minutes", str(MINUTES)]
    start = time.monotonic()
    subprocess.run(command, stdout=sys.stderr, check=True)
    yield Result(
        f"Time over a budget of {MINUTES} minutes", (time.monotonic() - start) / 60 / MINUTES, 0, 1.2
    )

    choice, cells = read_json(Path("results/advice/advice.json")), exhaustive_run()
    speeds = cells.set_index(["library", "workers"])["median"]
    print(speeds.round().to_string(), file=sys.stderr)
    chosen, best = (choice["library"], choice["workers"]), speeds.index[0]
    detail = "{} with {} workers, over {} with {}".format(*chosen, *best)
    what = f"Speed of the choice over the best of {len(speeds)} cells"
    yield Result(what, speeds.get(chosen, 0) / speeds[best], 0.9, detail=detail)


if __name__ == "__main__":
    report(__doc__, advice)
