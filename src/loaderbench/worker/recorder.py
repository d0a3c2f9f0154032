"""Keep what a rank received, as cheaply as possible, for the checks that follow the run."""

from collections import defaultdict
from typing import Any

import torch

from loaderbench.records import CellError
from loaderbench.worker.task import EpochDelivery, MeasureTask
from loaderbench.worker.workload import Keeper, timed_part


def _invalid_batch(reason: str) -> CellError:
    return CellError("invalid", reason)


class BatchRecorder:
    def __init__(self, task: MeasureTask) -> None:
        self.deliveries: dict[int, EpochDelivery] = defaultdict(EpochDelivery)
        self.evidence = timed_part(task.task).evidence(task)
        self.shapes: set[tuple[int, ...]] = set()
        self._task = task

    def add(self, epoch: int, batch: Any) -> int:
        """Copy what the checks need from a batch, whose buffers may be reused, and return its size."""
        try:
            images, targets, ids = batch
            if type(images) is not torch.Tensor or images.is_meta:
                images = _plain_tensor(images)
            ids = ids.tolist()
            targets = self.evidence.plain_targets(targets)
            shape, size = images.shape, len(ids)
            is_aligned = shape[0] == len(targets) == size
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            raise _invalid_batch(f"a batch is not (images, targets, ids) of tensors: {error}") from None
        if images.dtype != (wanted := self.evidence.wanted_type(images)):
            raise _invalid_batch(f"the images have the wrong type: {images.dtype}, not {wanted}")
        if not is_aligned or not 0 < size <= self._task.batch_size:
            counts = f"{shape[0]} images, {len(targets)} targets and {size} ids"
            raise _invalid_batch(f"a batch has {counts} at batch size {self._task.batch_size}")
        if not isinstance(ids[0], int):
            raise _invalid_batch(f"the ids have the wrong type or shape, such as {ids[0]}")

        self.shapes.add(shape)
        delivery = self.deliveries[epoch]
        self.evidence.take(epoch, delivery, images, ids, targets)
        delivery.ids += ids
        delivery.targets += targets
        delivery.sizes.append(size)
        return size

    @property
    def image_shapes(self) -> set[tuple[int, ...]]:
        return {tuple(shape[1:]) for shape in self.shapes}


def id_keeper(task: MeasureTask) -> Keeper:
    recorder = BatchRecorder(task)

    def keep(epoch: int, batch: Any) -> list[int]:
        size = recorder.add(epoch, batch)
        return recorder.deliveries[epoch].ids[-size:]

    return keep


def _plain_tensor(images: Any) -> torch.Tensor:
    """Return the memory behind a subclass of Tensor, if it held the pixels before anything touched them."""
    kind = type(images)
    if isinstance(images, torch.Tensor) and kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__:
        with torch._C.DisableTorchFunctionSubclass():
            plain = images.as_subclass(torch.Tensor)
        if not plain.is_meta and plain.numel():
            untouched = plain[-1].clone()
            if torch.allclose(untouched, images[-1].as_subclass(torch.Tensor), 0, 0, equal_nan=True):
                return plain
    raise _invalid_batch(
        f"the images may be computed only when touched: they are a {kind.__name__}, "
        "and not a tensor that holds its pixels"
    )
