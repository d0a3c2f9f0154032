"""Take the user's transform from the file that holds it."""

import importlib.util
import sys
from functools import cache
from pathlib import Path
from typing import Any

MODULE = "loaderbench_transform"


class FromFile:
    """Stands for a function in a file. It can be sent to a spawned process, which imports the file itself."""

    def __init__(self, file: str, name: str) -> None:
        self._file, self._name = file, name

    @property
    def forward(self) -> Any:
        """This is the function whose parameters count, as it is for a torch module."""
        function = _load(self._file, self._name)
        return getattr(function, "forward", function)

    def __call__(self, *arguments: Any) -> Any:
        return _load(self._file, self._name)(*arguments)


@cache
def _load(file: str, name: str) -> Any:
    sys.dont_write_bytecode = True  # the file may lie among the user's data
    sys.path.append(str(Path(file).parent))
    spec = importlib.util.spec_from_file_location(MODULE, file)
    assert spec and spec.loader
    sys.modules[MODULE] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, name)
