"""Check that each wanted id arrives once an epoch, over all workers and ranks."""

from dataclasses import dataclass, field

from loaderbench.libraries.shared.loading import is_kept
from loaderbench.samples import StoredSamples
from loaderbench.worker.task import MeasureTask, RankReport


@dataclass
class Coverage:
    wanted: int  # samples in each epoch
    faults: list[str] = field(default_factory=list)
    whole_epochs: list[int] = field(default_factory=list)
    repeated: int = 0  # in all timed passes
    dropped: int = 0


def check(task: MeasureTask, samples: StoredSamples, reports: list[RankReport]) -> Coverage:
    wanted = stored = set(range(len(samples)))
    if task.keep is not None:
        wanted = {id for id in stored if is_kept(samples.describe(id)[2], task.keep)}
    coverage = Coverage(len(wanted))
    for epoch in sorted(reports[0].deliveries, key=lambda epoch: (epoch == 0, epoch)):
        deliveries = [report.deliveries[epoch] for report in reports]
        ids = [id for delivery in deliveries for id in delivery.ids]
        seen = set(ids)
        is_whole = all(delivery.finished for delivery in deliveries) or wanted <= seen
        repeated, missing = len(ids) - len(seen), len(wanted - seen) if is_whole else 0

        problems = {
            "that the data set lacks": len(seen - stored),
            "outside the filter": len(seen & stored - wanted),
        }
        # Libraries even out ranks by repeating or dropping a few samples.
        if repeated + missing >= task.ranks or not ids:
            problems |= {"repeated": repeated, "missing": missing}
        if any(problems.values()) and not coverage.faults:
            counts = ", ".join(f"{count:,} {problem}" for problem, count in problems.items() if count)
            name = f"epoch {epoch}" if epoch else "the warm-up"
            coverage.faults.append(f"{name} gave {len(ids):,} ids for {len(wanted):,} samples: {counts}")
        if epoch:
            coverage.repeated += repeated
            coverage.dropped += missing
            coverage.whole_epochs += [epoch] * is_whole
    return coverage
