"""Copy each batch to the GPU while the step before it runs, for every library alike."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import torch


class Copier:
    """Copies images on a CUDA stream of its own."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._stream = device, torch.cuda.Stream(device)

    def begin(self, images: Any) -> Any:
        with torch.cuda.stream(self._stream):
            copied = images.to(self._device, non_blocking=True)
        # Or its memory could go to the next copy while the step still reads it.
        copied.record_stream(torch.cuda.current_stream(self._device))
        return copied

    def finish(self) -> None:
        self._stream.synchronize()


def copied_ahead(batches: Iterator[Any], copier: Copier) -> Iterator[Any]:
    """Yield each batch once the next one's copy has begun.

    The first passes at once, since no step could overlap the wait, and so does one that is on the GPU.
    """
    held: list[Any] = []
    with contextlib.ExitStack() as stack:
        stack.callback(getattr(batches, "close", lambda: None))
        for number, batch in enumerate(batches):
            images: Any = batch[0] if isinstance(batch, tuple | list) and batch else None
            if type(images) is not torch.Tensor or images.device.type != "cpu":
                yield from (*held, batch)
                held.clear()
                continue
            # A loader may fill its buffers again as soon as it is asked for another batch.
            held.append((copier.begin(images), *copy.deepcopy(batch[1:])))
            if not number:
                copier.finish()
            if len(held) > 1 or not number:
                yield held.pop(0)
            copier.finish()
        yield from held


def copy_ahead(batches: Any, device: str) -> Iterator[Any]:
    return copied_ahead(iter(batches), Copier(torch.device(device)))


def to_device(value: Any, device: torch.device) -> Any:
    """Move a tensor, or a list of detection targets."""
    if isinstance(value, list | tuple):
        return [{name: to_device(part, device) for name, part in target.items()} for target in value]
    return value.to(device, non_blocking=True)
