"""Load loose files with PyTorch's DataLoader. This is the baseline, and the adapter to copy or subclass."""

from loaderbench.api import Epochs, Request
from loaderbench.libraries.shared.loading import LoaderOptions, sampled_epochs
from loaderbench.libraries.shared.loose_files import ImageFiles, LooseFiles

__all__ = ["ImageFiles", "PyTorch"]


class PyTorch(LooseFiles):
    label = "PyTorch"
    colour = "#D55E00"
    shuffles, filters = "With a sampler", "An index of the labels"
    s3_modules = ("boto3",)
    Options = LoaderOptions

    def open(self, request: Request) -> Epochs:
        return sampled_epochs(ImageFiles(request), request, self.options)
