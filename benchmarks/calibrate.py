"""Measures the measuring: runs the workflow on loaders whose true figures are known.

Run it on an idle machine. It exits 1 if a figure misses its limit.
"""

import os
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from result import Result, report
from setting import measure

from loaderbench.files import PACKAGE, read_json
from loaderbench.harness.install.environments import Environment
from loaderbench.harness.launch.isolation import ONE_THREAD

HERE = Path(__file__).resolve().parent
RATE, PACED_SAMPLES, STEP_MS = 200, 1000, 2
HOLD_MB, BURN_S = 500, 2
PAIRS = 15
DATASETS = {"cifar10": {"limit": PACED_SAMPLES}, "random": {"count": 2000}}
PACED_GRID = {"dataset": "cifar10", "batch_size": 10}


def run(name: str, grids: Any, **config: Any) -> pd.DataFrame:
    return measure(name, grids, **{"datasets": DATASETS, "passes": 1, **config})


def paced(**options: float) -> dict[str, Any]:
    return {"file": str(HERE / "paced.py"), "options": {"rate": RATE, **options}}


def pace() -> Iterator[Result]:
    grids = [
        PACED_GRID | {"workers": [0, 2], "ranks": [1, 2], "consumer": "none"},
        PACED_GRID | {"workers": [0, 2], "consumer": STEP_MS},
    ]
    for row in run("pace", grids, adapters={"paced": paced()}).itertuples():
        workers = "2 prefetching workers" if row.workers else "no workers"
        if row.consumer == "none":
            what = f"Speed over the true rate: {row.ranks} rank{'s' * (row.ranks > 1)}, {workers}"
            yield Result(what, row.samples_per_s / RATE, 0.97, 1.001)
        else:
            true = 1 - STEP_MS * RATE / 1000
            yield Result(
                f"`wait_share` that should be {true:g}: {workers}", row.wait_share, true - 0.05, true + 0.05
            )


def costs() -> Iterator[Result]:
    adapters = {"plain": paced(), "holds": paced(hold_mb=HOLD_MB), "burns": paced(burn_s=BURN_S)}
    rows = run("costs", PACED_GRID | {"workers": 1}, adapters=adapters, repetitions=3)
    medians = rows.groupby("library")[["peak_pss_bytes", "cpu_s_per_1k"]].median()
    more = medians - medians.loc["plain"]
    held_mb = more.loc["holds", "peak_pss_bytes"] / 1e6
    burnt_s = more.loc["burns", "cpu_s_per_1k"] * PACED_SAMPLES / 1000
    yield Result(f"MB shown for a worker that holds {HOLD_MB} more", held_mb, 0.85 * HOLD_MB, 1.15 * HOLD_MB)
    yield Result(f"CPU seconds shown for a worker that burns {BURN_S}", burnt_s, 0.85 * BURN_S, 1.15 * BURN_S)


def overhead() -> Iterator[Result]:
    python = Environment.from_lock("pytorch").ensure()

    def harness(repetition: int) -> Any:
        grid = {"dataset": "random", "batch_size": 64, "workers": 2}
        return run("overhead", grid, libraries=["pytorch"], repetitions=repetition).iloc[-1]

    def bare(row: Any) -> float:
        copy = read_json(Path(f"results/overhead/records/{row['record']}.json"))["data"]["copy"]
        command = [str(python), str(HERE / "bare_loop.py"), f"data/copies/{copy}/files"]
        command += [str(row[column]) for column in ("samples", "batch_size", "workers")]
        variables = {**os.environ, **ONE_THREAD, "PYTHONPATH": str(PACKAGE.parent)}
        return float(subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=True).stdout)

    ratios, row = [], None
    for pair in range(1, PAIRS + 1):
        # Each goes first in every other pair, so that drift favours neither.
        earlier = bare(row) if pair % 2 == 0 else None
        row = harness(pair)
        ratios.append(row["samples_per_s"] / (earlier or bare(row)))
    what = f"PyTorch in the harness over a bare loop, median of {PAIRS} pairs"
    yield Result(what, statistics.median(ratios), 0.95, detail=f"{min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    report(__doc__, pace, costs, overhead)
