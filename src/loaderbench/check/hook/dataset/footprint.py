"""Estimate how much of a data set lies in Python objects, whose pages a forked worker copies as it reads."""

import itertools
import sys
from typing import Any

from loaderbench.check.facts import PythonObjects
from loaderbench.check.hook.attributes import attributes_of

SHORTEST_LIST, SAMPLED_ENTRIES, MOST_OBJECTS = 1000, 300, 200_000
PAGE = 4096  # reading an object writes only to the page with its count of references


def python_objects_in(parts: list[Any]) -> PythonObjects | None:
    found, seen = [], set[int]()
    holders = [(name, value) for part in parts for name, value in attributes_of(part).items()]
    for name, value in [("itself", parts[0]), *holders]:
        if id(value) not in seen and (entries := _entries_of(value)) is not None:
            seen.add(id(value))
            stride = max(1, len(value) // SAMPLED_ENTRIES)
            sampled = list(itertools.islice(entries, 0, None, stride))
            size = _size_of(sampled, seen) * len(value) // len(sampled)
            found.append(PythonObjects(size, str(name), len(value)))
    return max(found)._replace(size=sum(one.size for one in found)) if found else None


def _entries_of(value: Any) -> Any:
    is_of_objects = isinstance(value, list | tuple | dict) or getattr(value, "dtype", None) == "object"
    if not is_of_objects or len(value) < SHORTEST_LIST:
        return None
    return value.values() if isinstance(value, dict) else value


def _size_of(entries: list[Any], seen: set[int]) -> int:
    """Add up the entries and what they hold. What several share, such as a key, counts once."""
    size, waiting = 0, list(entries)
    for _ in range(MOST_OBJECTS):
        if not waiting:
            break
        if id(one := waiting.pop()) in seen:
            continue
        seen.add(id(one))
        size += min(sys.getsizeof(one), PAGE)
        if isinstance(one, dict):
            waiting += one.values()
        elif isinstance(one, list | tuple):
            waiting += one
        elif not callable(one):
            waiting += attributes_of(one).values()
    return size
