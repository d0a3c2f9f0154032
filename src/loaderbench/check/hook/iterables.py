"""Put batches that come from no DataLoader through one without workers, where the hooks see them."""

import functools
import inspect
import itertools
import linecache
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from loaderbench.check.hook.indexes import length_of
from loaderbench.check.hook.origins import ORIGIN, Made
from loaderbench.check.hook.places import callers, is_the_users, place_of
from loaderbench.check.hook.traits import TRAITS
from loaderbench.check.observations import Trait
from loaderbench.check.patching import Function

BATCH_FUNCTIONS = ("get_batch", "next_batch", "sample_batch")


class Wrapped:
    """Makes a stream of an iterable of batches, or of a function that gives one at each call."""

    def __init__(self, source: Any, place: str, title: str = "") -> None:
        self.source = source
        self._is_function = not hasattr(source, "__iter__")
        self.has_no_epochs = self._is_function or isinstance(source, Iterator)
        self._iterator: Any = None
        self._saved: Any = None
        name = getattr(getattr(source, "func", source), "__name__", type(source).__name__)
        vars(self)[ORIGIN] = Made(place, title, name)
        # A function has no end, so it draws its samples anew each time.
        vars(self)[TRAITS] = Trait.WRAPPED | (Trait.RESAMPLED if self._is_function else Trait(0))
        vars(self)[TRAITS] |= Trait.ONE_PASS if self.has_no_epochs else Trait(0)
        if hasattr(source, "load_state_dict"):
            self.state_dict, self.load_state_dict = source.state_dict, source.load_state_dict
        elif (
            type(source).__module__.startswith("grain") and not self.has_no_epochs
        ):  # its iterators hold the place
            self.state_dict, self.load_state_dict = self._get_state, self._set_state

    def __iter__(self) -> Iterator[Any]:
        if self._is_function:
            return (self.source() for _ in itertools.count())
        self._iterator = iter(self.source)
        if self._saved is not None:
            self._iterator.set_state(self._saved)
            self._saved = None
        return _rest_of(self._iterator)

    def set_epoch(self, epoch: int) -> None:
        if hasattr(self.source, "set_epoch"):
            self.source.set_epoch(epoch)

    def _get_state(self) -> Any:
        return self._iterator.get_state()

    def _set_state(self, state: Any) -> None:
        self._saved = state


def _rest_of(iterator: Any) -> Iterator[Any]:
    """Go on with an iterator. A further `iter` would begin some anew."""
    end = object()
    while (batch := next(iterator, end)) is not end:
        yield batch


def after_a_first_batch(source: Any) -> Any:
    """Read one batch, and return what still gives all of them."""
    iterator = iter(source)
    first = list(itertools.islice(_rest_of(iterator), 1))
    return _Resumed(first, source) if iterator is source else source


class _Resumed(Iterator[Any]):
    """Gives the batches that were taken from an iterator, and then its others."""

    def __init__(self, taken: list[Any], iterator: Iterator[Any]) -> None:
        self._taken, self.iterator = taken, iterator
        self.__name__ = getattr(iterator, "__name__", type(iterator).__name__)

    def __next__(self) -> Any:
        return self._taken.pop() if self._taken else next(self.iterator)


def _unchanged(batch: Any) -> Any:
    return batch


@functools.cache
def _stream_class() -> type:
    return type("Wrapped", (Wrapped, sys.modules["torch"].utils.data.IterableDataset), {})


def loader_of(source: Any, place: str, title: str = "") -> Any:
    torch = sys.modules["torch"]
    stream = _stream_class()(source if hasattr(source, "__iter__") else for_training(source), place, title)
    # With a generator of its own, the loader leaves the script's random numbers as they were.
    return torch.utils.data.DataLoader(stream, None, collate_fn=_unchanged, generator=torch.Generator())


def is_batch(made: Any) -> bool:
    """Tell a batch, which is an array or a few of them, from a list of batches."""
    if isinstance(made, Mapping):
        return any(hasattr(part, "shape") for part in made.values())
    if isinstance(made, tuple):
        return any(hasattr(part, "shape") for part in made)
    return isinstance(made, sys.modules["torch"].Tensor)


def for_training(function: Any) -> Any:
    """Give the training split to a function that needs nothing but a `split`."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return function
    needed = [one.name for one in parameters if one.default is one.empty]
    return functools.partial(function, "train") if needed == ["split"] else function


def watch_batch_function() -> None:
    """Replace a `get_batch` of the script's, which trains without having read any DataLoader."""
    for frame in filter(is_the_users, callers()):
        for name in BATCH_FUNCTIONS:
            if inspect.isfunction(function := frame.f_globals.get(name)):
                frame.f_globals[name] = _BatchFunction(function)


class _BatchFunction:
    """Stands for a function whose arguments, such as a split's name, say which stream is meant."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._loaders: dict[str, Any] = {}
        self._arguments: dict[str, list[Any]] = {}
        self._batches: dict[tuple[str, bool], Iterator[Any]] = {}
        # The script may not validate for thousands of steps, and the check then reads this one itself.
        source = "".join(linecache.getlines(function.__code__.co_filename))
        if for_training(function) is not function and re.search(r"[\"']val[\"']", source):
            self._loaders["val"] = loader_of(functools.partial(function, "val"), place_of(function), "val")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        given = [*arguments, *keywords.values()]
        names = [one if isinstance(one, str) else _name_of_split(one, self._function) for one in given]
        if not all(names):  # an argument may be a place in the data, or change from call to call
            return self._function(*arguments, **keywords)
        title = " ".join(names)
        earlier = self._arguments.setdefault(title, given)
        if any(
            one is not other and not isinstance(one, str) for one, other in zip(given, earlier, strict=False)
        ):
            return self._function(*arguments, **keywords)
        if title not in self._loaders:
            call = functools.partial(self._function, *arguments, **keywords)
            self._loaders[title] = loader_of(call, place_of(self._function), title)
        # Scoring the training split must not use up the batches of an epoch.
        key = title, sys.modules["torch"].is_grad_enabled()
        if key not in self._batches:
            self._batches[key] = itertools.chain.from_iterable(itertools.repeat(self._loaders[title]))
        return next(self._batches[key])


def _name_of_split(value: Any, function: Any) -> str:
    """Return the global name of an argument that holds data, or nothing."""
    names = (name for name, one in function.__globals__.items() if one is value)
    return next(names, "") if length_of(value) else ""
