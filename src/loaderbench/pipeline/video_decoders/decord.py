"""Decode with decord, whose `get_batch` seeks to each frame by its number."""

from typing import Any

from decord import VideoReader


def decode(path: str, numbers: list[int], size: int) -> Any:
    return VideoReader(path, width=size, height=size, num_threads=1).get_batch(numbers).asnumpy()
