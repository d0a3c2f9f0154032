"""Consume each batch by doing nothing, by emulating an accelerator, or by training a model."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch

from loaderbench.api import Batch, Normalize, Tensor
from loaderbench.pipeline.batches import Normaliser
from loaderbench.pipeline.copying import Copier, copied_ahead, to_device
from loaderbench.worker.task import ACCELERATORS, MeasureTask
from loaderbench.worker.workload import timed_part

LEARNING_RATE = 0.01
# A step that ends later than this was held up, as by a suspension, and no accelerator makes up for that.
LONGEST_OVERSHOOT_S = 0.01


def normaliser_for(step: Normalize | None) -> Callable[[Tensor], Tensor]:
    """Without such a step, as under the user's own transform, a batch is left as it is."""
    return Normaliser(step.mean, step.std) if step else lambda images: images


class Consumer:
    """Brings the batch to the device as normalised floats, and does no more."""

    synchronises_ranks = False

    def __init__(self, device: str, task: MeasureTask) -> None:
        self.device = torch.device(device)
        self._normalise = normaliser_for(task.step(Normalize))
        self._copier = Copier(self.device) if self.device.type == "cuda" else None

    def epoch(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def receive(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        return copied_ahead(batches, self._copier) if self._copier else batches

    def step(self, batch: Batch) -> None:
        if self.device.type == "cpu":
            self.work(self._normalise(batch.images), batch.targets)
        else:
            images = self._normalise(to_device(batch.images, self.device))
            self.work(images, to_device(batch.targets, self.device))
            # Wait only for the training stream: later batches are being copied on another.
            torch.cuda.current_stream().synchronize()

    def work(self, images: Any, targets: Any) -> None:
        pass


class EmulatedAccelerator(Consumer):
    """Sleeps for as long as an accelerator would compute, as MLPerf Storage does."""

    def __init__(self, device: str, task: MeasureTask, ms_per_sample: float) -> None:
        super().__init__(device, task)
        self._seconds_per_sample = ms_per_sample / 1000
        self._overshoot_s = 0.0

    def epoch(self) -> contextlib.AbstractContextManager[Any]:
        self._overshoot_s = 0.0  # or this epoch could beat the accelerator with the last one's time
        return super().epoch()

    def step(self, batch: Batch) -> None:
        # Normalising falls within the step, since a real accelerator would do it in next to no time.
        due = time.monotonic() + len(batch.images) * self._seconds_per_sample - self._overshoot_s
        super().step(batch)
        time.sleep(max(due - time.monotonic(), 0))
        # A timer's overshoot comes off the next step; it would add 15% at batch size 1.
        late_s = time.monotonic() - due
        self._overshoot_s = late_s if late_s <= LONGEST_OVERSHOOT_S else 0


class Model(Consumer):
    """Trains from random weights, with a forward pass, a backward pass and an optimiser step."""

    def __init__(self, device: str, task: MeasureTask) -> None:
        super().__init__(device, task)
        network, optimiser, self._loss = timed_part(task.task).training(task)
        self.network = network.to(self.device)
        self.synchronises_ranks = task.ranks > 1
        if self.synchronises_ranks:
            self.network = torch.nn.parallel.DistributedDataParallel(self.network)
        self._optimiser = optimiser(self.network.parameters(), lr=LEARNING_RATE)

    def epoch(self) -> contextlib.AbstractContextManager[Any]:
        # Without join(), a rank that runs out of batches leaves the others waiting for its gradients.
        return self.network.join() if self.synchronises_ranks else contextlib.nullcontext()

    def work(self, images: Any, targets: Any) -> None:
        if torch.get_num_threads() != 1:  # a loader may raise it, and so speed up the model
            torch.set_num_threads(1)
        self._optimiser.zero_grad()
        # On channels-last batches torch would run other kernels: in effect another model.
        self._loss(self.network, images.contiguous(), targets).backward()
        self._optimiser.step()


def class_loss(network: Any, inputs: Tensor, labels: Tensor) -> Tensor:
    if len(inputs) == 1:  # batch norm cannot train on one small image
        inputs, labels = inputs.expand(2, *inputs.shape[1:]), labels.expand(2)
    with torch.autocast(inputs.device.type, torch.float16, enabled=inputs.is_cuda):
        return torch.nn.functional.cross_entropy(network(inputs), labels.long())


def make_consumer(name: str, device: str, task: MeasureTask) -> Consumer:
    if name == "none":
        return Consumer(device, task)
    if name == "model":
        return Model(device, task)
    return EmulatedAccelerator(device, task, ACCELERATORS.get(name) or float(name))
