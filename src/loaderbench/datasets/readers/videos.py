"""Read videos that lie in class folders, loose or beside a table of labels, with the readers of images."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from loaderbench.datasets.archives import ArchiveTree
from loaderbench.datasets.listing import Listing
from loaderbench.datasets.media import VIDEOS
from loaderbench.datasets.readers.base import Reader, ReaderInput
from loaderbench.datasets.readers.imagefolder import ImageFolder, Unlabelled
from loaderbench.datasets.readers.table import LabelTable
from loaderbench.errors import UserError
from loaderbench.hints import setting


class Videos(Reader):
    kind = "videos"
    holds = "video files, such as MP4, MKV, WebM, MOV or AVI"

    def __init__(self, reading: ReaderInput) -> None:
        super().__init__(replace(reading, medium=VIDEOS))
        self._notes: list[str] = []

    @property
    def splits(self) -> Collection[str]:
        return self._reader.splits

    def find_split(self, wanted: str | None) -> str:
        if not self.reading.image_names:
            raise UserError(f"there are no videos in {self.tree.root}. It should hold {self.holds}.")
        if isinstance(self.tree, ArchiveTree):
            raise UserError(f"{self.tree.root} holds videos, which are not read from an archive. Unpack it.")
        return self._reader.find_split(wanted)

    def files(self, split: str) -> list[str]:
        return self._reader.files(split)

    def read(self, split: str) -> Listing:
        listing = self._reader.read(split)
        return replace(listing, notes=listing.notes + self._notes)

    @cached_property
    def _reader(self) -> Reader:
        """Take the table that the user named, or else the class folders, or else any table."""
        reading = self.reading
        folders, table = ImageFolder(reading), LabelTable(reading)
        if reading.labels or reading.label_column or reading.image_column:
            return table
        if not table.splits:
            self._notes += table.passed_over
            return folders
        with suppress(UserError):
            if len(folders.read(folders.find_split(None)).classes) > 1:
                self._notes.append(
                    f"The folders were taken for classes. {setting('labels')} names a table instead."
                )
                return folders
        return table


class UnlabelledVideos(Videos):
    kind = VIDEOS.unlabelled_kind

    @cached_property
    def _reader(self) -> Reader:
        return Unlabelled(self.reading)
