"""Load loose files with PyTorch's DataLoader. This is the baseline, and the adapter to subclass."""

from ..api import Epochs, Request
from .shared.loading import LoaderOptions, sampled_epochs
from .shared.loose_files import ImageFiles, LooseFiles, image_files

__all__ = ["ImageFiles", "PyTorch"]


class PyTorch(LooseFiles):
    label = "PyTorch"
    colour = "#D55E00"
    last_release = "2026-12"
    guide = "https://docs.pytorch.org/docs/stable/data.html"
    stock = "A DataLoader over files, with one request at a time"
    tuned = "From S3, `__getitems__` fetches in 16 threads a worker"
    shuffles, filters = "With a sampler", "An index of the labels"
    workloads = ("images", "video")
    s3_modules = ("boto3",)
    Options = LoaderOptions

    def open(self, request: Request) -> Epochs:
        return sampled_epochs(image_files(request), request, self.options)

    def open_videos(self, request: Request) -> Epochs:
        from .shared.video_files import ClipFiles  # it imports torch

        return sampled_epochs(ClipFiles(request), request, self.options)
