"""Find out what a run would read from a path, and describe it. Nothing stays on the disk."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from loaderbench.config.base import validate
from loaderbench.config.datasets import AutoSettings, Dataset, FileDataset
from loaderbench.datasets.budget import PREVIEW_BYTES, Budget
from loaderbench.datasets.finding import FoundLayout, find_layout, reading_of, tree_of
from loaderbench.datasets.listing import Entry, Listing, as_text, until
from loaderbench.datasets.spool import Spool
from loaderbench.datasets.workload import data_part
from loaderbench.errors import UserError
from loaderbench.hints import either, setting
from loaderbench.logs import printable
from loaderbench.workload import WORKLOADS

# Seconds from the start by which a stream is left, the listing ends and no more images are opened.
STREAMING_S, LISTING_S, ALL_S = 7, 10, 11
OPENING_S, FEWEST_OPENED, MOST_OPENED = 5, 8, 50_000
LONGEST_LIST = 20


@dataclass(frozen=True)
class FoundDataset:
    settings: FileDataset
    layout: FoundLayout
    started: float

    @property
    def listing(self) -> Listing:
        return self.layout.listing


def find(
    given: dict[str, Any],
    *,
    streaming_s: float = math.inf,
    listing_s: float = math.inf,
    keeps_all: bool = False,
    spool: Spool | None = None,
) -> FoundDataset:
    """Find the kind and the split of an entry of the config's `datasets`, which may lack its `kind`.

    With a `spool`, an archive that is a stream leaves all its images there, and need not be read again.
    """
    started = time.monotonic()
    if given.get("kind", "auto") != "auto":
        settings = validate(Dataset, given).parts[0]
    else:
        settings = validate(AutoSettings, given | {"kind": "auto", "transform": None})
    budget = Budget(started + streaming_s, math.inf if keeps_all else PREVIEW_BYTES)
    tree = tree_of(settings, replace(budget, image_bytes=math.inf, spool=spool) if spool else budget)
    try:
        # A stream that has used up the time still leaves some for the label files that it brought.
        deadline = max(started + listing_s, time.monotonic() + min(listing_s, 1)) if tree.names else math.inf
        layout = find_layout(settings, reading_of(settings, tree, replace(budget, deadline=deadline)))
        if tree.share < 1:
            _ = layout.listing
    except UserError as error:
        if tree.share < 1:
            option = either("--all", "`loaderbench inspect --all`")
            raise UserError(
                f"{error} Only its first {tree.share:.0%} was read: {option} reads the rest."
            ) from None
        raise
    return FoundDataset(with_kind(given, layout.reader.kind), layout, started)


def with_kind(given: dict[str, Any], kind: str) -> FileDataset:
    heading = f"it was read as {setting('kind', kind)}, and:"
    settings: FileDataset = validate(Dataset, given | {"kind": kind}, heading)
    return settings


def inspect_path(given: dict[str, Any], *, opens_all: bool = False) -> dict[str, Any]:
    if opens_all:
        return inspect(find(given, keeps_all=True), opens_all=True)
    return inspect(find(given, streaming_s=STREAMING_S, listing_s=LISTING_S))


def inspect(found: FoundDataset, *, opens_all: bool = False) -> dict[str, Any]:
    """Count a data set's files and classes. Files that there is no time to open count as listed."""
    return data_part(found.settings.task).inspect(found, opens_all)


def limited_listing(found: FoundDataset) -> Listing:
    """Return the listing, or with a `limit` its sample. The counts are then the sample's."""
    listing, settings = found.listing, found.settings
    if not settings.limit:
        return listing
    share = min(1, max(listing.share, len(listing.entries) / settings.limit))
    return replace(listing, entries=listing.sample(settings.limit, settings.seed), share=share)


