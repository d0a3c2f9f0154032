"""Read a sampler's epoch without loading it."""

import itertools
import operator
import sys
from array import array
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from loaderbench.check.hook.hashing import digest
from loaderbench.check.observations import SamplerOrder

# A sampler is endless if it gives so many times its data set, or with a stated length so many samples.
ENDLESS_TIMES, ENDLESS_SAMPLES = 4, 2_000_000


def length_of(one: Any) -> int | None:
    try:
        return len(one)
    except Exception:  # a user's `__len__` may raise anything
        return None


def below_subsets(dataset: Any) -> tuple[Any, list[Any]]:
    """Return the data set below every plain `Subset`, and each one's indices from the outside in."""
    subset, layers = sys.modules["torch"].utils.data.Subset, []
    while isinstance(dataset, subset) and type(dataset).__getitem__ is subset.__getitem__:
        layers.append(dataset.indices)
        dataset = dataset.dataset
    return dataset, layers


def keys_in(batch: Any) -> list[Any]:
    """Return the keys of the samples that one element of a sampler asks for."""
    batch = batch.tolist() if hasattr(batch, "tolist") else batch
    return list(batch) if isinstance(batch, list | range) else [batch]


def as_numbers(keys: Sequence[Any], layers: list[Any]) -> Sequence[int] | None:
    """Return the keys as indexes below the subsets, or None if they are not numbers."""
    try:
        numbers = array("q", keys)
    except (TypeError, OverflowError):
        return None
    for layer in layers:
        numbers = array("q", (layer[number] for number in numbers))
    return numbers


def identities(keys: Sequence[Any], layers: list[Any]) -> Sequence[int]:
    return as_numbers(keys, layers) or array("q", map(digest, keys))


class EpochReader:
    """Cuts what a loader's sampler gives into epochs, also when it never ends."""

    def __init__(self, loader: Any, ranks: int) -> None:
        self._ranks = ranks
        self._ahead: Iterator[Any] = iter(())  # what was read to find that the sampler is endless
        self._size = length_of(loader.dataset) or ENDLESS_SAMPLES // ENDLESS_TIMES
        self._is_batched = loader.batch_sampler is not None
        base, layers = below_subsets(loader.dataset)
        self._base_size = length_of(base)
        self._layers = [layer.tolist() if hasattr(layer, "tolist") else layer for layer in layers]
        stated = length_of(loader._index_sampler)
        # A loader that keeps one iterator for all epochs has a length, which its sampler lacks.
        self._own_length = length_of(loader) if stated is None else None
        self._stated_batches = stated or 0
        self._is_endless = False

    @property
    def has_own_epochs(self) -> bool:
        return bool(self._own_length)

    def next_epoch(self, sampled: Iterator[Any]) -> tuple[list[Any], SamplerOrder]:
        """Return the sampler's elements for the next epoch, of which there may be none, and their plan."""
        if self._own_length:
            batches = list(itertools.islice(sampled, self._own_length))
        elif not self._is_endless:
            batches, self._is_endless = self._take(sampled, ENDLESS_TIMES * self._size, trusts_length=True)
            self._ahead = iter(batches if self._is_endless else ())
        share = max(1, self._size // self._ranks) if self._is_endless else sys.maxsize
        if self._is_endless:
            batches = self._take(itertools.chain(self._ahead, sampled), share)[0]
        return batches, self._plan(batches, share)

    def sample_keys(self, batches: list[Any]) -> list[Any]:
        """Return the key of each sample, or none if the data set is asked for whole batches."""
        keys = list(itertools.chain.from_iterable(map(self._keys, batches)))
        is_by_sample = self._is_batched or len(keys) == len(batches)
        return keys if is_by_sample and isinstance(keys[0], Hashable) else []

    def _keys(self, batch: Any) -> list[Any]:
        return list(batch) if self._is_batched and isinstance(batch, tuple) else keys_in(batch)

    def _take(
        self, sampled: Iterator[Any], samples: int, *, trusts_length: bool = False
    ) -> tuple[list[Any], bool]:
        """Return the batches that hold so many samples, and whether there were as many."""
        batches, taken = [], 0
        for batch in sampled:
            batches.append(batch)
            taken += len(self._keys(batch))
            is_announced = trusts_length and len(batches) <= self._stated_batches and taken < ENDLESS_SAMPLES
            if taken >= samples and not is_announced:
                return batches, True
        return batches, False

    def _plan(self, batches: list[Any], share: int) -> SamplerOrder:
        by_batch = list(map(self._keys, batches))
        keys = list(itertools.islice(itertools.chain.from_iterable(by_batch), share))
        numbers = as_numbers(keys, [])
        return SamplerOrder(
            indexes=identities(keys, self._layers),
            are_numbers=numbers is not None,
            size=self._base_size,
            subset=as_numbers(range(self._size), self._layers) if self._layers else None,
            batch_sizes=array("q", map(len, by_batch)),
            # Padding wraps round once.
            rises=numbers is not None and sum(map(operator.gt, numbers, numbers[1:])) <= 1,
            is_endless=self._is_endless,
            is_read_early=self.has_own_epochs,
        )
