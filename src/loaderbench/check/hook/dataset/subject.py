"""Hold the data set that is examined, and load its samples as a worker would."""

import itertools
import random
import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import torch

from loaderbench.check.hook.attributes import attributes_of, reachable
from loaderbench.check.hook.generators import Generators
from loaderbench.check.hook.indexes import below_subsets, length_of
from loaderbench.check.hook.stages import Trace, time_transforms, tracing
from loaderbench.check.observations import OWN_CODE

T = TypeVar("T")
MOST_FAILURES = 20


class Subject:
    def __init__(self, loader: Any, keys: list[Any]) -> None:
        self.dataset, self.collate = loader.dataset, loader.collate_fn
        self.base, self._layers = below_subsets(loader.dataset)
        self.keys = list(dict.fromkeys(keys))  # in a random order, so that any part of them is a fair one
        random.Random(0).shuffle(self.keys)
        self._start_as_worker(loader)
        self._find_parts()
        next(self.samples(self.keys), None)  # a data set may make its parts on first use
        self._find_parts()

    def _start_as_worker(self, loader: Any) -> None:
        if loader.num_workers:
            worker = torch.utils.data._utils.worker
            given = {"id": 0, "num_workers": loader.num_workers, "seed": 0, "dataset": self.dataset}
            worker._worker_info = worker.WorkerInfo(**given)
            if loader.worker_init_fn:
                loader.worker_init_fn(0)

    def _find_parts(self) -> None:
        self.parts = list(reachable(self.base, self.collate, through_globals=True))
        self.generators = Generators(self.parts)
        time_transforms(self.parts)

    def load(self, key: Any, seed: int = 0, trace: Trace | None = None) -> Any:
        self.generators.fix(seed)
        with tracing(trace or Trace()) as active:
            return active.call(OWN_CODE, self.dataset.__getitem__, key)

    def samples(self, keys: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        """Yield keys with their samples. A few may fail, which the script will find for itself."""
        failures = itertools.count(1)
        for key in keys:
            try:
                yield key, self.load(key)
            except Exception:
                if next(failures) >= min(MOST_FAILURES, len(self.keys)):
                    raise

    @cached_property
    def sound_keys(self) -> list[Any]:
        """Return a few keys whose samples load."""
        loaded = self.samples(within(1, self.keys[:MOST_FAILURES], at_least=4))
        return [key for key, sample in loaded if sample is not None][:8]

    def row_of(self, key: Any) -> Any:
        """Return the index below every `Subset`."""
        for layer in self._layers:
            key = int(layer[key])
        return key

    @cached_property
    def columns(self) -> list[Any]:
        """Return what the data set stores with an entry for each of its samples."""
        size, held = length_of(self.base), list[Any]()
        for value in attributes_of(self.base).values():
            is_group = isinstance(value, tuple) and len(value) != size  # as a TensorDataset's tensors
            held += value[:8] if is_group else [value]
        return [one for one in held if not isinstance(one, str) and length_of(one) == size]


def within(seconds: float, items: Iterable[T], at_least: int = 1) -> Iterator[T]:
    """Yield items until the time is up."""
    deadline = time.monotonic() + seconds
    for count, item in enumerate(items):
        if count >= at_least and time.monotonic() > deadline:
            return
        yield item
