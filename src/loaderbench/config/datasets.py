"""Define the entries of the config's `datasets`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from loaderbench.api import Normalize
from loaderbench.config.base import OneOrMore, Settings
from loaderbench.config.dataset_bases import (
    LABELS_MEANING,
    SIZE_MEANING,
    ColumnSettings,
    DatasetSettings,
    FileSettings,
    OwnSettings,
    Size,
)
from loaderbench.config.text import GeneratedTextSettings, TextSettings
from loaderbench.config.videos import NumberedVideoSettings, UnlabelledVideoSettings, VideoSettings

DETECTION_SIZE = 64  # the paper's
FOR_VIDEOS, FOR_TEXT = "The same, if the files are videos.", "The same, if the files are text."


class Archive(Settings):
    url: str = Field(pattern="^https?://", description="Where a `.zip` or `.tar.gz` file lies.")
    sha256: str = Field(pattern="^[0-9a-f]{64}$", description="Its checksum.")


class RandomSettings(DatasetSettings):
    """The images are uniform noise of 250 × 250 pixels, in classes named `0` to `19`."""

    normalize = Normalize((0.5, 0.5, 0.5), (0.2, 0.2, 0.2))

    kind: Literal["random"]
    count: int = Field(45_000, ge=1, description="How many images to generate.")


class ImageFolderSettings(OwnSettings):
    """Each class has a folder of images. Images that are in no such folders are read without labels."""

    kind: Literal["imagefolder"]


class UnlabelledSettings(OwnSettings):
    """All images of the split are read without labels, whatever their folders. Masks are left out."""

    kind: Literal["unlabelled"]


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
    # Most of these wait here until the files turn out to be videos or text.
    frames: int | None = Field(None, description=FOR_VIDEOS)
    stride: int | None = Field(None, description=FOR_VIDEOS)
    clips: int | None = Field(None, description=FOR_VIDEOS)
    store_keyframe_interval: int | None = Field(None, description=FOR_VIDEOS)
    labels: str | None = Field(None, description=LABELS_MEANING)
    tokenizer: str | None = Field(None, description=FOR_TEXT)
    end_token: str | None = Field(None, description=FOR_TEXT)
    length: int | None = Field(None, description=FOR_TEXT)
    packing: str | None = Field(None, description=FOR_TEXT)
    limit_tokens: int | None = Field(None, description=FOR_TEXT)
    pattern: str | None = Field(None, description=FOR_TEXT)
    text_column: str | None = Field(None, description=FOR_TEXT)
    encoding: str | None = Field(None, description=FOR_TEXT)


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

    had_other_readers = False
    kind: Literal["cifar10"]


class CocoSettings(OfficialSettings):
    """This reads detection data in COCO's format: the official set, or any tool's export."""

    task = "detection"

    kind: Literal["coco"]
    size: Size = Field(DETECTION_SIZE, description=SIZE_MEANING)


def _with_default_kind(given: object) -> object:
    if not isinstance(given, dict):
        return given
    if "sources" in given:
        return {"kind": "text", **given}
    return {"kind": "auto", **given} if "path" in given else given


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
    | VideoSettings
    | UnlabelledVideoSettings
    | TextSettings
)
Dataset = Annotated[
    RandomSettings | NumberedVideoSettings | GeneratedTextSettings | FileDataset,
    Field(discriminator="kind"),
    BeforeValidator(_with_default_kind),
]
