"""Find out what a run would read from a path, and describe it. Nothing stays on the disk."""

import math
import statistics
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from loaderbench.config.base import validate
from loaderbench.config.datasets import AutoSettings, Dataset, FileDataset
from loaderbench.datasets.boxes import Boxes, describe_changes, in_order
from loaderbench.datasets.budget import PREVIEW_BYTES, Budget
from loaderbench.datasets.finding import FoundLayout, find_layout, reading_of, tree_of
from loaderbench.datasets.listing import Entry, Listing, Skipped, as_text
from loaderbench.datasets.pictures import ImageFacts
from loaderbench.datasets.preparing import box_changes, no_readable_images_error, prepare_all
from loaderbench.datasets.scale import describe_scale, white_of
from loaderbench.datasets.spool import Spool
from loaderbench.errors import UserError
from loaderbench.hints import either, setting
from loaderbench.logs import printable
from loaderbench.samples import labels_of
from loaderbench.terminal import format_bytes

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
    started, settings = time.monotonic(), validate(AutoSettings, given | {"kind": "auto", "transform": None})
    if given.get("kind", "auto") != "auto":
        settings = validate(Dataset, given)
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
    """Count a data set's images and classes. Images that there is no time to open count as listed."""
    listing, settings = found.listing, found.settings
    if settings.limit:  # the counts are then those of the sample, unless it was cut short too
        share = min(1, max(listing.share, len(listing.entries) / settings.limit))
        listing = replace(listing, entries=listing.sample(settings.limit, settings.seed), share=share)
    labels, changes = Counter[int](), Counter(no_image=listing.lost_boxes)
    for entry in listing.entries:
        _count_as_listed(entry, labels, changes)
    deadline = math.inf if opens_all else min(time.monotonic() + OPENING_S, found.started + ALL_S)
    preview = enumerate(listing.preview(len(listing.entries) if opens_all else MOST_OPENED))
    in_time = takewhile(lambda pair: pair[0] < FEWEST_OPENED or time.monotonic() < deadline, preview)
    failed, sizes, files = list[Skipped](), list[tuple[int, int, int]](), list[ImageFacts]()
    listed_labels, listed_changes = Counter[int](), Counter[str]()
    for entry, outcome in prepare_all(listing, (entry for _, entry in in_time)):
        _count_as_listed(entry, listed_labels, listed_changes)
        changes.update(box_changes(entry, outcome))
        if isinstance(outcome, Skipped):
            failed.append(outcome)
        else:
            labels.update(labels_of(outcome.sample.target))
            sizes.append((outcome.sample.width, outcome.sample.height, outcome.raw_bytes))
            files.append(outcome.file)
    if failed and not sizes:
        raise no_readable_images_error(min(failed))

    def whole(count: int) -> int:
        return round(count / listing.share)

    classes = dict.fromkeys(listing.classes, 0)
    for label, count in (labels - listed_labels).items() if classes else ():
        classes[listing.classes[label]] += whole(count)
    images = whole(len(listing.entries) - len(failed))
    return {
        "kind": settings.kind,
        "layout": as_text(listing.layout),
        "labels": as_text(listing.labels) or None,
        "split": as_text(found.layout.split) or None,
        "images": images,
        "estimated": listing.share < 1,
        "listed_share": round(listing.share, 4),
        "classes": classes,
        "class_numbers": _class_numbers(listing, labels),
        "boxes": sum(classes.values()) if settings.task == "detection" else 0,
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


def _class_numbers(listing: Listing, labels: Counter[int]) -> dict[str, int]:
    """Return each name's number. Roboflow repeats a name in an unused category, so the most used one wins."""
    numbers = dict.fromkeys(listing.classes, 0)
    for label in sorted(range(len(listing.classes)), key=labels.__getitem__):
        numbers[listing.classes[label]] = listing.numbers[label] if listing.numbers else label
    return numbers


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
    by_pixels, raw = sorted(opened, key=lambda one: one[0] * one[1]), sorted(one[2] for one in opened)
    places = {"smallest": 0, "median": len(opened) // 2, "largest": -1}
    return {
        "pixels": {name: list(by_pixels[place][:2]) for name, place in places.items()},
        "bytes": {name: raw[place] for name, place in places.items()},
        "total_bytes": round(statistics.fmean(raw) * images),
    }


def describe(findings: dict[str, Any]) -> str:
    classes, is_detection, sizes = findings["classes"], findings["task"] == "detection", findings["sizes"]
    about = "about " if findings["estimated"] else ""
    lines = [
        f"Kind:      {findings['kind']}",
        f"Layout:    {findings['layout']}",
        f"Labels:    {findings['labels'] or 'none'}",
        f"Split:     {findings['split'] or 'none'}",
        f"Images:    {about}{findings['images']:,}",
    ]
    if sizes:
        pixels = {name: "{} × {}".format(*sides) for name, sides in sizes["pixels"].items()}
        raw = {name: f"{count / 1e3:,.1f} kB" for name, count in sizes["bytes"].items()}
        total = ("about " if findings["unopened"] else "") + format_bytes(sizes["total_bytes"])
        span = "{median} in the median, from {smallest} to {largest}"
        lines += [f"Pixels:    {span.format(**pixels)}", f"Bytes:     {span.format(**raw)}; {total} in all"]
        lines += _describe_files(findings)
    if is_detection:
        lines += [f"Boxes:     {about}{findings['boxes']:,}", *describe_changes(findings["box_changes"])]
    if classes:
        lines.append(f"Classes:   {len(classes):,}, with their {'boxes' if is_detection else 'images'}")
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
        lines.append(f"{findings['unopened']:,} images were counted but not opened. --all opens every one.")
    return "\n".join(map(printable, lines))


def _class_lines(counts: dict[str, int], numbers: dict[str, int]) -> list[str]:
    if list(numbers.values()) == list(range(len(numbers))):
        return [f"{count:>9,}  {name}" for name, count in counts.items()]
    return [f"{count:>9,}  {name} (number {numbers[name]})" for name, count in counts.items()]


def _describe_files(findings: dict[str, Any]) -> list[str]:
    """Describe the files that were opened."""
    formats = ", ".join(f"{count:,} {name}" for name, count in findings["formats"].items())
    lines = [f"Formats:   {formats}; {findings['converted']:,} are not plain RGB JPEGs"]
    if count := findings["transparent"]:
        lines.append(f"Alpha:     {count:,} have transparency, which is dropped; the colours under it stay")
    if white := findings["white"]:
        lines.append(f"Scale:     {describe_scale(white)}")
    return lines


def first_lines(lines: list[str]) -> list[str]:
    shown = list(map(printable, lines[:LONGEST_LIST]))
    if len(lines) > LONGEST_LIST:
        shown.append(f"  and {len(lines) - LONGEST_LIST:,} more")
    return shown
