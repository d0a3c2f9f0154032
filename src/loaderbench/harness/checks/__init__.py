"""Check that the right samples arrived. This runs in the host, after the library's processes have ended."""

from collections.abc import Callable
from typing import Any, TypeAlias

from loaderbench.harness.checks import coverage, order
from loaderbench.harness.checks.findings import Findings
from loaderbench.records import Checks
from loaderbench.samples import Targets
from loaderbench.worker.task import MeasureTask, RankReport

# A workload's checks get its own stored samples, and add to the findings.
WorkloadChecks: TypeAlias = Callable[[MeasureTask, Any, list[RankReport], Findings], None]


def check_delivery(
    task: MeasureTask, samples: Targets, reports: list[RankReport]
) -> tuple[Checks, list[str]]:
    """Return the record's account of the checks, and the faults that make it invalid."""
    found, passes = Findings(), len(reports[0].passes)
    counted = coverage.check(task, samples, reports, found)
    check_content: WorkloadChecks = task.workload.part("checks")
    check_content(task, samples, reports, found)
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
    if found.fault_in_brief:
        checks["fault"] = found.fault_in_brief
    if found.remark:
        checks["remark"] = found.remark
    return checks, found.faults
