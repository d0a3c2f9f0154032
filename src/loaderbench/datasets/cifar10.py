"""Describe the official CIFAR-10, and write its stand-in."""

from pathlib import Path

import numpy as np

from loaderbench.config.datasets import Archive
from loaderbench.datasets.standins import blotches

CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
OFFICIAL_COUNTS = {"train": 50_000, "test": 10_000}
DEFAULT_SPLIT = "train"
RAW_BYTES, JPEG_BYTES = 3073, 919
BATCHES = {"train": [f"data_batch_{number}" for number in range(1, 6)], "test": ["test_batch"]}
SIDE = 32
# Tuned so that an image takes about JPEG_BYTES, like the real ones.
STANDIN_PATCH, STANDIN_GRAIN = 5, 17


def archives(split: str) -> list[Archive]:
    checksum = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
    return [Archive(url="https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz", sha256=checksum)]


def write_standin(root: Path, split: str, count: int, seed: int) -> None:
    folder = root / "cifar-10-batches-bin"
    folder.mkdir(parents=True)
    rng = np.random.default_rng(seed)
    count = max(count, len(BATCHES[split]))
    for name, indexes in zip(BATCHES[split], np.array_split(range(count), len(BATCHES[split])), strict=True):
        with (folder / f"{name}.bin").open("wb") as file:
            for index in indexes:
                pixels = blotches(rng, SIDE, SIDE, patch=STANDIN_PATCH, grain=STANDIN_GRAIN)
                file.write(bytes([index % len(CLASSES)]) + pixels.transpose(2, 0, 1).tobytes())
