"""Define how ingested videos and the evidence on their clips are stored. Both sides import this module.

Beside each video lies its truth: a thumbnail of each frame, as decoding from the start shows it.
"""

import json
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from loaderbench.api import Task
from loaderbench.samples import SUMMARY

INDEX = "videos.jsonl"
SIDE = 32  # of a thumbnail, in pixels
THUMBNAIL_BYTES = SIDE * SIDE * 3
NOTE = struct.Struct("=dII")  # when a clip was asked for, its id and its first frame


class StoredVideo(NamedTuple):
    file: str
    name: str  # by which the user knows it
    label: int
    frames: int
    size: int  # in bytes
    encoding: str  # in words
    squared_error: float = 0  # the mean that re-encoding has added to a pixel's levels, at the clips' size


class StoredVideos:
    """Gives the ingested videos. Clip n is taken from video n modulo their number."""

    def __init__(self, folder: Path, task: Task = "video") -> None:
        self.folder = folder
        self.videos = [StoredVideo(*json.loads(line)) for line in (folder / INDEX).read_bytes().splitlines()]
        self._count: int = json.loads((folder / SUMMARY).read_bytes())["count"]

    def __len__(self) -> int:
        return self._count

    def video_of(self, id: int) -> StoredVideo:
        return self.videos[id % len(self.videos)]

    def target_of(self, id: int) -> int:
        return self.video_of(id).label

    def truth(self, video: StoredVideo, frames: range) -> Any:
        """Return the thumbnails of some consecutive frames, as uint8 of the shape (frames, side, side, 3)."""
        start, size = frames.start * THUMBNAIL_BYTES, len(frames) * THUMBNAIL_BYTES
        pixels = np.fromfile(truth_of(self.folder / video.file), np.uint8, size, offset=start)
        return pixels.reshape(-1, SIDE, SIDE, 3)


def truth_of(video: Path) -> Path:
    return video.with_suffix(".truth")
