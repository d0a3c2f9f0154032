"""Define the settings that the kinds of data set share."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from loaderbench.api import Cutout, Flip, Function, Normalize, RandomResizedCrop, Resize, Step, Task
from loaderbench.config.base import Endpoint, ListOf, Settings
from loaderbench.errors import did_you_mean
from loaderbench.files import user_path
from loaderbench.workload import WORKLOADS, Workload

Size = Annotated[int, Field(ge=16, le=4096)]
NAMED_TRANSFORMS = ("paper", "imagenet")
IMAGENET_NORMALIZE, IMAGENET_SIZE = Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)), 224
SIZE_MEANING = "The side of a loaded image, in pixels."
LABELS_MEANING = "The file of labels below `path`, if that is in doubt."


class DatasetSettings(Settings):
    task: ClassVar[Task] = "classification"
    normalize: ClassVar[Normalize] = IMAGENET_NORMALIZE
    usual_transform: ClassVar[str] = "paper"
    had_other_readers: ClassVar[bool] = True  # whether an earlier release may have read its files otherwise
    generated_as: ClassVar[Literal["generated", "standin"]] = (
        "generated"  # its provenance, if it has no files
    )

    kind: str
    limit: int | None = Field(
        None,
        ge=1,
        description="Take at most so many images or videos, keeping the classes' shares, "
        "or documents of each source.",
    )
    filter: ListOf[str] = Field([], description="The classes that a `filtered` cell keeps, by name.")
    size: Size | None = Field(None, description=SIZE_MEANING)
    store_size: Size | None = Field(
        None, description="Store copies whose shorter side is shrunk to this. It changes the pixels."
    )
    store_format: Literal["jpeg"] | None = Field(
        None, description="`jpeg` re-encodes all but plain RGB JPEGs. It changes the pixels."
    )
    seed: int = Field(0, ge=0, description="Decides the sample, the stored order and any generated pixels.")
    transform: str | None = Field(
        None,
        description="`paper`, `imagenet` or `file.py:function`. "
        "By default `paper` for RANDOM, CIFAR-10 and boxes, else `imagenet`.",
    )

    @field_validator("transform")
    @classmethod
    def check_transform(cls, given: str | None) -> str | None:
        if given is None or Function.named_in(given):
            return given
        if given.lower() not in NAMED_TRANSFORMS:
            refusal = did_you_mean("transform", given, NAMED_TRANSFORMS)
            raise ValueError(f"{refusal} Or give `file.py:function`.")
        if given.lower() == "imagenet" and cls.task == "detection":
            raise ValueError(
                "`imagenet` crops at random, which would lose boxes. Use `paper` or your function."
            )
        return given.lower()

    @property
    def workload(self) -> Workload:
        return WORKLOADS[self.task]

    @property
    def function(self) -> Function | None:
        return Function.named_in(self.transform or "")

    @property
    def conditions(self) -> set[str]:
        """Name what holds for this data set, of the conditions that an adapter's `unsupported` may have."""
        return set()

    @property
    def parts(self) -> "Sequence[FileSettings]":
        """Return the settings of each path that it reads."""
        return [self] if isinstance(self, FileSettings) else []

    @property
    def sample_settings(self) -> list[object]:
        """List the settings of this kind that its samples depend on, beyond those that all kinds have."""
        return []

    def describe(self) -> str:
        """Return a sentence on its samples for a figure's footnote, if its name does not say enough."""
        return ""

    def steps(self) -> tuple[Step, ...]:
        """Return the steps of the data set's transform, in order."""
        if self.function:
            return (self.function,)
        if (self.transform or self.usual_transform) == "imagenet":
            return RandomResizedCrop(self.size or IMAGENET_SIZE), Flip(), IMAGENET_NORMALIZE
        resize = [Resize(self.size)] if self.size else []
        cutout = [Cutout()] if self.task == "classification" else []
        return (*resize, Flip(), self.normalize, *cutout)


class FileSettings(DatasetSettings):
    """Holds what the kinds that read files share."""

    path: str = Field(
        min_length=1,
        description="A folder, a zip, a tar or a Parquet file, on disk or at `s3://`. It is only read.",
    )
    split: str | None = Field(None, description="By default the training split, else the only one.")
    images: str | None = Field(None, description="Take only the images in this folder below `path`.")
    endpoint_url: Endpoint | None = Field(
        None, description="For an `s3://` path. By default `AWS_ENDPOINT_URL`, else AWS."
    )
    profile: str | None = Field(None, description="For an `s3://` path: a profile in your AWS files.")
    anonymous: bool = Field(False, description="For an `s3://` path that is public: use no credentials.")
    requester_pays: bool = Field(
        False, description="For an `s3://` path whose owner bills the reader: agree to pay."
    )

    @property
    def is_remote(self) -> bool:
        return self.path.startswith("s3://")

    @property
    def endpoint(self) -> str | None:
        return self.endpoint_url or os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL")

    @property
    def folder(self) -> Path:
        return user_path(self.path)


class OwnSettings(FileSettings):
    """Holds what the kinds without an official set share."""

    usual_transform = "imagenet"

    size: Size = Field(IMAGENET_SIZE, description=SIZE_MEANING)
    if_missing: Literal["fail"] = Field("fail", description="There is nothing to download or to stand in.")


class ColumnSettings(OwnSettings):
    image_column: str | None = Field(
        None, description="The column or field of the images, if that is in doubt."
    )
    label_column: str | None = Field(
        None, description="The column or field of the labels, if that is in doubt."
    )
