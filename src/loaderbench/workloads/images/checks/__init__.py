"""Check the targets, the pixels and the random augmentation of delivered images."""

from loaderbench.harness.checks import WorkloadChecks
from loaderbench.harness.checks.findings import Findings
from loaderbench.samples import StoredSamples
from loaderbench.worker.task import MeasureTask, RankReport
from loaderbench.workloads.images.checks import pictures, randomness, targets


def check(task: MeasureTask, samples: StoredSamples, reports: list[RankReport], found: Findings) -> None:
    found.faults += targets.check(task, samples, reports)
    if seen := pictures.check(task, samples, reports, found):
        randomness.check(task, samples, reports, seen, found)


CHECKS: WorkloadChecks = check
