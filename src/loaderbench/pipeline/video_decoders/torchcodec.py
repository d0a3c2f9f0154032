"""Decode with TorchCodec, which first scans the file so that it seeks exactly."""

from contextlib import suppress
from typing import Any

from torchcodec.decoders import VideoDecoder
from torchcodec.transforms import Resize

# Its first `Resize` would import this, which takes each new worker over a second.
with suppress(ImportError):
    import torchvision.transforms.v2  # noqa: F401


def decode(path: str, numbers: list[int], size: int, seek_mode: str = "exact") -> Any:
    scaling = [Resize((size, size))]
    decoder = VideoDecoder(path, seek_mode=seek_mode, dimension_order="NHWC", transforms=scaling)
    return decoder.get_frames_at(numbers).data
