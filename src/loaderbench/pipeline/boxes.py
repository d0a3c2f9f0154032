"""Make an image's boxes follow it."""

from typing import Any

import numpy as np
import torch


def move_boxes(target: Any, original: tuple[int, int], output: tuple[int, int], flipped: bool) -> Any:
    """Return a detection target as tensors, moved to follow its image's resize and flip."""
    scale = np.array([output[0] / original[0], output[1] / original[1]] * 2, np.float32)
    boxes = np.asarray(target["boxes"], np.float32).reshape(-1, 4) * scale
    if flipped:
        boxes[:, [0, 2]] = output[0] - boxes[:, [2, 0]]
    labels = np.array(target["labels"], np.int64).reshape(-1)
    return {"boxes": torch.from_numpy(boxes), "labels": torch.from_numpy(labels)}
