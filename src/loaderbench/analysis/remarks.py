"""Word what a loader may do, but what a reader of its speed should know."""

from collections.abc import Iterable
from typing import Any

from loaderbench.records import Record

MARK = "†"
FIXED_PARTS = "each rank keeps its part of the data in every epoch"
LONG_SETUP = "its set-up, which the speed leaves out, takes over half as long as an epoch"
SHORTEST_NOTABLE_SETUP_S = 0.25


def remarks_on(record: Record, statistics: dict[str, Any]) -> str:
    epoch_s = record["checks"]["epoch_samples"] / statistics["samples_per_s"]
    has_long_setup = statistics["setup_s"] > max(epoch_s / 2, SHORTEST_NOTABLE_SETUP_S)
    return joined([FIXED_PARTS] * bool(record["checks"]["fixed_parts"]) + [LONG_SETUP] * has_long_setup)


def unchecked_by_transform(unchecked: object) -> str:
    """Return the part of the column `unchecked` that the user's own transform is the cause of."""
    return next((part for part in str(unchecked).split("; ") if part.startswith("pixels, ")), "")


def joined(remarks: Iterable[object]) -> str:
    """Join the distinct remarks of several rows, some of which may be empty or missing."""
    parts = (part for text in remarks if isinstance(text, str) for part in text.split("; "))
    return "; ".join(dict.fromkeys(filter(None, parts)))


def by_remark(libraries: Iterable[str], remarks: Iterable[object]) -> list[str]:
    """Return a sentence for each remark, with the libraries that it is made of."""
    named: dict[str, dict[str, None]] = {}
    for library, text in zip(libraries, remarks, strict=True):
        for remark in filter(None, joined([text]).split("; ")):
            named.setdefault(remark, {})[library] = None
    return [f"{', '.join(names)}: {remark}" for remark, names in named.items()]
