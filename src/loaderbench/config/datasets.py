"""Define the entries of the config's `datasets`."""

import os
import re
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field, field_validator

from loaderbench.api import Cutout, Flip, Function, Normalize, RandomResizedCrop, Resize, Step, Task
from loaderbench.config.base import Endpoint, ListOf, OneOrMore, Settings
from loaderbench.errors import did_you_mean
from loaderbench.files import user_path

Size = Annotated[int, Field(ge=16, le=4096)]
NAMED_TRANSFORMS = ("paper", "imagenet")
FUNCTION_PATTERN = re.compile(r"(.+\.py):(\w+)")
IMAGENET_NORMALIZE, IMAGENET_SIZE = Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)), 224
DETECTION_SIZE = 64  # the paper's
SIZE_MEANING = "The side of a loaded image, in pixels."
LABELS_MEANING = "The file of labels below `path`, if that is in doubt."


class Archive(Settings):
    url: str = Field(pattern="^https?://", description="Where a `.zip` or `.tar.gz` file lies.")
    sha256: str = Field(pattern="^[0-9a-f]{64}$", description="Its checksum.")


class DatasetSettings(Settings):
    task: ClassVar[Task] = "classification"
    normalize: ClassVar[Normalize] = IMAGENET_NORMALIZE
    usual_transform: ClassVar[str] = "paper"

    kind: str
    limit: int | None = Field(
        None, ge=1, description="Take at most so many images, keeping the classes' shares."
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
        if given is None or FUNCTION_PATTERN.fullmatch(given):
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
    def function(self) -> Function | None:
        match = FUNCTION_PATTERN.fullmatch(self.transform or "")
        return Function(*match.groups()) if match else None

    def steps(self) -> tuple[Step, ...]:
        """Return the steps of the data set's transform, in order."""
        if self.function:
            return (self.function,)
        if (self.transform or self.usual_transform) == "imagenet":
            return RandomResizedCrop(self.size or IMAGENET_SIZE), Flip(), IMAGENET_NORMALIZE
        resize = [Resize(self.size)] if self.size else []
        cutout = [Cutout()] if self.task == "classification" else []
        return (*resize, Flip(), self.normalize, *cutout)


class RandomSettings(DatasetSettings):
    """The images are uniform noise of 250 × 250 pixels, in classes named `0` to `19`."""

    normalize = Normalize((0.5, 0.5, 0.5), (0.2, 0.2, 0.2))

    kind: Literal["random"]
    count: int = Field(45_000, ge=1, description="How many images to generate.")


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


class ImageFolderSettings(OwnSettings):
    """Each class has a folder of images. Images that are in no such folders are read without labels."""

    kind: Literal["imagefolder"]


class UnlabelledSettings(OwnSettings):
    """All images of the split are read without labels, whatever their folders. Masks are left out."""

    kind: Literal["unlabelled"]


class ColumnSettings(OwnSettings):
    image_column: str | None = Field(
        None, description="The column or field of the images, if that is in doubt."
    )
    label_column: str | None = Field(
        None, description="The column or field of the labels, if that is in doubt."
    )


class TableSettings(ColumnSettings):
    """The labels are in a CSV, TSV, JSONL or Parquet file."""

    kind: Literal["table"]
    labels: str | None = Field(None, description=LABELS_MEANING)


class ParquetSettings(ColumnSettings):
    """Parquet files hold the images' bytes, as on the Hugging Face Hub."""

    kind: Literal["parquet"]


class ShardSettings(ColumnSettings):
    """Tar shards hold the images, each with its label in a `.cls` or `.json` file."""

    kind: Literal["webdataset"]


class AutoSettings(ColumnSettings):
    """The kind is found from the files. This is the default where there is a `path`."""

    kind: Literal["auto"]
    labels: str | None = Field(None, description=LABELS_MEANING)


class BoxSettings(OwnSettings):
    task = "detection"
    usual_transform = "paper"

    size: Size = Field(DETECTION_SIZE, description=SIZE_MEANING)


class VocSettings(BoxSettings):
    """Each image has an XML file of boxes, in Pascal VOC's format."""

    kind: Literal["voc"]


class YoloSettings(BoxSettings):
    """Each image has a text file of boxes, in YOLO's format."""

    kind: Literal["yolo"]
    labels: str | None = Field(
        None, description="The YAML file or the list of classes, if there are several."
    )


class OfficialSettings(FileSettings):
    if_missing: Literal["standin", "download", "fail"] = Field(
        "fail", description="What to do if there is no data at `path`."
    )
    archives: OneOrMore[Archive] | None = Field(
        None, description="What to download in place of the official archives, say from a mirror."
    )


class Cifar10Settings(OfficialSettings):
    """This reads CIFAR-10 in its binary or its Python layout. The splits are `train` and `test`."""

    normalize = Normalize((0.4914, 0.4822, 0.4465), (0.2470, 0.2435, 0.2616))

    kind: Literal["cifar10"]


class CocoSettings(OfficialSettings):
    """This reads detection data in COCO's format: the official set, or any tool's export."""

    task = "detection"

    kind: Literal["coco"]
    size: Size = Field(DETECTION_SIZE, description=SIZE_MEANING)


def _with_default_kind(given: object) -> object:
    return {"kind": "auto", **given} if isinstance(given, dict) and "path" in given else given


FileDataset = (
    AutoSettings
    | ImageFolderSettings
    | UnlabelledSettings
    | TableSettings
    | ParquetSettings
    | ShardSettings
    | CocoSettings
    | VocSettings
    | YoloSettings
    | Cifar10Settings
)
Dataset = Annotated[
    RandomSettings | FileDataset, Field(discriminator="kind"), BeforeValidator(_with_default_kind)
]
