"""Check that the right samples arrived. This runs in the host, after the library's processes have ended."""

from dataclasses import dataclass

from loaderbench.api import Function
from loaderbench.harness.checks import coverage, order, pictures, targets
from loaderbench.records import Checks
from loaderbench.samples import StoredSamples
from loaderbench.worker.task import MeasureTask, RankReport

# Under the user's function, there is no reference to compare these with.
UNCHECKED = {"classification": "pixels, shape and type", "detection": "pixels, shape, type and boxes"}


@dataclass(frozen=True)
class Verdict:
    faults: list[str]
    findings: Checks


def check_delivery(task: MeasureTask, samples: StoredSamples, reports: list[RankReport]) -> Verdict:
    counted, passes = coverage.check(task, samples, reports), len(reports[0].passes)
    faults = [
        *counted.faults,
        *targets.check(task, samples, reports),
        *pictures.check(task, samples, reports),
        *order.check(task, reports),
    ]
    findings: Checks = {
        "checked": "full" if len(counted.whole_epochs) == task.epochs * passes else "partial",
        "unchecked": UNCHECKED[task.task] if task.has_step(Function) else "",
        "epoch_samples": counted.wanted,
        "repeated": round(counted.repeated / passes),
        "dropped": round(counted.dropped / passes),
        "shuffle_score": order.mean_score(reports, counted.whole_epochs),
        "images_checked": sum(len(report.images) for report in reports),
    }
    return Verdict(faults, findings)
