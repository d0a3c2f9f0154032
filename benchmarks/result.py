"""Holds a benchmark's figures with their limits, and shows them in a table."""

import argparse
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from loaderbench.jobs.launch import workflow_variables
from loaderbench.system.machine import describe_machine


@dataclass(frozen=True)
class Result:
    what: str
    measured: float
    lowest: float
    highest: float = math.inf
    detail: str = ""

    @property
    def passes(self) -> bool:
        return self.lowest <= self.measured <= self.highest

    def __str__(self) -> str:
        limits = f"{self.lowest:g} " + ("or more" if self.highest == math.inf else f"to {self.highest:g}")
        measured = f"{self.measured:.3g} ({self.detail})" if self.detail else f"{self.measured:.3g}"
        return f"| {self.what} | {measured} | {limits} | {'yes' if self.passes else 'NO'} |"


def report(description: str | None, *parts: Callable[[], Iterator[Result]]) -> None:
    """Run the parts in a scratch folder, and exit 1 if a figure misses its limits."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=by_name, default=list(by_name))
    parser.add_argument("--folder", help="work and keep the results there, and not in a temporary folder")
    arguments = parser.parse_args()
    print("{cores} cores of {cpu}, {system}\n".format(**describe_machine()))
    print("| Check | Measured | Limits | Passes |\n|---|---|---|---|")
    missed = 0
    with tempfile.TemporaryDirectory(prefix="loaderbench-benchmark-") as folder:
        os.chdir(arguments.folder or folder)
        os.environ.update(workflow_variables())
        for name in arguments.only:
            for result in by_name[name]():
                print(result, flush=True)
                missed += not result.passes
    sys.exit(bool(missed))
