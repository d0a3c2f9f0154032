"""Measures whether the verdicts are right: on twins, on a known slowdown, and on a disturbed machine.

Run it on an idle machine. It exits 1 if a figure misses its limit.
"""

import itertools
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from result import Result, report
from setting import finish, measure, start

from loaderbench.analysis.compare.slowdown import FAILED, PASSED
from loaderbench.analysis.statistics.drift import CORRECTED_SPEED, corrected_speeds
from loaderbench.analysis.statistics.noise import modelled_deviations
from loaderbench.analysis.tables.summary import comparisons, summary
from loaderbench.system import proctree
from loaderbench.system.limits import usable_cores

HERE = Path(__file__).resolve().parent
DATASETS = {"random": {"count": 1000}, "cifar10": {"limit": 2500}}
CELL = {"dataset": "cifar10"}
JOBS, TRIALS, REPETITIONS, DISTURBANCE_S = 20, 5, 5, 10
GATE_TRIALS = 10


def burdened(**options: float) -> dict[str, Any]:
    return {"file": str(HERE / "burdened.py"), "options": options}


def steadiness() -> Iterator[Result]:
    grids = [{"dataset": list(DATASETS)}, CELL | {"workers": 1, "ranks": 2}]
    rows = measure("steadiness", grids, libraries=["pytorch"], datasets=DATASETS, repetitions=JOBS)
    for (dataset, ranks), jobs in rows.groupby(["dataset", "ranks"]):
        steady, raw = (
            100 * jobs[column].std() / jobs[column].mean() for column in (CORRECTED_SPEED, "samples_per_s")
        )
        yield Result(
            f"Deviation over {JOBS} jobs, in %: {dataset}, {ranks} ranks", steady, 0, 5, f"raw {raw:.1f}"
        )


