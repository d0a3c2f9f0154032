"""Find the user's own lines, among the frames that led here and in their functions and classes."""

import inspect
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

_NOT_THE_USERS = ("<", sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))


def callers() -> Iterator[FrameType]:
    """Yield the frames that led here, the nearest first, without the check's own."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if not (frame.f_globals.get("__package__") or "").startswith("loaderbench.check"):
            yield frame
        frame = frame.f_back


@cache
def _is_users_path(path: str) -> bool:
    return not path.startswith(_NOT_THE_USERS) and not re.search(
        "/(site|dist)-packages/|/loaderbench/check/", path
    )


def is_users_file(code: Any) -> bool:
    return isinstance(code, CodeType) and _is_users_path(code.co_filename)


def is_the_users(frame: FrameType) -> bool:
    return _is_users_path(frame.f_code.co_filename)


def line_of(frame: FrameType) -> str:
    return f"{os.path.normpath(frame.f_code.co_filename)}:{frame.f_lineno}"


def users_line() -> str:
    """Return the nearest line of the user's that led here, or nothing."""
    return next(map(line_of, filter(is_the_users, callers())), "")


def place_of(defined: Any) -> str:
    """Return where the user defined a function, or a class's first method, or nothing if they did not."""
    while isinstance(defined, partial):
        defined = defined.func
    functions = (
        vars(defined).values() if isinstance(defined, type) else [getattr(defined, "__func__", defined)]
    )
    codes = (getattr(inspect.unwrap(one), "__code__", None) for one in functions if inspect.isfunction(one))
    code = next(filter(is_users_file, codes), None)
    return f"{os.path.normpath(code.co_filename)}:{code.co_firstlineno}" if code else ""
