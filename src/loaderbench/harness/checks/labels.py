"""Check that each target belongs to its id."""

from collections.abc import Callable
from functools import cache
from typing import Any

from loaderbench.samples import Targets
from loaderbench.worker.task import RankReport


def wrong_labels(samples: Targets, reports: list[RankReport]) -> list[str]:
    """Return the fault, if a sample came with another's class."""
    label_of = cache(samples.target_of)

    def is_right(id: int, label: Any) -> bool:
        return isinstance(label, int) and label == label_of(id)

    return wrong_targets(samples, reports, is_right, "label")


def wrong_targets(
    samples: Targets, reports: list[RankReport], is_right: Callable[[int, Any], object], what: str
) -> list[str]:
    pairs = [
        (id, target)
        for report in reports
        for delivery in report.deliveries.values()
        for id, target in zip(delivery.ids, delivery.targets, strict=True)
        if 0 <= id < len(samples)
    ]
    wrong = [id for id, target in pairs if not is_right(id, target)]
    if not wrong:
        return []
    share = f"{len(wrong):,} of {len(pairs):,}"
    return [f"{share} targets have the wrong {what} for their id, such as {wrong[0]}"]
