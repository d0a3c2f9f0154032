"""Make the paper's models, with random weights."""

from typing import Any

import torch

from loaderbench.worker.consumers import class_loss
from loaderbench.worker.task import MeasureTask
from loaderbench.worker.workload import Training

RESIDUAL_SCALE = 0.1


def training(task: MeasureTask) -> Training:
    from torchvision import models

    if task.task == "detection":
        return Training(_faster_rcnn(max(91, task.classes + 1)), torch.optim.SGD, _detection_loss)
    return Training(models.resnet18(num_classes=max(1000, task.classes)), torch.optim.Adam, class_loss)


def _detection_loss(network: Any, images: Any, targets: Any) -> Any:
    # Class 0 is the model's background.
    shifted = [{"boxes": target["boxes"], "labels": target["labels"] + 1} for target in targets]
    return sum(network(list(images), shifted).values())


def _faster_rcnn(classes: int) -> Any:
    """Return it as it is with pretrained weights: with frozen batch norm, and three stages that train."""
    from torchvision.models import detection, resnet

    backbone = detection.backbone_utils.resnet_fpn_backbone(backbone_name="resnet50", weights=None)
    for block in backbone.modules():
        if isinstance(block, resnet.Bottleneck):
            # Frozen batch norm does not rescale random weights, whose activations would overflow.
            block.bn3.weight.fill_(RESIDUAL_SCALE)
    return detection.FasterRCNN(backbone, classes)
