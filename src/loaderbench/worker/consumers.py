"""Consume each batch by doing nothing, by emulating an accelerator, or by training the paper's model."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import torch

from loaderbench.api import Batch, Normalize
from loaderbench.pipeline.copying import Copier, copied_ahead, to_device
from loaderbench.worker.task import ACCELERATORS, MeasureTask
from loaderbench.worker.transforms import normaliser_for

LEARNING_RATE, RESIDUAL_SCALE = 0.01, 0.1
# A step that ends later than this was held up, as by a suspension, and no accelerator makes up for that.
LONGEST_OVERSHOOT_S = 0.01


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
        from torchvision import models

        super().__init__(device, task)
        self._has_boxes = task.task == "detection"
        if self._has_boxes:
            network = _faster_rcnn(max(91, task.classes + 1))
        else:
            network = models.resnet18(num_classes=max(1000, task.classes))
        self.network = network.to(self.device)
        self.synchronises_ranks = task.ranks > 1
        if self.synchronises_ranks:
            self.network = torch.nn.parallel.DistributedDataParallel(self.network)
        optimiser = torch.optim.SGD if self._has_boxes else torch.optim.Adam
        self._optimiser = optimiser(self.network.parameters(), lr=LEARNING_RATE)

    def epoch(self) -> contextlib.AbstractContextManager[Any]:
        # Without join(), a rank that runs out of batches leaves the others waiting for its gradients.
        return self.network.join() if self.synchronises_ranks else contextlib.nullcontext()

    def work(self, images: Any, targets: Any) -> None:
        if torch.get_num_threads() != 1:  # a loader may raise it, and so speed up the model
            torch.set_num_threads(1)
        self._optimiser.zero_grad()
        loss = self._detection_loss(images, targets) if self._has_boxes else self._class_loss(images, targets)
        loss.backward()
        self._optimiser.step()

    def _class_loss(self, images: Any, labels: Any) -> Any:
        if len(images) == 1:  # batch norm cannot train on one small image
            images, labels = images.expand(2, -1, -1, -1), labels.expand(2)
        with torch.autocast(self.device.type, torch.float16, enabled=self.device.type == "cuda"):
            return torch.nn.functional.cross_entropy(self.network(images), labels.long())

    def _detection_loss(self, images: Any, targets: Any) -> Any:
        # Class 0 is the model's background.
        shifted = [{"boxes": target["boxes"], "labels": target["labels"] + 1} for target in targets]
        return sum(self.network(list(images), shifted).values())


def _faster_rcnn(classes: int) -> Any:
    """Return it as it is with pretrained weights: with frozen batch norm, and three stages that train."""
    from torchvision.models import detection, resnet

    backbone = detection.backbone_utils.resnet_fpn_backbone(backbone_name="resnet50", weights=None)
    for block in backbone.modules():
        if isinstance(block, resnet.Bottleneck):
            # Frozen batch norm does not rescale random weights, whose activations would overflow.
            block.bn3.weight.fill_(RESIDUAL_SCALE)
    return detection.FasterRCNN(backbone, classes)


def make_consumer(name: str, device: str, task: MeasureTask) -> Consumer:
    if name == "none":
        return Consumer(device, task)
    if name == "model":
        return Model(device, task)
    return EmulatedAccelerator(device, task, ACCELERATORS.get(name) or float(name))
