"""Keep what a rank received, as cheaply as possible, for the checks that follow the run."""

from collections import defaultdict
from typing import Any

import torch

from loaderbench.api import Function
from loaderbench.records import CellError
from loaderbench.worker.task import Delivery, Image, MeasureTask

IMAGES_WANTED, IMAGES_PER_BATCH = 40, 4


def _invalid_batch(reason: str) -> CellError:
    return CellError("invalid", reason)


class BatchRecorder:
    def __init__(self, task: MeasureTask, images_per_batch: int = IMAGES_PER_BATCH) -> None:
        self.deliveries: dict[int, Delivery] = defaultdict(Delivery)
        self.images: list[Image] = []
        self.shapes: set[tuple[int, ...]] = set()
        self._task = task
        self._images_per_batch = images_per_batch
        self._batches = 0

    def add(self, epoch: int, batch: Any) -> int:
        """Copy what the checks need from a batch, whose buffers may be reused, and return its size."""
        try:
            images, targets, ids = batch
            ids = ids.tolist()
            if self._task.task == "detection":
                targets = [(target["boxes"].tolist(), target["labels"].tolist()) for target in targets]
            else:
                targets = targets.tolist()
            sizes = len(images), len(targets), len(ids)
            is_float = images.dtype == torch.float32
        except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
            raise _invalid_batch(f"a batch is not (images, targets, ids) of tensors: {error}") from None
        if not is_float and not self._task.has_step(Function):
            raise _invalid_batch(f"the images have the wrong type: {images.dtype}, not torch.float32")
        if len(set(sizes)) > 1 or not 0 < len(ids) <= self._task.batch_size:
            counts = "{} images, {} targets and {} ids".format(*sizes)
            raise _invalid_batch(f"a batch has {counts} at batch size {self._task.batch_size}")
        if not isinstance(ids[0], int):
            raise _invalid_batch(f"the ids have the wrong type or shape, such as {ids[0]}")

        self.shapes.add(tuple(images.shape[1:]))
        self.deliveries[epoch].ids += ids
        self.deliveries[epoch].targets += targets
        if epoch > 0:
            for row in self._rows_to_keep(len(ids)):
                pixels = images[row].detach().cpu().float().numpy()
                self.images.append(Image(ids[row], pixels.tobytes(), pixels.shape, targets[row]))
        return len(ids)

    def _rows_to_keep(self, size: int) -> set[int]:
        """Choose a few rows of each early batch, and then one row at ever longer intervals."""
        self._batches += 1
        if len(self.images) < IMAGES_WANTED:
            parts = self._images_per_batch
            return {(self._batches + part * size // parts) % size for part in range(parts)}
        return {self._batches // 3 % size} if self._batches.bit_count() <= 1 else set()