def entries_to_open(found: FoundDataset, listing: Listing, opens_all: bool) -> Iterator[Entry]:
    """Yield random entries until the time is up."""
    deadline = math.inf if opens_all else min(time.monotonic() + OPENING_S, found.started + ALL_S)
    return until(deadline, listing.preview(len(listing.entries) if opens_all else MOST_OPENED), FEWEST_OPENED)


def spread(values: Iterable[Any], key: Callable[[Any], Any] | None = None) -> dict[str, Any]:
    ordered = sorted(values, key=key)
    return {"smallest": ordered[0], "median": ordered[len(ordered) // 2], "largest": ordered[-1]}


def describe_spread(values: dict[str, Any], form: Callable[[Any], str] = "{:,}".format) -> str:
    smallest, median, largest = map(form, values.values())
    return median if smallest == largest else f"{median} in the median, from {smallest} to {largest}"


def layout_findings(found: FoundDataset) -> dict[str, Any]:
    return {
        "kind": found.settings.kind,
        "layout": as_text(found.listing.layout),
        "labels": as_text(found.listing.labels) or None,
        "split": as_text(found.layout.split) or None,
    }


def class_findings(listing: Listing, labels: Counter[int]) -> dict[str, Any]:
    """Return the count of each class, which is an estimate unless all files were listed."""
    classes = dict.fromkeys(listing.classes, 0)
    for label, count in labels.items() if classes else ():
        classes[listing.classes[label]] += round(count / listing.share)
    return {
        "estimated": listing.share < 1,
        "listed_share": round(listing.share, 4),
        "classes": classes,
        "class_numbers": _class_numbers(listing, labels),
    }


def _class_numbers(listing: Listing, labels: Counter[int]) -> dict[str, int]:
    """Return each name's number. Roboflow repeats a name in an unused category, so the most used one wins."""
    numbers = dict.fromkeys(listing.classes, 0)
    for label in sorted(range(len(listing.classes)), key=labels.__getitem__):
        numbers[listing.classes[label]] = listing.numbers[label] if listing.numbers else label
    return numbers


def describe(findings: dict[str, Any]) -> str:
    classes, workload = findings["classes"], WORKLOADS[findings["task"]]
    items = workload.items
    about = "about " if findings["estimated"] else ""
    lines = [
        f"Kind:      {findings['kind']}",
        f"Layout:    {findings['layout']}",
        f"Labels:    {findings['labels'] or 'none'}",
        f"Split:     {findings['split'] or 'none'}",
        f"{items.capitalize() + ':':<11}{about}{findings[items]:,}",
        *data_part(findings["task"]).describe(findings),
    ]
    if classes:
        lines.append(f"Classes:   {len(classes):,}, with their {workload.labelled}")
        lines += first_lines(_class_lines(classes, findings["class_numbers"]))
    lines.append(f"Skipped:   {len(findings['skipped']):,}")
    lines += first_lines([f"  {file['path']}: {file['reason']}" for file in findings["skipped"]])
    lines += [f"Note:      {note}" for note in findings["notes"]]
    if findings["estimated"]:
        lines.append(
            f"The counts are estimates: time ran out after {findings['listed_share']:.0%} of the data. "
            "The rest may hold other splits or labels, and --all reads it."
        )
    elif findings["unopened"]:
        lines.append(f"{findings['unopened']:,} {items} were counted but not opened. --all opens every one.")
    return "\n".join(map(printable, lines))


def _class_lines(counts: dict[str, int], numbers: dict[str, int]) -> list[str]:
    if list(numbers.values()) == list(range(len(numbers))):
        return [f"{count:>9,}  {name}" for name, count in counts.items()]
    return [f"{count:>9,}  {name} (number {numbers[name]})" for name, count in counts.items()]


def first_lines(lines: list[str]) -> list[str]:
    shown = list(map(printable, lines[:LONGEST_LIST]))
    if len(lines) > LONGEST_LIST:
        shown.append(f"  and {len(lines) - LONGEST_LIST:,} more")
    return shown
