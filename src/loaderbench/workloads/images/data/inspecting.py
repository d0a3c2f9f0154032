"""Count a data set's images, boxes and classes, and describe its files."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any

from loaderbench.datasets.boxes import Boxes, describe_changes, in_order
from loaderbench.datasets.inspection import (
    FoundDataset,
    class_findings,
    describe_spread,
    entries_to_open,
    layout_findings,
    limited_listing,
    spread,
)
from loaderbench.datasets.listing import Entry, Skipped, as_text, nothing_readable_error
from loaderbench.datasets.pictures import ImageFacts
from loaderbench.datasets.scale import describe_scale, white_of
from loaderbench.samples import labels_of
from loaderbench.terminal import format_bytes
from loaderbench.workloads.images.data.preparing import box_changes, prepare_all


def inspect(found: FoundDataset, opens_all: bool) -> dict[str, Any]:
    """Count a data set's images and classes. Images that there is no time to open count as listed."""
    listing, settings = limited_listing(found), found.settings
    labels, changes = Counter[int](), Counter(no_image=listing.lost_boxes)
    for entry in listing.entries:
        _count_as_listed(entry, labels, changes)
    failed, sizes, files = list[Skipped](), list[tuple[int, int, int]](), list[ImageFacts]()
    listed_labels, listed_changes = Counter[int](), Counter[str]()
    for entry, outcome in prepare_all(listing, entries_to_open(found, listing, opens_all)):
        _count_as_listed(entry, listed_labels, listed_changes)
        changes.update(box_changes(entry, outcome))
        if isinstance(outcome, Skipped):
            failed.append(outcome)
        else:
            labels.update(labels_of(outcome.sample.target))
            sizes.append((outcome.sample.width, outcome.sample.height, outcome.raw_bytes))
            files.append(outcome.file)
    if failed and not sizes:
        raise nothing_readable_error(min(failed))
    images = round((len(listing.entries) - len(failed)) / listing.share)
    counted = class_findings(listing, labels - listed_labels)
    return {
        **layout_findings(found),
        "images": images,
        **counted,
        "boxes": sum(counted["classes"].values()) if settings.task == "detection" else 0,
        "box_changes": in_order(changes - listed_changes),
        "sizes": _sizes(sizes, images),
        "skipped": [file._asdict() for file in sorted([*listing.skipped, *failed])],
        "converted": sum(not file.is_plain_jpeg for file in files),
        "formats": dict(Counter(file.format for file in files).most_common()),
        "transparent": sum(file.is_transparent for file in files),
        "white": white_of(file.values for file in files),
        "unopened": images - len(sizes),
        "notes": list(map(as_text, listing.notes)),
        "task": settings.task,
    }


def _count_as_listed(entry: Entry, labels: Counter[int], changes: Counter[str]) -> None:
    """Count an entry's labels as they would be if its image had the size that they say."""
    if not isinstance(entry.target, Boxes):
        labels[entry.target] += 1
        return
    kept, causes = entry.target.as_listed()
    for label in kept:
        labels[label] += 1
    for cause in causes:
        changes[cause] += 1


def _sizes(opened: Sequence[tuple[int, int, int]], images: int) -> dict[str, Any] | None:
    if not opened:
        return None
    return {
        "pixels": spread((list(one[:2]) for one in opened), key=math.prod),
        "bytes": spread(one[2] for one in opened),
        "total_bytes": round(statistics.fmean(one[2] for one in opened) * images),
    }


def describe(findings: dict[str, Any]) -> list[str]:
    lines, sizes = list[str](), findings["sizes"]
    if sizes:
        pixels = describe_spread(sizes["pixels"], lambda sides: "{} × {}".format(*sides))
        raw = describe_spread(sizes["bytes"], lambda count: f"{count / 1e3:,.1f} kB")
        total = ("about " if findings["unopened"] else "") + format_bytes(sizes["total_bytes"])
        lines += [f"Pixels:    {pixels}", f"Bytes:     {raw}; {total} in all"]
        lines += _describe_files(findings)
    if findings["task"] == "detection":
        about = "about " if findings["estimated"] else ""
        lines += [f"Boxes:     {about}{findings['boxes']:,}", *describe_changes(findings["box_changes"])]
    return lines


def _describe_files(findings: dict[str, Any]) -> list[str]:
    """Describe the files that were opened."""
    formats = ", ".join(f"{count:,} {name}" for name, count in findings["formats"].items())
    lines = [f"Formats:   {formats}; {findings['converted']:,} are not plain RGB JPEGs"]
    if count := findings["transparent"]:
        lines.append(f"Alpha:     {count:,} have transparency, which is dropped; the colours under it stay")
    if white := findings["white"]:
        lines.append(f"Scale:     {describe_scale(white)}")
    return lines
