"""Store each video as the file that it is, with one list of them all, and take clips from those."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from ...api import Request
from ...pipeline.clips import ClipDataset, Video
from .loading import Item, is_kept
from .locations import read_bytes

VIDEOS = "videos.json"


def write_videos(videos: Iterable[Video], folder: Path) -> None:
    listed = []
    for video in videos:
        name = Path(video.path).name
        shutil.copyfile(video.path, folder / name)
        listed.append(video._replace(path=name))
    (folder / VIDEOS).write_text(json.dumps(listed))


class ClipFiles:
    """Gives the clips that pass the filter as a map-style data set, each with its id."""

    def __init__(self, request: Request) -> None:
        listed = json.loads(read_bytes(f"{request.location}/{VIDEOS}", request.s3))
        videos = [Video(f"{request.location}/{name}", *rest) for name, *rest in listed]
        self._all = ClipDataset(videos, request.transform, request.count // len(videos), request.s3)
        self.ids = [
            id for id in range(request.count) if is_kept(videos[id % len(videos)].label, request.keep)
        ]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> Item:
        id = self.ids[index]
        clip, label = self._all[id]
        return clip, label, id
