"""PyTorch's DataLoader over loose files: the baseline, and the adapter to copy or subclass."""

import json

from loaderbench.api import Epochs, Request
from loaderbench.libraries.shared.loading import Item, LoaderOptions, is_kept, sampled_epochs
from loaderbench.libraries.shared.locations import read_bytes
from loaderbench.libraries.shared.loose_files import TARGETS, LooseFiles, image_name


class ImageFiles:
    """A map-style data set of the samples that pass the filter."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.targets = json.loads(read_bytes(f"{request.location}/{TARGETS}", request.s3))
        self.ids = [id for id, target in enumerate(self.targets) if is_kept(target, request.keep)]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> Item:
        id = self.ids[index]
        image = read_bytes(f"{self.request.location}/{image_name(id)}", self.request.s3)
        return *self.request.transform(image, self.targets[id]), id


class PyTorch(LooseFiles):
    label = "PyTorch"
    colour = "#D55E00"
    s3_modules = ("boto3",)
    Options = LoaderOptions

    def open(self, request: Request) -> Epochs:
        return sampled_epochs(ImageFiles(request), request, self.options)
