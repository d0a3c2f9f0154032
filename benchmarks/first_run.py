"""Measures the default run twice: how long it takes, and whether the two agree on the paper's claims.

Run it on an idle machine. It exits 1 if a figure misses its limit.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from result import Result, report

from loaderbench.jobs.launch import workflow_command


def default_run() -> Iterator[Result]:
    subprocess.run(workflow_command(["envs"]), stdout=sys.stderr, check=True)
    verdicts = []
    for name in ("first", "second"):
        (folder := Path(name)).mkdir()
        start, drawn_at = time.monotonic(), None
        with subprocess.Popen(workflow_command([]), cwd=folder, stdout=sys.stderr) as run:
            while run.poll() is None:
                drawn_at = drawn_at or (any(folder.glob("results/quick/figures/*.png")) and time.monotonic())
                time.sleep(1)
        yield Result(f"Minutes for the {name} run", (time.monotonic() - start) / 60, 0, 15)
        yield Result("Minutes to its first figure", ((drawn_at or time.monotonic()) - start) / 60, 0, 4)
        claims = pd.read_csv(folder / "results" / "quick" / "claims.csv")
        yield Result("Claims that it settles", claims["settled"].sum(), 12)
        verdicts.append(claims["verdict"])
    opposed = sum({*pair} == {"confirmed", "contradicted"} for pair in zip(*verdicts, strict=True))
    yield Result("Claims that one run confirms and the other contradicts", opposed, 0, 0)


if __name__ == "__main__":
    report(__doc__, default_run)
