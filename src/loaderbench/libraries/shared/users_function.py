"""Call a transform that the user wrote in the same way as the shared one."""

import importlib.util
import inspect
import io
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from loaderbench.api import Function, Target, Tensor

MODULE = "loaderbench_transform"


class UsersFunction:
    """Wraps a function from a Pillow image to a tensor, or from `(image_bytes, target)` to both."""

    def __init__(self, step: Function) -> None:
        self._step = step
        _load(step)  # now, so that its imports are not timed

    def __call__(self, image: bytes, target: Target) -> tuple[Tensor, Target]:
        function, takes_target = _load(self._step)
        if not isinstance(target, dict):
            if takes_target:
                pixels, label = function(bytes(image), int(target))
                return _as_tensor(pixels), int(label)
            return _as_tensor(function(Image.open(io.BytesIO(image)))), int(target)
        if not takes_target:
            raise TypeError(f"{self._step.name} must take (image_bytes, target) and move the boxes too")
        boxes = np.array(target["boxes"], np.float32).reshape(-1, 4)
        labels = np.array(target["labels"], np.int64).reshape(-1)
        pixels, moved = function(bytes(image), {"boxes": boxes, "labels": labels})
        return _as_tensor(pixels), {name: _as_tensor(moved[name]) for name in ("boxes", "labels")}


def _as_tensor(value: Any) -> Tensor:
    if isinstance(value, Image.Image | tuple):
        raise TypeError(f"your transform must give a tensor or an array, not a {type(value).__name__}")
    if isinstance(value, torch.Tensor):
        return value.as_subclass(torch.Tensor)
    return torch.from_numpy(np.ascontiguousarray(value))


@cache
def _load(step: Function) -> tuple[Any, bool]:
    sys.dont_write_bytecode = True  # the file may lie among the user's data
    sys.path.append(str(Path(step.file).parent))
    spec = importlib.util.spec_from_file_location(MODULE, step.file)
    assert spec and spec.loader
    sys.modules[MODULE] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    function = getattr(module, step.name)
    parameters = inspect.signature(function).parameters.values()
    required = [arg for arg in parameters if arg.default is arg.empty and arg.kind < arg.VAR_POSITIONAL]
    return function, len(required) > 1
