"""Measures whether slicing changes a library's speed, with sliced and whole passes by turns in one job.

Run it on an idle machine. With LIBRARIES=a,b in the environment, it takes those alone.
"""

import os
import statistics
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from result import Result, report
from setting import plan_of

from loaderbench.analysis.statistics.speeds import by_pass
from loaderbench.harness import repetition
from loaderbench.harness.launch import servers
from loaderbench.harness.timing.disturbance import CpuReading
from loaderbench.harness.timing.passes import Conductor
from loaderbench.harness.timing.slicing import Slicer
from loaderbench.jobs.rules import measure, prepare
from loaderbench.libraries import built_in, built_in_names
from loaderbench.plan import layout
from loaderbench.plan.stored.results import read_record
from loaderbench.system.pass_control import TimeSpan

PAIRS, BATCHES = int(os.environ.get("PAIRS", 16)), 20


class Alternating(Conductor):
    """Makes passes in the order sliced, whole, whole, sliced, so that a trend favours neither."""

    _resting: Slicer | None = None

    def _end_pass(self, before: CpuReading, span: TimeSpan) -> None:
        super()._end_pass(before, span)
        if len(self.made) % 2 and not any(made.is_biased for made in self.made):
            self._slicer, self._resting = self._resting, self._slicer


def libraries() -> Iterator[Result]:
    names = os.environ["LIBRARIES"].split(",") if "LIBRARIES" in os.environ else built_in_names()
    local = [name for name in names if "local" not in built_in(name).unsupported]
    yield from _sliced_over_whole(local, batch_size=16, workers=[2])


def large_batches() -> Iterator[Result]:
    """Try stock workers with batches of 48 MB, which keep a thread in the kernel for long."""
    yield from _sliced_over_whole(["pytorch", "torchdata"], batch_size=64, workers=[1, 2])


def _sliced_over_whole(names: list[str], batch_size: int, workers: list[int]) -> Iterator[Result]:
    plan = plan_of(
        libraries=names,
        datasets={"random": {"count": BATCHES * batch_size}},
        experiments={"pairs": {"dataset": "random", "batch_size": batch_size, "workers": workers}},
        passes=2 * PAIRS,
        wait_for_quiet_s=0,
    )
    prepare.ingest(plan, log := Path("log"), plan.sources["random"].key)
    servers.keep_for_this_run()
    for planned in plan.cells:
        if not layout.marker(layout.COPY, planned.copy_key).exists():
            prepare.convert(plan, log, planned.copy_key)
        with mock.patch.object(repetition, "Conductor", Alternating):
            measure.measure(plan, log, key := planned.records[0])
        passes = by_pass(read_record(plan.results.record(key)))[: 2 * PAIRS]
        pairs = [
            sorted(pair, key=lambda one: one["sliced"])
            for pair in zip(passes[::2], passes[1::2], strict=True)
        ]
        ratios = [b["samples_per_s"] / a["samples_per_s"] for a, b in pairs if a["sliced"] != b["sliced"]]
        label = plan.adapters[planned.cell.library].label
        what = f"{label}, batch {batch_size}, workers={planned.cell.workers}: sliced over whole"
        if len(ratios) == PAIRS:
            yardstick = statistics.median(sliced["yardstick_per_s"] for _, sliced in pairs)
            detail = f"{min(ratios):.2f} to {max(ratios):.2f}; yardstick {yardstick:,.0f}"
            yield Result(what, statistics.median(ratios), 0.95, 1.05, detail)
        else:
            print(f"| {what} | It waits, so it is not sliced | | |")
    servers.stop_all()


if __name__ == "__main__":
    report(__doc__, libraries, large_batches)
