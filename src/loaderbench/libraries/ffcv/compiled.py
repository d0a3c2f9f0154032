"""Keep what FFCV compiles for later jobs, which would each spend some 20 s on the same functions.

Numba's own cache refuses them, since they are closures and call C through addresses.
"""

import contextlib
import hashlib
import itertools
import os
import pickle
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
from ffcv.pipeline.compiler import Compiler
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.serialize import dumps

_compile = Compiler.compile


class _KeptCode(NullCache):
    def __init__(self, folder: Path, function: Dispatcher) -> None:
        self._folder, self._identity = folder, _identity(function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        path = self._path(sig)
        if not path.exists():
            return None
        target_context.refresh()
        return CompileResult._rebuild(target_context, *pickle.loads(path.read_bytes()))

    def save_overload(self, sig: Any, cres: Any) -> None:
        partial = self._folder / f"partial-{os.getpid()}"  # each rank may write the same function
        partial.write_bytes(dumps(cres._reduce()))
        partial.replace(self._path(sig))

    def _path(self, signature: Any) -> Path:
        return self._folder / hashlib.sha256(repr((self._identity, signature)).encode()).hexdigest()


def keep_in(folder: Path) -> None:
    """Have FFCV take its functions from the folder, and put there those that it has to compile."""

    def compile_or_reuse(code: Any, signature: Any = None) -> Any:
        function = _compile(code, signature)
        if isinstance(function, Dispatcher):
            with contextlib.suppress(TypeError):  # as for a plugin's own operator
                function._cache = _KeptCode(folder, function)
        return function

    Compiler.compile = compile_or_reuse
    # These numbers go into the functions' symbols, which must differ from those that other jobs compiled.
    FunctionIdentity._unique_ids = itertools.count(os.getpid() << 20)


def _identity(value: Any) -> Any:
    """Describe all that a compiled function depends on, or raise TypeError if that cannot be told."""
    if isinstance(value, Dispatcher):
        return _identity(value.py_func), value.targetoptions.get("parallel")
    if isinstance(value, FunctionType) and value.__module__.startswith(("ffcv.", "loaderbench.")):
        constants = [_identity(cell.cell_contents) for cell in value.__closure__ or ()]
        return value.__module__, value.__qualname__, constants
    if isinstance(value, np.ndarray | np.generic) and value.flags.c_contiguous and value.nbytes < 10**6:
        return str(value.dtype), value.shape, value.tobytes()  # Numba would refer to others by address
    if isinstance(value, int | float | type):
        return value
    raise TypeError(type(value))
