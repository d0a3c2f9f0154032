"""Follow what a sample is made from: the files that it opens, and what decoders and transforms are given."""

import builtins
import contextlib
import io
import os
from collections.abc import Iterator
from typing import Any, NamedTuple
from unittest import mock

from loaderbench.check.hook.hashing import path_of
from loaderbench.check.hook.stages import Call, Trace, current_trace


class Input(NamedTuple):
    path: str | None
    value: Any  # if it is no file


class Reached(BaseException):
    """Ends a load early. It is no `Exception`, so that a data set's own handlers let it pass."""


class InputTrace(Trace):
    """Lists a load's inputs in their order. It may end the load at the last one that is wanted."""

    def __init__(self, wanted: int | None = None) -> None:
        super().__init__()
        self.inputs: list[Input] = []
        self._wanted = wanted

    def call(self, stage: str, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **keywords)

    def add(self, given: Any) -> None:
        path = path_of(given)
        self.inputs.append(Input(path, None if path else given))
        if len(self.inputs) == self._wanted:  # only once, since a bare `except` may try again for ever
            raise Reached

    def decode(self, stage: str, call: Call, source: Any) -> Any:
        self.add(source)
        return call()

    def transform(self, name: str, call: Call, given: tuple[Any, ...]) -> Any:
        # A transform's text is a document, and not a path.
        self.add([given[0]] if given and isinstance(given[0], str) else next(iter(given), None))
        return call()


@contextlib.contextmanager
def following_files() -> Iterator[None]:
    """Count each file that Python opens as an input too."""
    original = builtins.open

    def opened(file: Any, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(trace := current_trace(), InputTrace) and isinstance(file, str | os.PathLike):
            trace.add(file)
        return original(file, *arguments, **keywords)

    with mock.patch.object(builtins, "open", opened), mock.patch.object(io, "open", opened):
        yield
