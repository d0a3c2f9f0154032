"""Reuse the memory of arrays, since fresh pages cost about as much as decoding does."""

import math
import weakref
from collections import defaultdict
from typing import Any

_spare: dict[int, list[Any]] = defaultdict(list)


def float_array(*shape: int) -> Any:
    """Return an uninitialised array. Its memory is reused only once nothing refers to it any more."""
    import numpy as np

    spare = _spare[count := math.prod(shape)]
    try:
        memory = spare.pop()
    except IndexError:
        memory = np.empty(count, np.float32)
    # Through a memoryview, so that NumPy makes views refer to this array and not to the memory itself.
    array = np.frombuffer(memory.data, np.float32)
    weakref.finalize(array, spare.append, memory).atexit = False
    return array.reshape(shape)
