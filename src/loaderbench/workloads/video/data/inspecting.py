"""Count a data set's videos and classes, and describe its files."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from statistics import fmean
from typing import Any

from loaderbench.config.videos import ClipSettings
from loaderbench.datasets.inspection import (
    FoundDataset,
    class_findings,
    entries_to_open,
    layout_findings,
    limited_listing,
)
from loaderbench.datasets.listing import Skipped, as_text, listed_labels, nothing_readable_error
from loaderbench.datasets.pools import forked_pool
from loaderbench.system.limits import usable_cores
from loaderbench.terminal import format_bytes
from loaderbench.workloads.video.data.examining import VideoFacts
from loaderbench.workloads.video.data.preparing import decoded_facts, for_each, usable_facts

SPAN = "{median} in the median, from {smallest} to {largest}"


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
            "pixels": _spread((file.size for file in files), key=lambda sides: sides[0] * sides[1]),
            "bytes": _spread(file.bytes for file in files),
            "total_bytes": round(videos * fmean(file.bytes for file in files)),
        },
        "frames": _spread(file.frames for file in files),
        "seconds": _spread(round(file.seconds, 2) for file in files),
        "keyframe_intervals": _spread(file.keyframe_interval for file in files),
        "variable_rate": sum(file.has_variable_rate for file in files),
        "rotated": sum(bool(file.rotation) for file in files),
        "skipped": [file._asdict() for file in sorted([*listing.skipped, *failed])],
        "unopened": videos - len(files),
        "decoded": opens_all,
        "notes": list(map(as_text, listing.notes)),
        "task": settings.task,
    }


def _spread(values: Iterable[Any], key: Callable[[Any], Any] = lambda value: value) -> dict[str, Any]:
    ordered = sorted(values, key=key)
    return {"smallest": ordered[0], "median": ordered[len(ordered) // 2], "largest": ordered[-1]}


def describe(findings: dict[str, Any]) -> list[str]:
    def span(spread: dict[str, Any], form: Callable[[Any], str] = "{:,}".format) -> str:
        words = {name: form(value) for name, value in spread.items()}
        return words["median"] if words["smallest"] == words["largest"] else SPAN.format(**words)

    sizes = findings["sizes"]
    total = ("about " if findings["unopened"] else "") + format_bytes(sizes["total_bytes"])
    lines = [
        f"Pixels:    {span(sizes['pixels'], lambda sides: '{} × {}'.format(*sides))}",
        f"Bytes:     {span(sizes['bytes'], format_bytes)}; {total} in all",
        f"Seconds:   {span(findings['seconds'], '{:,.1f}'.format)}",
        f"Frames:    {span(findings['frames'])}",
        f"Keyframes: one in {span(findings['keyframe_intervals'])}",
        f"Rate:      variable in {findings['variable_rate']:,}",
        f"Encodings: {len(findings['encodings']):,}, with their videos",
        *(f"{count:>9,}  {encoding}" for encoding, count in findings["encodings"].items()),
    ]
    if not findings["decoded"]:
        lines.append(
            "Decoded:   each file's first frame. --all decodes every frame, and finds damage in the middle"
        )
    return lines
