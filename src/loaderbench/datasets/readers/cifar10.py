"""Read CIFAR-10 in its binary or its Python layout."""

import codecs
import io
import pickle
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from loaderbench.datasets.cifar10 import BATCHES, CLASSES, SIDE
from loaderbench.datasets.listing import Entry, Listing
from loaderbench.datasets.pictures import encode_jpeg
from loaderbench.datasets.readers.base import Reader, summarised
from loaderbench.errors import UserError

DOWNLOAD_HINT = "Unpack or download CIFAR-10 again."
PIXEL_BYTES = 3 * SIDE * SIDE
PLACES = [("cifar-10-batches-bin/", ".bin"), ("cifar-10-batches-py/", ""), ("", ".bin"), ("", "")]


class Cifar10(Reader):
    kind = "cifar10"
    holds = "cifar-10-batches-bin/ or cifar-10-batches-py/"

    @cached_property
    def splits(self) -> list[str]:
        return [split for split in BATCHES if not self._present.isdisjoint(self._batch_files(split))]

    def files(self, split: str) -> list[str]:
        names = self._batch_files(split)
        for name in names:
            if name not in self._present:
                raise UserError(f"{self.tree.full_path(name)} is missing. {DOWNLOAD_HINT}")
        return names

    def read(self, split: str) -> Listing:
        entries, files = [], self.files(split)
        for name in files:
            content = self.content_of(name)
            try:
                pixels, labels = (_read_binary if name.endswith(".bin") else _read_pickle)(content)
                if not len(labels) or pixels.shape != (len(labels), PIXEL_BYTES) or pixels.dtype != np.uint8:
                    raise ValueError("it holds no 32 × 32 images with a label each")
                if not np.isin(labels, range(len(CLASSES))).all():
                    raise ValueError("it has labels outside 0 to 9")
            except Exception as error:  # a damaged pickle can raise nearly anything
                raise UserError(f"{self.tree.full_path(name)} is damaged: {error}. {DOWNLOAD_HINT}") from None
            entries += [Entry(row, int(label)) for row, label in zip(pixels, labels, strict=True)]
        return Listing(
            CLASSES,
            entries,
            _encode,
            layout="CIFAR-10's batches",
            labels=summarised(files),
            is_generated=True,
            numbers=list(range(len(CLASSES))),
        )

    @cached_property
    def _present(self) -> set[str]:
        return {name for name in self.tree.names if "_batch" in name}

    def _batch_files(self, split: str) -> list[str]:
        choices = [[f"{folder}{name}{suffix}" for name in BATCHES[split]] for folder, suffix in PLACES]
        return next((names for names in choices if not self._present.isdisjoint(names)), choices[0])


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
