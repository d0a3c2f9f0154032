"""Stack and normalise batches in memory that is used again: fresh pages cost as much as decoding does."""

import math
import weakref
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate, get_worker_info

_spare: dict[int, list[Any]] = defaultdict(list)
# A worker's blocks of shared memory. The first byte of each is 1 while the training process may read it.
_blocks: list[Any] = []
HEADER_BYTES = 64
FLOATS_AT_ONCE = 200_000  # so many stay in a core's cache between being written, scaled and shifted


def collate(items: Sequence[tuple[Any, ...]], *, reuses_memory: bool = False) -> tuple[Any, ...]:
    """Stack the items' images and labels. Boxes stay a list, since each image has another count of them."""
    images, *columns = zip(*items, strict=True)
    targets = [list(column) if isinstance(column[0], dict) else torch.tensor(column) for column in columns]
    if not reuses_memory:
        return default_collate(images), *targets
    shape, dtype = (len(images), *images[0].shape), images[0].dtype
    if get_worker_info():
        loan = Loan(shape, dtype)
        torch.stack(images, out=loan.tensor)
        return loan, *targets
    memory = torch.from_numpy(reused_array((len(images) * images[0].nbytes,), "uint8"))
    return torch.stack(images, out=memory.view(dtype).view(shape)), *targets


class Normaliser:
    """Maps each channel's values to (value / 255 - mean) / std."""

    def __init__(self, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        self.mean, self.std = mean, std
        self.mean_colour = np.rint(255 * np.array(mean)).astype(np.uint8)[:, None, None]
        self._scale = (1 / (255 * np.array(std))).astype(np.float32)[:, None, None]
        self._shift = (np.array(mean) / std).astype(np.float32)[:, None, None]
        self._on_device: dict[Any, Any] = {}

    def in_place(self, floats: Any) -> None:
        floats *= self._scale
        floats -= self._shift

    def __call__(self, images: Any) -> Any:
        """Normalise a batch of uint8 RGB images on the device that it is on. Others stay as they are."""
        if images.dtype != torch.uint8 or images.shape[1:-2] != (3,):
            return images
        if images.device.type != "cpu":
            if images.device not in self._on_device:
                both = np.stack([self._scale, self._shift])
                self._on_device[images.device] = torch.from_numpy(both).to(images.device)
            scale, shift = self._on_device[images.device]
            return images.float().mul_(scale).sub_(shift)
        floats, rows = reused_array(images.shape), max(1, FLOATS_AT_ONCE // images[0].numel())
        for start in range(0, len(images), rows):
            np.copyto(floats[start : start + rows], images.numpy()[start : start + rows])
            self.in_place(floats[start : start + rows])
        return torch.from_numpy(floats)


def reused_array(shape: tuple[int, ...], dtype: str = "float32") -> Any:
    """Return an uninitialised array. Its memory is reused only once nothing refers to it any more."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    try:
        memory = _spare[size].pop()
    except IndexError:
        memory = np.empty(size, np.uint8)
    # Through a memoryview, so that NumPy makes views refer to this array and not to the memory itself.
    array = np.frombuffer(memory.data, dtype)
    weakref.finalize(array, _spare[size].append, memory).atexit = False
    return array.reshape(shape)


class Loan:
    """Lends a worker's shared memory to the process that unpickles it, which gets a plain tensor.

    The worker fills the block again once that tensor and all its views are gone. A ring of a fixed length
    would not do: when one worker of a stream runs dry, the DataLoader asks the others for its batches too.
    """

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        size = HEADER_BYTES + math.prod(shape) * dtype.itemsize
        free = next((block for block in _blocks if len(block) >= size and not block[0]), None)
        if free is None:
            free = torch.empty(0, dtype=torch.uint8).set_(torch.UntypedStorage._new_shared(size))
            _blocks.append(free)
        free[0] = 1
        self._block, self.tensor = free, free[HEADER_BYTES:size].view(dtype).view(shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return _borrow, (self._block, self.tensor.shape, self.tensor.dtype)


def _borrow(block: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    memory = block.numpy()
    array = np.frombuffer(memory.data, np.uint8, math.prod(shape) * dtype.itemsize, HEADER_BYTES)
    weakref.finalize(array, memory.put, 0, 0).atexit = False
    return torch.from_numpy(array).view(dtype).view(shape)
