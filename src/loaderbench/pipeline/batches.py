"""Make batches in memory that is used again, since fresh pages cost about as much as decoding does."""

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


def reused_array(shape: tuple[int, ...], dtype: str = "float32") -> Any:
    """Return an uninitialised array. Its memory is reused only once nothing refers to it any more."""
    spare = _spare[size := math.prod(shape) * np.dtype(dtype).itemsize]
    try:
        memory = spare.pop()
    except IndexError:
        memory = np.empty(size, np.uint8)
    # Through a memoryview, so that NumPy makes views refer to this array and not to the memory itself.
    array = np.frombuffer(memory.data, dtype)
    weakref.finalize(array, spare.append, memory).atexit = False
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
