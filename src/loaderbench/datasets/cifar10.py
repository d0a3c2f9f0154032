"""Read CIFAR-10 in its binary or its Python layout, and write its stand-in."""

import codecs
import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from loaderbench.config.datasets import Archive
from loaderbench.datasets.listing import Entry, Listing
from loaderbench.datasets.pictures import encode_jpeg
from loaderbench.datasets.standins import blotches
from loaderbench.datasets.trees import Tree
from loaderbench.errors import UserError

LAYOUT = "cifar-10-batches-bin/ or cifar-10-batches-py/"
CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
OFFICIAL_COUNTS = {"train": 50_000, "test": 10_000}
DEFAULT_SPLIT = "train"
RAW_BYTES, JPEG_BYTES = 3073, 919
BATCHES = {"train": [f"data_batch_{number}" for number in range(1, 6)], "test": ["test_batch"]}
DOWNLOAD_HINT = "Unpack or download CIFAR-10 again."
SIDE = 32
PIXEL_BYTES = 3 * SIDE * SIDE
# Tuned so that an image takes about JPEG_BYTES, like the real ones.
STANDIN_PATCH, STANDIN_GRAIN = 5, 17


def archives(split: str) -> list[Archive]:
    checksum = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
    return [Archive(url="https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz", sha256=checksum)]


def splits(tree: Tree) -> list[str]:
    return [split for split in BATCHES if not set(_batch_files(tree, split)).isdisjoint(tree.names)]


def files(tree: Tree, split: str) -> list[str]:
    for name in (names := _batch_files(tree, split)):
        if name not in tree.names:
            raise UserError(f"{tree.full_path(name)} is missing. {DOWNLOAD_HINT}")
    return names


def read(tree: Tree, split: str) -> Listing:
    entries = []
    for name in files(tree, split):
        try:
            pixels, labels = (_read_binary if name.endswith(".bin") else _read_pickle)(tree.read(name))
            if not len(labels) or pixels.shape != (len(labels), PIXEL_BYTES) or pixels.dtype != np.uint8:
                raise ValueError("it holds no 32 × 32 images with a label each")
            if not np.isin(labels, range(len(CLASSES))).all():
                raise ValueError("it has labels outside 0 to 9")
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise UserError(f"{tree.full_path(name)} is damaged: {error}. {DOWNLOAD_HINT}") from None
        entries += [Entry(row, int(label)) for row, label in zip(pixels, labels, strict=True)]
    return Listing(CLASSES, entries, _encode)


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


def _batch_files(tree: Tree, split: str) -> list[str]:
    layouts = [("cifar-10-batches-bin/", ".bin"), ("cifar-10-batches-py/", ""), ("", ".bin"), ("", "")]
    choices = [[f"{folder}{name}{suffix}" for name in BATCHES[split]] for folder, suffix in layouts]
    return next((names for names in choices if not set(names).isdisjoint(tree.names)), choices[0])


def _encode(planes: NDArray[np.uint8]) -> bytes:
    return encode_jpeg(Image.fromarray(planes.reshape(3, SIDE, SIDE).transpose(1, 2, 0)))


def _read_binary(file: bytes) -> tuple[Any, Any]:
    content = np.frombuffer(file, np.uint8)
    if len(content) % (1 + PIXEL_BYTES):
        raise ValueError(f"its {len(content):,} bytes are not whole records of {1 + PIXEL_BYTES:,}")
    rows = content.reshape(-1, 1 + PIXEL_BYTES)
    return rows[:, 1:], rows[:, 0]


def _read_pickle(file: bytes) -> tuple[Any, Any]:
    batch = _ArrayUnpickler(io.BytesIO(file), encoding="bytes").load()
    batch = {key.decode() if isinstance(key, bytes) else key: value for key, value in batch.items()}
    return np.asarray(batch["data"]), np.asarray(batch["labels"])


class _ArrayUnpickler(pickle.Unpickler):
    """Loads only what rebuilds an array, since a pickle can call whatever it names."""

    def find_class(self, module: str, name: str) -> Any:
        example = np.empty(1)
        allowed = {
            ("numpy", "ndarray"): np.ndarray,
            ("numpy", "dtype"): np.dtype,
            ("numpy.core.multiarray", "_reconstruct"): example.__reduce_ex__(2)[0],
            ("numpy.core.numeric", "_frombuffer"): example.__reduce_ex__(5)[0],
            ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin1"),
        }
        try:
            return allowed[module.replace("._core", ".core"), name]
        except KeyError:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which was refused") from None
