"""Check that each wanted id arrives once an epoch, over all workers and ranks, and in full batches."""

import math
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

from loaderbench.harness.checks.findings import FALSE_ALARM, Findings
from loaderbench.libraries.shared.loading import is_kept
from loaderbench.samples import Targets, labels_of
from loaderbench.system.limits import usable_cores
from loaderbench.worker.task import MeasureTask, RankReport

# The classes' shares are estimated from so many samples, so a rare one may be missed without blame.
SAMPLES_FOR_SHARES, RARE_SHARE = 2000, 0.1


@dataclass
class Coverage:
    wanted: int  # samples in each epoch
    whole_epochs: list[int] = field(default_factory=list)
    repeated: int = 0  # in all timed passes
    dropped: int = 0


def wanted_ids(task: MeasureTask, samples: Targets) -> set[int]:
    if task.keep is None:
        return set(range(len(samples)))
    return {id for id in range(len(samples)) if is_kept(samples.target_of(id), task.keep)}


def check(task: MeasureTask, samples: Targets, reports: list[RankReport], found: Findings) -> Coverage:
    wanted, stored = wanted_ids(task, samples), set(range(len(samples)))
    coverage, faults, cut_short = Coverage(len(wanted)), list[str](), list[set[int]]()
    for epoch in sorted(reports[0].deliveries, key=lambda epoch: (epoch == 0, epoch)):
        deliveries = [report.deliveries[epoch] for report in reports]
        ids = [id for delivery in deliveries for id in delivery.ids]
        seen = set(ids)
        is_whole = all(delivery.finished for delivery in deliveries) or wanted <= seen
        repeated = len(ids) - len(seen)
        missing = len(wanted - seen) if is_whole else 0

        problems = {
            "that the data set lacks": len(seen - stored),
            "outside the filter": len(seen & stored - wanted),
        }
        # Libraries even out ranks by repeating or dropping a few samples.
        if repeated + missing >= task.ranks or not ids:
            problems |= {"repeated": repeated, "missing": missing}
        if any(problems.values()):
            counts = ", ".join(f"{count:,} {problem}" for problem, count in problems.items() if count)
            name = f"epoch {epoch}" if epoch else "the warm-up"
            faults.append(f"{name} gave {len(ids):,} ids for {len(wanted):,} samples: {counts}")
        if epoch:
            coverage.repeated += repeated
            coverage.dropped += missing
            if is_whole:
                coverage.whole_epochs.append(epoch)
            else:
                cut_short.append(seen & wanted)
    found.faults += faults[:1]
    _check_batch_sizes(task, reports, found)
    if cut_short and not faults:
        _check_classes(task, samples, wanted, max(cut_short, key=len), found)
    return coverage


def _check_batch_sizes(task: MeasureTask, reports: list[RankReport], found: Findings) -> None:
    """Allow a small last batch for each worker. A library's own options may start one on each core."""
    allowed = max(task.streams, usable_cores())
    for report in reports:
        for epoch, delivery in report.deliveries.items():
            small = [size for size in delivery.sizes if 2 * size <= task.batch_size]
            if epoch and len(small) > allowed:
                counts = f"{len(small):,} of {len(delivery.sizes):,} have at most {max(small)} samples"
                found.faults.append(f"batches far smaller than {task.batch_size}: {counts}")
                return


def _check_classes(
    task: MeasureTask, samples: Targets, wanted: set[int], seen: set[int], found: Findings
) -> None:
    """Check that part of an epoch has the classes of a random part. The stored order is random too."""
    delivered, stored = (
        [set(labels_of(samples.target_of(id))) for id in islice(ids, SAMPLES_FOR_SHARES)]
        for ids in (seen, sorted(wanted))
    )
    counts = Counter(label for labels in stored for label in labels)
    if not delivered or min(counts.values(), default=0) in (0, len(stored)):
        return  # every sample has the same classes
    # An image may have several classes, so there it is one that all images have.
    shown = set.union(*delivered) if task.workload.has_one_label else set.intersection(*delivered)

    def is_too_lucky(classes: int, share: float) -> bool:
        choices = math.log(math.comb(max(classes, len(counts)), classes))
        return share <= 1 - RARE_SHARE and choices + len(delivered) * math.log(share) < math.log(FALSE_ALARM)

    share = sum(not labels.isdisjoint(shown) for labels in stored) / len(stored)
    if shown and is_too_lucky(len(shown), max(share, 1 / len(stored))):
        what = "one class" if len(shown) == 1 else f"{len(shown)} classes"
        found.faults.append(f"only {what} in the {len(seen):,} samples of an epoch that was cut short")
    elif not is_too_lucky(1, max(counts.values()) / len(stored)):
        found.unchecked.append("classes")
