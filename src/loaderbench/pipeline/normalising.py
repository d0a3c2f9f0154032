"""Map each channel's levels to (level / 255 - mean) / std."""

from typing import Any

import numpy as np
import torch

from .batches import reused_array

FLOATS_AT_ONCE = 200_000  # so many stay in a core's cache between being written, scaled and shifted


class Normaliser:
    def __init__(self, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        self.mean, self.std = mean, std
        self.mean_colour = np.rint(255 * np.array(mean)).astype(np.uint8)[:, None, None]
        self._scale = (1 / (255 * np.array(std))).astype(np.float32)[:, None, None]
        self._shift = (np.array(mean) / std).astype(np.float32)[:, None, None]
        self._on_device: dict[Any, Any] = {}

    def in_place(self, floats: Any) -> None:
        floats *= self._scale
        floats -= self._shift

    def __call__(self, images: Any) -> Any:
        """Normalise a batch of uint8 RGB images on the device that it is on. Others stay as they are."""
        if images.dtype != torch.uint8 or images.shape[1:-2] != (3,):
            return images
        if images.device.type != "cpu":
            if images.device not in self._on_device:
                both = np.stack([self._scale, self._shift])
                self._on_device[images.device] = torch.from_numpy(both).to(images.device)
            scale, shift = self._on_device[images.device]
            return images.float().mul_(scale).sub_(shift)
        floats, rows = reused_array(images.shape), max(1, FLOATS_AT_ONCE // images[0].numel())
        for start in range(0, len(images), rows):
            np.copyto(floats[start : start + rows], images.numpy()[start : start + rows])
            self.in_place(floats[start : start + rows])
        return torch.from_numpy(floats)