def twins() -> Iterator[Result]:
    adapters = {"first": burdened(), "twin": burdened(), "more": burdened(more_work=0.25)}
    rows = measure("twins", CELL, adapters=adapters, datasets=DATASETS, repetitions=TRIALS * REPETITIONS)

    def verdicts(library: str, repetitions: int, trials: int) -> Counter[str]:
        """Judge each trial's repetitions as if they were a run of their own."""
        found: Counter[str] = Counter()
        for trial in range(trials):
            own = rows[
                ((rows["repetition"] - 1) // repetitions == trial) & rows["library"].isin(["first", library])
            ]
            own = own.assign(**{CORRECTED_SPEED: corrected_speeds(own)})
            pairs = comparisons(summary(own.assign(deviation=modelled_deviations(own)), "sustained"))
            found.update(pairs.loc[pairs["library"] == library, "verdict"])
        return found

    alike, medians = verdicts("twin", 1, JOBS), rows.groupby("library")[CORRECTED_SPEED].median()
    yield Result(f"Trials of {JOBS} in which twins differ", alike["faster"] + alike["slower"], 0, 2)
    detail = f"it has {medians['more'] / medians['first']:.2f} of the speed"
    yield Result(
        "The same in which a quarter more work is `slower`",
        verdicts("more", 1, JOBS)["slower"],
        18,
        JOBS,
        detail,
    )
    what = f"Trials of {TRIALS} in which twins are `equivalent`, at {REPETITIONS} repetitions"
    yield Result(what, verdicts("twin", REPETITIONS, TRIALS)["equivalent"], TRIALS - 1, TRIALS)


def gate() -> Iterator[Result]:
    """Try `loaderbench gate` on its own four cells. A quarter more work takes a fifth off the speed."""
    adapters = {"first": burdened(), "twin": burdened(), "slowed": burdened(more_work=0.25)}
    Path("gate.yaml").write_text(yaml.safe_dump({"adapters": adapters}))
    command = [
        str(Path(sys.executable).with_name("loaderbench")),
        "gate",
        "--configfile",
        "gate.yaml",
        "first",
    ]
    statuses: dict[str, list[int]] = {"twin": [], "slowed": []}
    minutes = []
    for _, after in itertools.product(range(GATE_TRIALS), statuses):
        started = time.monotonic()
        statuses[after].append(subprocess.run([*command, after], stdout=sys.stderr).returncode)
        minutes.append((time.monotonic() - started) / 60)
    passed, failed = statuses["twin"].count(PASSED), statuses["slowed"].count(FAILED)
    yield Result(f"Trials of {GATE_TRIALS} in which unchanged code passes", passed, GATE_TRIALS - 1)
    yield Result("The same in which a 20% slowdown fails", failed, GATE_TRIALS)
    yield Result("Minutes for the longest trial", max(minutes), 0, 10, f"median {np.median(minutes):.1f}")


def waiting() -> Iterator[Result]:
    adapters = {
        "paced": {"file": str(HERE / "paced.py"), "options": {"rate": 1500}},
        "sleeps": burdened(sleep_s=0.05),
    }
    # The two ways take turns, since the machine's drift moves the part that is no sleep.
    for repetitions, yardstick in itertools.product(range(1, 11), (True, False)):
        config = {
            "adapters": adapters,
            "datasets": DATASETS,
            "repetitions": repetitions,
            "yardstick": yardstick,
        }
        measure(f"yardstick_{yardstick}", CELL, **config, passes=2)
    sides = (
        pd.read_csv(f"results/yardstick_{flag}/summary.csv").set_index("library") for flag in (True, False)
    )
    for library, ratio in (next(sides)["median"] / next(sides)["median"]).items():
        yield Result(
            f"The plugin that is `{library}`, over its speed without the yardstick", ratio, 0.97, 1.03
        )


def _suspend(run: subprocess.Popen[bytes]) -> None:
    pids = [run.pid, *proctree.descendants(run.pid), *_loaders()]
    proctree.send(pids, signal.SIGSTOP)
    time.sleep(DISTURBANCE_S)
    proctree.send(pids, signal.SIGCONT)


def _crowd(run: subprocess.Popen[bytes]) -> None:
    command = ["timeout", str(DISTURBANCE_S), "sh", "-c", "while :; do :; done"]
    for neighbour in [subprocess.Popen(command) for _ in range(usable_cores())]:
        neighbour.wait()


def _loaders() -> list[int]:
    """Return the processes that work in this benchmark's temporary folder."""
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())  # noqa: PTH208
    return [pid for pid in pids if proctree.works_in(pid, Path(os.environ["TMPDIR"]))]


def disturbance() -> Iterator[Result]:
    Path("tmp").mkdir(exist_ok=True)
    os.environ["TMPDIR"] = str(Path("tmp").absolute())
    acts = [None, _suspend, None, _crowd] * 2 + [None]
    run = start("disturbed", CELL, libraries=["pytorch"], datasets=DATASETS, repetitions=len(acts))
    for done, act in enumerate(acts):
        # A loader is first stopped when its passes begin.
        while act and (
            len(list(Path("results/disturbed/records").glob("*.json"))) < done
            or not any(map(proctree.is_stopped, _loaders()))
        ):
            time.sleep(0.02)
        if act:
            time.sleep(0.3)
            act(run)
    rows = finish("disturbed", run)
    calm = rows.loc[[act is None for act in acts], CORRECTED_SPEED].median()
    for name, chosen in (("A suspension", _suspend), ("A busy neighbour on each core", _crowd)):
        jobs = rows[[act is chosen for act in acts]]
        worst = max(jobs[CORRECTED_SPEED] / calm, key=lambda ratio: abs(np.log(ratio)))
        detail = f"{jobs['disturbed_passes'].sum()} passes made again"
        yield Result(
            f"{name} for {DISTURBANCE_S} s: the worse of two jobs over calm ones", worst, 0.9, 1.1, detail
        )


if __name__ == "__main__":
    report(__doc__, steadiness, twins, gate, waiting, disturbance)
