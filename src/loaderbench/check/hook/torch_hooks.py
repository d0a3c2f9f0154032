"""Put the watches into torch's DataLoader, its iterators and fetchers, and `backward`."""

import functools
import inspect
import os
from collections.abc import Iterator
from typing import Any

from loaderbench.check.hook.fetching import FetchWatch, Noted
from loaderbench.check.hook.iterables import watch_batch_function
from loaderbench.check.hook.iterating import watch_for
from loaderbench.check.hook.origins import SPLIT_AT
from loaderbench.check.hook.places import users_line
from loaderbench.check.hook.rank import Rank
from loaderbench.check.hook.stages import current_trace
from loaderbench.check.patching import Function, around, around_import
from loaderbench.check.settings import CheckSettings

WATCH, HAS_OWN_EPOCHS = "_loaderbench_watch", "_loaderbench_ends_epochs"
NEEDED = (
    *(f"dataloader._BaseDataLoaderIter.{name}" for name in ("_reset", "_next_index", "__next__")),
    *(f"_utils.fetch._{kind}DatasetFetcher.fetch" for kind in ("Map", "Iterable")),
    "DataLoader._index_sampler",
)
_ranks: list[Rank] = []


def this_rank() -> Rank:
    return _ranks[-1]


def hook_torch(torch: Any, settings: CheckSettings) -> str | None:
    """Hook the loaders and `backward`, or return the name of what this version lacks for that."""
    data = torch.utils.data
    for name in NEEDED:
        if functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), data) is None:
            return f"torch.utils.data.{name}"
    _ranks.append(Rank(settings))
    if "RANK" in os.environ:
        this_rank().sign(os.environ["RANK"])
    around(data.DataLoader, "__setattr__", _set_attribute)
    wrappers: dict[str, Function] = {"__init__": _start, "_reset": _start, "_next_index": _index}
    for name, wrapper in (wrappers | {"__next__": _next}).items():
        around(data.dataloader._BaseDataLoaderIter, name, wrapper)
    for fetcher in (data._utils.fetch._MapDatasetFetcher, data._utils.fetch._IterableDatasetFetcher):
        around(fetcher, "fetch", _fetch)
    around_import("torch.utils.data.dataset:random_split", _split)
    around(torch.autograd, "backward", _backward)
    around_import("torch.distributed.algorithms.join:Join.__enter__", _join)
    return None


def _set_attribute(original: Function, loader: Any, name: str, value: Any) -> None:
    """Notice a loader when it gets its data set, since some subclasses never call `DataLoader.__init__`."""
    if name == "num_workers" and this_rank().settings.is_reference:
        value = min(value, 1)
    original(loader, name, value)
    if name == "dataset":
        this_rank().origins.notice(loader, value)
        if inspect.isgeneratorfunction(type(loader).__iter__) and HAS_OWN_EPOCHS not in vars(type(loader)):
            setattr(type(loader), HAS_OWN_EPOCHS, True)
            around(type(loader), "__iter__", _own_epoch)


def _own_epoch(original: Function, loader: Any) -> Iterator[Any]:
    """End the epoch of a subclass that counts batches from an endless iterator, where that is cut."""
    for batch in original(loader):
        yield batch
        if (watch := vars(loader).get(WATCH)) and watch.has_ended_own_epoch:
            watch.has_ended_own_epoch = False
            return


def _start(original: Function, iterator: Any, loader: Any, *rest: Any, **keywords: Any) -> None:
    original(iterator, loader, *rest, **keywords)
    if not current_trace():  # a loader inside a data set is part of that
        watch = vars(iterator)[WATCH] = watch_for(this_rank(), loader)
        if watch.has_own_epochs:
            vars(loader)[WATCH] = watch


def _index(original: Function, iterator: Any) -> Any:
    watch = vars(iterator).get(WATCH)
    return watch.next_index(original, iterator) if watch else original(iterator)


def _next(original: Function, iterator: Any) -> Any:
    if watch := vars(iterator).get(WATCH):
        return watch.next_batch(original, iterator)
    batch = original(iterator)
    return batch.batch if isinstance(batch, Noted) else batch


def _fetch(original: Function, fetcher: Any, index: Any) -> Any:
    if current_trace():
        return original(fetcher, index)
    if WATCH not in vars(fetcher):
        vars(fetcher)[WATCH] = FetchWatch(fetcher, this_rank().settings)
    return vars(fetcher)[WATCH].fetch(original, fetcher, index)


def _backward(original: Function, *arguments: Any, **keywords: Any) -> Any:
    rank = this_rank()
    if not rank.passes and not rank.settings.is_factory:
        watch_batch_function()
    rank.inspector.before_backward(arguments[0] if arguments else keywords.get("tensors"))
    rank.step()
    return original(*arguments, **keywords)


def _split(original: Function, *arguments: Any, **keywords: Any) -> Any:
    parts = original(*arguments, **keywords)
    for part in parts:
        vars(part)[SPLIT_AT] = users_line()
    return parts


def _join(original: Function, join: Any) -> Any:
    this_rank().joins = True
    return original(join)
