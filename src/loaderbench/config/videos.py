"""Define the kinds of data set that hold videos."""

from typing import Literal, Self

from pydantic import Field, model_validator

from loaderbench.api import Clip, Step
from loaderbench.config.dataset_bases import (
    IMAGENET_SIZE,
    LABELS_MEANING,
    SIZE_MEANING,
    ColumnSettings,
    DatasetSettings,
    OwnSettings,
    Size,
)
from loaderbench.hints import setting

SMALLEST_CLIP = 64
HELD_CODECS = {"webm": ["vp9", "av1"], "mov": ["h264", "hevc", "mpeg4"], "avi": ["h264", "vp9", "mpeg4"]}


class ClipSettings(DatasetSettings):
    """Holds what the kinds of video share."""

    task = "video"
    had_other_readers = False
    frames: int = Field(8, ge=1, le=1024, description="How many frames a clip has.")
    stride: int = Field(4, ge=1, description="How far apart those lie, in frames.")
    clips: int = Field(1, ge=1, le=10_000, description="How many clips an epoch takes of each video.")
    store_keyframe_interval: int | None = Field(
        None, ge=1, description="Store copies with a key frame every so many. It changes the pixels."
    )

    @model_validator(mode="after")
    def refuse_what_only_images_take(self) -> Self:
        for key in ("transform", "store_format"):
            if getattr(self, key):
                raise ValueError(f"videos take no {setting(key)}. Leave it out.")
        if self.clip.size < SMALLEST_CLIP:
            raise ValueError(f"{setting('size')} must be {SMALLEST_CLIP} or more to check the frames.")
        return self

    @property
    def clip(self) -> Clip:
        return Clip(self.frames, self.stride, self.size or IMAGENET_SIZE)

    @property
    def is_reencoded(self) -> bool:
        return bool(self.store_size or self.store_keyframe_interval)

    @property
    def sample_settings(self) -> list[object]:
        # Videos that are too short are skipped, and the loss of re-encoding is taken at the clips' size.
        size = self.clip.size if self.is_reencoded else None
        return [self.clip.span, self.clips, self.store_keyframe_interval, size]

    def describe(self) -> str:
        return f"A clip is {self.frames} frames, {self.stride} apart, scaled to {self.clip.size} pixels"

    def steps(self) -> tuple[Step, ...]:
        return (self.clip,)


class NumberedVideoSettings(ClipSettings):
    """These videos are generated, with each frame's number drawn in it, in classes named `0` to `3`."""

    kind: Literal["numbered_videos"]
    count: int = Field(8, ge=1, le=100_000, description="How many videos to generate.")
    length: int = Field(300, ge=1, le=1 << 17, description="How many frames each has.")
    height: int = Field(360, ge=72, le=2160, multiple_of=2, description="In pixels, of a picture of 16:9.")
    codec: Literal["h264", "hevc", "vp9", "av1", "mpeg4"] = Field("h264", description="How it is encoded.")
    container: Literal["mp4", "mov", "mkv", "webm", "avi"] = Field("mp4", description="The kind of file.")
    keyframe_interval: int = Field(30, ge=1, description="A key frame comes every so many frames.")
    variable_rate: bool = Field(False, description="Whether the frame rate varies, as a phone's does.")
    rotation: int = Field(
        0, ge=0, le=270, multiple_of=90, description="By how many degrees the file says to turn its frames."
    )
    colours: Literal["bt601", "bt709", "full_range"] = Field(
        "bt601", description="How colours are stored. The file names all but the first."
    )

    @model_validator(mode="after")
    def refuse_what_cannot_be_stored(self) -> Self:
        another = "Choose another `container`."
        if self.length < self.clip.span:
            raise ValueError(f"a clip spans {self.clip.span} frames. Raise `length`, or shorten the clip.")
        if self.container == "avi" and (self.variable_rate or self.rotation):
            raise ValueError(f"AVI holds no variable rate and no rotation. {another}")
        if self.codec not in HELD_CODECS.get(self.container, [self.codec]):
            raise ValueError(f"{self.container} cannot hold {self.codec}. {another}")
        return self

    def describe(self) -> str:
        return f"{super().describe()}, from generated videos of {self.length:,} frames at {self.height}p"

    @property
    def sample_settings(self) -> list[object]:
        own = NumberedVideoSettings.model_fields.keys() - ClipSettings.model_fields.keys()
        return [*super().sample_settings, self.model_dump(include=own, exclude_defaults=True)]


class VideoSettings(ClipSettings, ColumnSettings):
    """Video files lie in a folder for each class, or loose, or beside a table of labels."""

    kind: Literal["videos"]
    size: Size = Field(IMAGENET_SIZE, description=SIZE_MEANING)
    labels: str | None = Field(None, description=LABELS_MEANING)


class UnlabelledVideoSettings(ClipSettings, OwnSettings):
    """All videos of the split are read without labels, whatever their folders."""

    kind: Literal["unlabelled_videos"]
    size: Size = Field(IMAGENET_SIZE, description=SIZE_MEANING)
