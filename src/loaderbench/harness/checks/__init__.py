"""Check that the right samples arrived. This runs in the host, after the library's processes have ended."""

from loaderbench.harness.checks import coverage, order, pictures, randomness, targets
from loaderbench.harness.checks.findings import Findings
from loaderbench.records import Checks
from loaderbench.samples import StoredSamples
from loaderbench.worker.task import MeasureTask, RankReport


def check_delivery(
    task: MeasureTask, samples: StoredSamples, reports: list[RankReport]
) -> tuple[Checks, list[str]]:
    """Return the record's account of the checks, and the faults that make it invalid."""
    found, passes = Findings(), len(reports[0].passes)
    counted = coverage.check(task, samples, reports, found)
    found.faults += targets.check(task, samples, reports)
    if seen := pictures.check(task, samples, reports, found):
        randomness.check(task, samples, reports, seen, found)
    order.check(task, reports, found)
    checks: Checks = {
        "checked": "full" if len(counted.whole_epochs) == task.epochs * passes else "partial",
        "unchecked": "; ".join(found.unchecked),
        "epoch_samples": counted.wanted,
        "repeated": round(counted.repeated / passes),
        "dropped": round(counted.dropped / passes),
        "shuffle_score": order.mean_score(reports, counted.whole_epochs),
        "images_checked": sum(len(report.images) for report in reports),
        "fixed_parts": order.has_fixed_parts(reports, counted.whole_epochs),
        "copying_s": max(report.copying_s for report in reports) / passes,
    }
    return checks, found.faults
