"""Express the shared transform's steps in FFCV's operators."""

import random
from typing import Any

import numpy as np
import torch
from ffcv import transforms
from ffcv.fields.rgb_image import (
    RandomResizedCropRGBImageDecoder,
    ResizedCropRGBImageDecoder,
    SimpleRGBImageDecoder,
)

from ...api import Batch, Cutout, Flip, Normalize, RandomResizedCrop, Request, Resize, Tensor
from ...pipeline.boxes import move_boxes
from .beton import BOX


def whole_image(height: int, width: int, scale: Any, ratio: Any) -> tuple[int, int, int, int]:
    return 0, 0, height, width


class ResizingDecoder(ResizedCropRGBImageDecoder):
    scale = ratio = 1.0

    @property
    def get_crop_generator(self) -> Any:
        return whole_image


def image_pipeline(request: Request) -> list[Any]:
    [normalize] = [step for step in request.transform.steps if isinstance(step, Normalize)]
    mean, std = 255 * np.array(normalize.mean), 255 * np.array(normalize.std)
    pipeline = [SimpleRGBImageDecoder()]
    for step in request.transform.steps:
        match step:
            case Resize(size):
                pipeline[0] = ResizingDecoder((size, size))
            case RandomResizedCrop(size, scale, ratio):
                pipeline[0] = RandomResizedCropRGBImageDecoder((size, size), scale, ratio)
            case Flip(probability) if request.task == "classification":
                pipeline.append(transforms.RandomHorizontalFlip(probability))
            case Cutout(size):
                # It works on bytes, so it fills with the colour that normalises to 0.
                pipeline.append(transforms.Cutout(size, tuple(mean.round().astype(int))))
    if request.device == "cpu":
        normalize_bytes = transforms.NormalizeImage(mean, std, np.float32)
        return [*pipeline, normalize_bytes, transforms.ToTensor(), transforms.ToTorchImage()]

    from torchvision.transforms import Normalize as NormalizeTensor

    # As in FFCV's CIFAR-10 example: bytes cross to the GPU, and become floats there.
    return [
        *pipeline,
        transforms.ToTensor(),
        transforms.ToDevice(torch.device(request.device), non_blocking=True),
        transforms.ToTorchImage(),
        transforms.Convert(torch.float32),
        NormalizeTensor(mean.tolist(), std.tolist()),
    ]


def detection_batch(request: Request, images: Tensor, ids: Tensor, *fields: Any) -> Batch:
    """Make a batch, flipping images and boxes here, since FFCV's flip cannot tell the boxes what it did."""
    packed, counts, widths, heights = fields
    probability = sum(step.probability for step in request.transform.steps if isinstance(step, Flip))
    output = (images.shape[3], images.shape[2])
    targets = []
    for row in range(len(ids)):
        if flipped := random.random() < probability:
            images[row] = images[row].flip(-1)
        boxes = packed[row].numpy().view(BOX)[: int(counts[row])]
        target = {"boxes": boxes["corners"], "labels": boxes["label"]}
        targets.append(move_boxes(target, (int(widths[row]), int(heights[row])), output, flipped))
    return Batch(images, targets, ids[:, 0])
