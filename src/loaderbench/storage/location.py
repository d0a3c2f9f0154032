"""A copy as one job reads it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from loaderbench.api import S3Access
from loaderbench.storage.link import Link


@dataclass(frozen=True)
class DataLocation:
    location: str
    on_disk: Path | None = None  # the files behind the location, if this machine holds them
    s3: S3Access | None = None
    link: Link | None = None
    helpers: dict[str, str] = field(default_factory=dict)  # what serves it, by its path in /proc
    on_stall: Callable[[float], None] = lambda stalled_s: None
    notes: dict[str, Any] = field(default_factory=dict)  # for the record
