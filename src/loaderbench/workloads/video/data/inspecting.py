"""Count a data set's videos and classes, and describe its files."""

from collections import Counter
from functools import partial
from statistics import fmean
from typing import Any

from loaderbench.config.videos import ClipSettings
from loaderbench.datasets.inspection import (
    FoundDataset,
    class_findings,
    describe_spread,
    entries_to_open,
    layout_findings,
    limited_listing,
    spread,
)
from loaderbench.datasets.listing import Skipped, as_text, listed_labels, nothing_readable_error
from loaderbench.datasets.pools import forked_pool
from loaderbench.system.limits import usable_cores
from loaderbench.terminal import format_bytes
from loaderbench.workloads.video.data.examining import VideoFacts
from loaderbench.workloads.video.data.preparing import decoded_facts, for_each, usable_facts


def inspect(found: FoundDataset, opens_all: bool) -> dict[str, Any]:
    listing, settings = limited_listing(found), found.settings
    assert isinstance(settings, ClipSettings)
    labels = Counter(label for entry in listing.entries for label in listed_labels(entry.target))
    failed, files = list[Skipped](), list[VideoFacts]()
    work = partial(decoded_facts if opens_all else usable_facts, settings)
    with forked_pool(usable_cores()) as pool:
        entries = entries_to_open(found, listing, opens_all)
        for entry, outcome in for_each(found.layout.reader.tree, entries, work, pool):
            if isinstance(outcome, Skipped):
                failed.append(outcome)
                labels.subtract(listed_labels(entry.target))
            else:
                files.append(outcome)
    if not files:
        raise nothing_readable_error(min(failed), "videos")
    videos = round((len(listing.entries) - len(failed)) / listing.share)
    return {
        **layout_findings(found),
        "videos": videos,
        **class_findings(listing, labels),
        "codecs": dict(Counter(file.codec for file in files).most_common()),
        "encodings": dict(Counter(file.encoding for file in files).most_common()),
        "sizes": {
            "pixels": spread((file.size for file in files), key=lambda sides: sides[0] * sides[1]),
            "bytes": spread(file.bytes for file in files),
            "total_bytes": round(videos * fmean(file.bytes for file in files)),
        },
        "frames": spread(file.frames for file in files),
        "seconds": spread(round(file.seconds, 2) for file in files),
        "keyframe_intervals": spread(file.keyframe_interval for file in files),
        "variable_rate": sum(file.has_variable_rate for file in files),
        "rotated": sum(bool(file.rotation) for file in files),
        "skipped": [file._asdict() for file in sorted([*listing.skipped, *failed])],
        "unopened": videos - len(files),
        "decoded": opens_all,
        "notes": list(map(as_text, listing.notes)),
        "task": settings.task,
    }


def describe(findings: dict[str, Any]) -> list[str]:
    sizes = findings["sizes"]
    total = ("about " if findings["unopened"] else "") + format_bytes(sizes["total_bytes"])
    lines = [
        f"Pixels:    {describe_spread(sizes['pixels'], lambda sides: '{} × {}'.format(*sides))}",
        f"Bytes:     {describe_spread(sizes['bytes'], format_bytes)}; {total} in all",
        f"Seconds:   {describe_spread(findings['seconds'], '{:,.1f}'.format)}",
        f"Frames:    {describe_spread(findings['frames'])}",
        f"Keyframes: one in {describe_spread(findings['keyframe_intervals'])}",
        f"Rate:      variable in {findings['variable_rate']:,}",
        f"Encodings: {len(findings['encodings']):,}, with their videos",
        *(f"{count:>9,}  {encoding}" for encoding, count in findings["encodings"].items()),
    ]
    if not findings["decoded"]:
        lines.append(
            "Decoded:   each file's first frame. --all decodes every frame, and finds damage in the middle"
        )
    return lines
