"""Describe where and how one job reads a copy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from loaderbench.api import S3Access
from loaderbench.storage.link import EmulatedLink


class StorageNotes(TypedDict, total=False):
    measured_rtt_ms: float | None


@dataclass(frozen=True)
class DataLocation:
    location: str
    on_disk: Path | None = None  # the files behind the location, if this machine holds them
    s3: S3Access | None = None
    link: EmulatedLink | None = None
    helpers: dict[str, str] = field(default_factory=dict)  # what serves it, by its path in /proc
    on_stall: Callable[[float], None] = lambda stalled_s: None
    notes: StorageNotes = field(default_factory=StorageNotes)  # for the record; whole once serving has ended
