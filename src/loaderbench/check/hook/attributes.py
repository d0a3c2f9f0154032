"""Look through the objects that a loader is made of."""

import functools
import gc
import inspect
import itertools
from collections import deque
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

from loaderbench.check.hook.places import is_users_file

# A longer list holds samples, and not parts.
LONGEST_LIST, MOST_OBJECTS = 64, 3000
LOADING_METHODS = ("__getitem__", "__iter__", "__call__")


def reachable(*roots: Any, besides: Any = None, through_globals: bool = False) -> Iterator[Any]:
    """Yield the roots and what their attributes lead to, the nearest first.

    `through_globals` also follows the names that the user's own functions and methods use.
    """
    queue, seen = deque(roots), {id(besides): besides}
    while queue and len(seen) < MOST_OBJECTS:
        if id(one := queue.popleft()) not in seen and not isinstance(
            one, str | int | float | type | ModuleType
        ):
            seen[id(one)] = one
            yield one
            queue.extend(_parts_of(one))
            queue.extend(_globals_of(one) if through_globals else ())


def _globals_of(one: Any) -> list[Any]:
    methods = (getattr(type(one), name, None) for name in LOADING_METHODS)
    functions = [found for found in (one, *methods) if isinstance(found, FunctionType)]
    unwrapped = (inspect.unwrap(function) for function in functions)
    own = [found for found in unwrapped if is_users_file(getattr(found, "__code__", None))]
    return [function.__globals__.get(name) for function in own for name in function.__code__.co_names]


def attributes_of(one: Any) -> dict[str, Any]:
    """Return an object's own attributes, without running its properties."""
    try:
        found = object.__getattribute__(one, "__dict__")
    except AttributeError:
        return {}
    return found if isinstance(found, dict) else {}


def _parts_of(one: Any) -> list[Any]:
    if type(one) in (list, tuple) or isinstance(one, dict):
        return list(one.values() if isinstance(one, dict) else one) if len(one) <= LONGEST_LIST else []
    if isinstance(one, functools.partial):
        return [one.func, one.args, one.keywords]
    if isinstance(one, MethodType):
        return [one.__self__]
    if isinstance(one, FunctionType):  # `cell_contents` would raise for an empty cell
        return gc.get_referents(*one.__closure__ or ())
    return list(itertools.islice(attributes_of(one).values(), MOST_OBJECTS))
