"""Sets each library's exported loader, run alone, against the speed that `advise` measures for it.

Run it on an idle machine. With LIBRARIES=a,b in the environment, it takes those alone.
"""

import math
import os
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from result import Result, report
from setting import plan_of, write_class_folders

from loaderbench.advise.choice import Setup
from loaderbench.advise.question import ask
from loaderbench.advise.rounds import Rounds
from loaderbench.advise.script_run import run_script
from loaderbench.libraries import built_in, built_in_names
from loaderbench.workloads.images.advice.script import ImageScript

PAIRS, IMAGES, BATCH_SIZE = int(os.environ.get("PAIRS", 3)), 2048, 32
LIBRARIES = os.environ["LIBRARIES"].split(",") if "LIBRARIES" in os.environ else built_in_names()
ROUND, TIMEOUT_S = "finals", 300


def ratios_of(library: str, images: Path) -> Iterator[float]:
    """Yield the script's speed over that of the advice's job, which ran just before it."""
    storage = "minio" if "local" in built_in(library).unsupported else "local"
    question = ask(
        {"path": str(images)},
        name=library,
        libraries=[library],
        storage=storage,
        consumer="none",
        batch_size=BATCH_SIZE,
        ranks=1,
        minutes=4,
    )
    rounds, setup = Rounds(question), Setup(library, question.cores_per_rank)
    grid = setup._asdict() | {"start": rounds.sizing.start, "epochs": rounds.sizing.epochs}
    for pair in range(1, PAIRS + 1):
        rounds.measure(ROUND, [grid], math.inf, repetitions=pair)
        rounds.config_of(ROUND).unlink()  # or the round would keep its number of repetitions
        plan, job = rounds.plan(), rounds.rows().sort_values("started_at").iloc[-1]
        run = run_script(ImageScript(question, setup), plan, plan.cells[0], rounds.sizing.samples, TIMEOUT_S)
        if job["status"] != "ok" or not run.samples_per_s:
            sys.exit(f"{library}: {run.problem or job['reason']}")
        yield run.samples_per_s / job["samples_per_s"]


def exports() -> Iterator[Result]:
    plan = plan_of(datasets={"random": {"count": IMAGES}}, experiments={"images": {"dataset": "random"}})
    write_class_folders(plan, images := Path("images"))
    for library in LIBRARIES:
        ratios = list(ratios_of(library, images))
        what, spread = f"{built_in(library).label}'s script over its advice", sorted(ratios)
        yield Result(what, statistics.median(ratios), 0.9, 1.1, " ".join(f"{x:.2f}" for x in spread))


if __name__ == "__main__":
    report(__doc__, exports)
