"""Take clips from video files, on a disk or in a bucket."""

import random
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

CHUNK_BYTES = 1 << 20


class Video(NamedTuple):
    path: str
    frames: int  # how many decoding from the start shows
    label: int
    name: str  # by which the user knows it
    id: int = 0  # of the clip that is to be taken from it


@dataclass(eq=False)
class ClipTransform:
    """Gives a clip of a video, as uint8 RGB of the shape (frames, 3, size, size)."""

    decode: Callable[[str, list[int], int], Any]
    frames: int
    stride: int
    size: int
    is_random: bool = True  # or else it takes the middle of the video
    rng: random.Random | None = None  # by default Python's own, which a DataLoader seeds in each worker
    yields_bytes = False  # that would ask the loader to normalise them

    def frames_of(self, video: Video) -> list[int]:
        """Choose the numbers of a clip's frames."""
        span = (self.frames - 1) * self.stride + 1
        last_start = video.frames - span
        start = (self.rng or random).randint(0, last_start) if self.is_random else last_start // 2
        return list(range(start, start + span, self.stride))

    def __call__(self, video: Video) -> Any:
        try:
            pixels = self.decode(video.path, self.frames_of(video), self.size)
        except Exception as error:  # each decoder has its own, and few name the file
            raise OSError(f"{video.name} cannot be decoded: {' '.join(str(error).split())}") from error
        pixels = (
            pixels if isinstance(pixels, torch.Tensor) else torch.from_numpy(np.ascontiguousarray(pixels))
        )
        return pixels.permute(0, 3, 1, 2)


class ClipDataset:
    """Gives so many `clips` of each video, with its label. From `s3`, each clip fetches its whole file."""

    def __init__(self, videos: Any, transform: Any, clips: int = 1, s3: Any = None) -> None:
        self.videos, self.transform, self.clips, self.s3 = videos, transform, clips, s3

    def __len__(self) -> int:
        return len(self.videos) * self.clips

    def __getitem__(self, index: int) -> Any:
        video = self.videos[range(len(self))[index] % len(self.videos)]._replace(id=index)
        if not self.s3:
            return self.transform(video), video.label
        # Not every decoder reads a stream, and a long video must not be held in memory.
        with tempfile.NamedTemporaryFile() as file, self.s3.open(video.path) as download:
            shutil.copyfileobj(download, file, CHUNK_BYTES)
            file.flush()
            return self.transform(video._replace(path=file.name)), video.label
