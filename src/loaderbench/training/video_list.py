"""Read the lists of the user's videos that `loaderbench export` made."""

from ..pipeline.clips import Video
from .file_list import FileList


class VideoList:
    def __init__(self, data: str | None, split: str) -> None:
        self._files = FileList(data, split)

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> Video:
        path, target = self._files[index]
        return Video(path, target["frames"], target["labels"][0], name=path)
