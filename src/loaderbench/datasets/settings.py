"""The config's `datasets`."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from loaderbench.api import Cutout, Flip, Normalize, Resize, Step, Task
from loaderbench.settings import ListOf, OneOrMore, Settings

Size = Annotated[int, Field(ge=16, le=4096)]


class Archive(Settings):
    url: str = Field(pattern="^https?://", description="Where a `.zip` or `.tar.gz` file lies.")
    sha256: str = Field(pattern="^[0-9a-f]{64}$", description="Its checksum.")


class DatasetSettings(Settings):
    task: ClassVar[Task] = "classification"
    normalize: ClassVar[Normalize]

    kind: str
    limit: int | None = Field(
        None, ge=1, description="Take a seeded sample that keeps the classes' shares. Above the count, all."
    )
    filter: ListOf[str] = Field([], description="The classes that a `filtered` cell keeps, by name.")
    size: Size | None = Field(None, description="Resize each image to this many pixels square when loading.")
    seed: int = Field(0, ge=0, description="Decides the sample, the stored order and any generated pixels.")

    def steps(self) -> tuple[Step, ...]:
        resize = [Resize(self.size)] if self.size else []
        cutout = [Cutout()] if self.task == "classification" else []
        return (*resize, Flip(), self.normalize, *cutout)


class RandomSettings(DatasetSettings):
    """Uniform noise of 250 × 250 pixels, in classes named `0` to `19`."""

    normalize = Normalize((0.5, 0.5, 0.5), (0.2, 0.2, 0.2))

    kind: Literal["random"]
    count: int = Field(45_000, ge=1, description="How many images to generate.")


class FileSettings(DatasetSettings):
    path: str = Field(min_length=1, description="The folder that holds the data.")
    split: str | None = Field(None, description="By default the training split, else the only one.")
    if_missing: Literal["standin", "download", "fail"] = Field(
        "fail", description="What to do if there is no data at `path`. Real data always wins."
    )
    archives: OneOrMore[Archive] | None = Field(
        None, description="What to download in place of the official archives, say from a mirror."
    )


class Cifar10Settings(FileSettings):
    """CIFAR-10 in its binary or its Python layout. The splits are `train` and `test`."""

    normalize = Normalize((0.4914, 0.4822, 0.4465), (0.2470, 0.2435, 0.2616))

    kind: Literal["cifar10"]


class CocoSettings(FileSettings):
    """Detection data in COCO's layout: `annotations/instances_<split>.json` beside a folder `<split>/`."""

    task = "detection"
    normalize = Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

    kind: Literal["coco"]
    size: Size = Field(64, description="Resize each image to this many pixels square when loading.")


Dataset = Annotated[RandomSettings | Cifar10Settings | CocoSettings, Field(discriminator="kind")]
