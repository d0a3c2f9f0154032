"""See an image batch as it enters the model, since a script may normalise it after the loader."""

from collections.abc import Callable
from typing import Any

import torch

from loaderbench.check.hook.fields import is_image


class ModelInput:
    """Waits for the next batch of images that a module with weights is called with."""

    def __init__(self) -> None:
        self._handle: Any = None

    def expect(self, take: Callable[[Any], None]) -> None:
        def before_module(module: Any, arguments: tuple[Any, ...]) -> None:
            if torch.compiler.is_compiling() or next(module.parameters(), None) is None:
                return
            for given in arguments:
                if isinstance(given, torch.Tensor) and given.ndim == 4 and len(given) and is_image(given[0]):
                    self.forget()
                    take(given.detach())
                    return

        self.forget()
        self._handle = torch.nn.modules.module.register_module_forward_pre_hook(before_module)

    def forget(self) -> None:
        if self._handle:
            self._handle.remove()
        self._handle = None
