"""Count a corpus's documents, and describe its files."""

import math
import random
import time
from array import array
from typing import Any

from loaderbench.config.text import TextSettings
from loaderbench.datasets.inspection import OPENING_S, FoundDataset, describe_spread, layout_findings, spread
from loaderbench.datasets.readers.text import TextFiles
from loaderbench.terminal import format_bytes
from loaderbench.workloads.text.data.parts import Part, all_skipped, nothing_usable_error, parts_of


def inspect(found: FoundDataset, opens_all: bool) -> dict[str, Any]:
    settings = found.settings
    assert isinstance(settings, TextSettings)
    parts, characters = parts_of(settings), array("q")
    seconds = math.inf if opens_all else OPENING_S / len(parts)
    sources = [_read(part, time.monotonic() + seconds, characters) for part in parts]
    total_bytes = sum(source["bytes"] for source in sources)
    share = min(source["read_share"] for source in sources)
    return {
        **layout_findings(found),
        "documents": sum(source["documents"] for source in sources),
        "estimated": share < 1,
        "listed_share": round(share, 4),
        "files": sum(source["files"] for source in sources),
        "total_bytes": total_bytes,
        "characters": spread(characters),
        "sources": [
            source | {"weight": weight} for source, weight in zip(sources, settings.mix.weights, strict=True)
        ],
        "classes": {},
        "skipped": [file._asdict() for file in sorted(all_skipped(parts))],
        "unopened": 0,
        "notes": [note for part in parts if part.layout for note in part.layout.listing.notes],
        "task": settings.task,
    }


def _read(part: Part, deadline: float, characters: "array[int]") -> dict[str, Any]:
    """Read documents from files in a random order until the deadline, and add their lengths."""
    reader = part.layout and part.layout.reader
    assert isinstance(reader, TextFiles)
    files = random.Random(0).sample(part.files, len(part.files))
    total_bytes, share = reader.bytes_of(files), 1.0
    documents = length = 0
    for piece in part.pieces(files):
        length += len(piece.text)
        if piece.is_last:
            characters.append(length)
            documents, length = documents + 1, 0
        if documents and time.monotonic() > deadline:
            read_bytes = reader.bytes_of(files[: part.files_begun - 1]) + part.position
            share = min(read_bytes / total_bytes, 0.99)
            break
    if not documents:
        raise nothing_usable_error(part)
    estimate = min(round(documents / share), part.settings.limit or math.inf)
    return {
        "path": part.name,
        "files": len(files),
        "bytes": total_bytes,
        "documents": estimate,
        "read_share": share,
    }


def describe(findings: dict[str, Any]) -> list[str]:
    lines = [
        f"Files:     {findings['files']:,}, of {format_bytes(findings['total_bytes'])} in all",
        f"Length:    {describe_spread(findings['characters'])} characters",
    ]
    if len(findings["sources"]) > 1:
        lines.append(f"Sources:   {len(findings['sources'])}, with their documents and weights")
        lines += ["{documents:>9,}  {weight:6.1%}  {path}".format(**source) for source in findings["sources"]]
    return lines
