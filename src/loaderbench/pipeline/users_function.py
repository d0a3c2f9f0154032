"""Call a transform that the user wrote in the same way as the shared one."""

import inspect
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from .images import open_image


class UsersFunction:
    """Wraps a function from a Pillow image to a tensor, or from `(image_bytes, target)` to both."""

    yields_bytes = False  # whatever it gives stays as it is

    def __init__(self, function: Any, white: float | None = None, are_plain_jpegs: bool = False) -> None:
        self.function, self.white, self.are_plain_jpegs = function, white, are_plain_jpegs
        self._takes_target = False
        with suppress(ValueError):  # a built-in function, such as np.array, may have no signature
            given = inspect.signature(getattr(function, "forward", function)).parameters.values()
            self._takes_target = sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in given) > 1

    def __call__(self, image: bytes, target: Any) -> tuple[Any, Any]:
        if isinstance(target, dict):
            if not self._takes_target:
                raise TypeError("your transform must take (image_bytes, target) and move the boxes too")
            boxes = np.array(target["boxes"], np.float32).reshape(-1, 4)
            labels = np.array(target["labels"], np.int64).reshape(-1)
            pixels, moved = self.function(bytes(image), {"boxes": boxes, "labels": labels})
            return _as_tensor(pixels), {name: _as_tensor(moved[name]) for name in ("boxes", "labels")}
        if self._takes_target:
            pixels, label = self.function(bytes(image), int(target))
            return _as_tensor(pixels), int(label)
        return _as_tensor(self.function(open_image(image, self.white, self.are_plain_jpegs))), int(target)


def _as_tensor(value: Any) -> Any:
    if not isinstance(value, torch.Tensor | np.ndarray | list):
        raise TypeError(f"your transform must give a tensor or an array, not a {type(value).__name__}")
    if isinstance(value, torch.Tensor):
        return value.as_subclass(torch.Tensor)
    return torch.from_numpy(np.ascontiguousarray(value))
