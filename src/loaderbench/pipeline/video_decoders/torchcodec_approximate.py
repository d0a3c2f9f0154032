"""Decode with TorchCodec, which here skips its scan and finds a frame by the mean frame rate."""

from functools import partial

from . import torchcodec

decode = partial(torchcodec.decode, seek_mode="approximate")
