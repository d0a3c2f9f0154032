"""Watch one of a loader's iterators: hand the script the first batches of each epoch, and note the rest."""

import contextlib
import itertools
import os
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from loaderbench.check.hook.fetching import Noted
from loaderbench.check.hook.indexes import EpochReader
from loaderbench.check.hook.places import callers
from loaderbench.check.hook.rank import OpenPass, Rank
from loaderbench.check.hook.traits import traits_of, traits_of_callers
from loaderbench.check.observations import (
    BatchNote,
    Loader,
    LoaderPass,
    PassPurpose,
    ReceivedBatch,
    SamplerOrder,
    Trait,
    WorkerMemory,
    samples_per_s,
)
from loaderbench.check.patching import Function
from loaderbench.system.proctree import read_kilobyte_fields

# Epochs are cut at a count, and never at a time, so that ranks stay in step.
REAL_BATCHES = 20
# Beyond the prefetched batches, so many of each worker are timed: with the script's step, and alone.
ROUNDS_WITH_STEP, ROUNDS_ALONE = 4, 8
ENDLESS_STREAM_S = 2  # enough to time it
MOST_STREAM_SAMPLES = 1_000_000  # in one epoch of one rank
EXAMINED = ("dataset", "collate_fn", "num_workers", "worker_init_fn")


@dataclass
class _Epoch:
    """Counts the batches of a sampler's epoch that are still to come."""

    plan: SamplerOrder
    real: int  # those for the script, before the ones that are read alone
    alone: int
    uncut: int


class IteratorWatch:
    """Watches an iterator from its start or reset. A reference to it would keep its workers alive."""

    def __init__(self, rank: Rank, loader: Any, described: Loader) -> None:
        self._rank, self._settings, self._phase = rank, rank.settings, rank.phase
        self._loader = described
        self._traits = traits_of(loader, self._loader.is_stream)
        self._real_batches = max(
            REAL_BATCHES, described.prefetched + ROUNDS_WITH_STEP * described.readers + 1
        )
        self._current: OpenPass | None = None
        self._returned_at: float | None = None
        self._passes_at_return = 0
        self.has_own_epochs = self.has_ended_own_epoch = False

    def next_index(self, original: Function, iterator: Any) -> Any:
        return original(iterator)

    def next_batch(self, original: Function, iterator: Any) -> Any:
        return self._hand_over(*self._receive(original, iterator))

    def _receive(self, original: Function, iterator: Any) -> tuple[Any, ReceivedBatch]:
        asked = time.perf_counter()
        step_s, self._returned_at = self._returned_at and asked - self._returned_at, None
        if len(self._rank.passes) != self._passes_at_return:  # validation came between, and is no step
            step_s = None
        self._rank.inspector.after_step(self._current)
        noted = original(iterator)
        batch, note = (noted.batch, noted.note) if isinstance(noted, Noted) else (noted, BatchNote(0))
        return batch, ReceivedBatch(note, time.perf_counter() - asked, step_s, self._is_catching_up(iterator))

    def _is_catching_up(self, iterator: Any) -> bool:
        """Tell whether a resumed iterator is calling itself, to reach the place where it was saved."""
        return self._phase != PassPurpose.EPOCH and any(
            frame.f_code.co_name != "__next__" and frame.f_locals.get("self") is iterator
            for frame in itertools.islice(callers(), 3)
        )

    def _pass(self, plan: SamplerOrder | None = None) -> OpenPass:
        if not self._current:
            traits = self._traits | traits_of_callers() | (Trait.JOINS if self._rank.joins else Trait(0))
            local_rank = int(os.environ.get("LOCAL_RANK", 0))
            seen = LoaderPass(self._loader, *self._rank.place(), local_rank, self._phase, traits, plan)
            seen.is_whole = plan is not None and not plan.is_endless
            self._current = self._rank.begin(seen)
        return self._current

    def _hand_over(self, batch: Any, delivery: ReceivedBatch) -> Any:
        (current := self._pass()).add(delivery)
        if not delivery.is_catch_up:
            self._rank.hand_over(current)
        is_judged = self._phase == PassPurpose.EPOCH and not self._settings.is_further_run
        if is_judged:
            self._rank.inspector.look_into(batch, delivery.note, current)
        self._returned_at, self._passes_at_return = time.perf_counter(), len(self._rank.passes)
        if is_judged:
            time.sleep(self._settings.consumer_ms * delivery.note.samples / 1000)
        return batch

    def _end_pass(self, iterator: Any, **changes: Any) -> None:
        if self._current:
            workers = [worker.pid for worker in getattr(iterator, "_workers", ())]
            self._current.update(memory=list(map(_memory_of, workers)), **changes)
            self._current.is_over = True
        self._current = None

    def _speed_of(self, deliveries: list[ReceivedBatch]) -> float | None:
        """Return the samples a second of batches read without a pause, apart from those that were ready."""
        timed = self._loader.whole_rounds(deliveries[self._loader.prefetched :])
        return samples_per_s(timed) if len(timed) >= ROUNDS_WITH_STEP * self._loader.readers else None

    def _read_on(self, original: Function, iterator: Any) -> ReceivedBatch:
        """Read a batch that the script does not get. Its `step_s` is only our own time since the last."""
        delivery = self._receive(original, iterator)[1]
        self._returned_at, self._passes_at_return = time.perf_counter(), len(self._rank.passes)
        return delivery


class SamplerWatch(IteratorWatch):
    """Reads each epoch's indexes in full, and lets only the first batches be loaded."""

    def __init__(self, rank: Rank, loader: Any, described: Loader) -> None:
        super().__init__(rank, loader, described)
        self._reader = EpochReader(loader, rank.place()[1])
        self.has_own_epochs = self._reader.has_own_epochs
        self._indexes: deque[Any] = deque()
        # The loader itself would keep its persistent workers alive.
        self._source = SimpleNamespace(**{name: getattr(loader, name) for name in EXAMINED})
        self._keys: list[Any] = []  # of the epoch, until its data set has been examined
        self._epochs: deque[_Epoch] = deque()  # prefetching may begin one before the last has ended
        is_timed = any(one.seen.alone_per_s for one in rank.earlier_passes(self._loader))
        self._reads_alone = self._phase == PassPurpose.EPOCH and not (
            is_timed or self._settings.is_further_run
        )

    def next_index(self, original: Function, iterator: Any) -> Any:
        if not self._indexes:
            self._plan_epoch(iter(partial(original, iterator), object()))
        return self._indexes.popleft()

    def _plan_epoch(self, sampled: Iterator[Any]) -> None:
        batches, plan = self._reader.next_epoch(sampled)
        if not batches:
            raise StopIteration
        if self._is_to_be_examined():
            self._keys = self._reader.sample_keys(batches)
        real = batches[: self._real_batches]
        count = (
            self._loader.prefetched + max(REAL_BATCHES, ROUNDS_ALONE * self._loader.readers)
        ) * self._reads_alone
        alone = list(itertools.islice(itertools.cycle(batches), len(real), len(real) + count))
        uncut = [] if self._settings.cuts_epochs else batches[len(real) :]
        self._indexes += real + alone + uncut
        self._epochs.append(_Epoch(plan, len(real), len(alone), len(uncut)))
        self._reads_alone = False

    def _is_to_be_examined(self) -> bool:
        is_judged = self._phase == PassPurpose.EPOCH and not self._settings.is_further_run
        return is_judged and self._loader.name not in self._rank.examined

    def _examine(self, current: OpenPass) -> None:
        from loaderbench.check.hook.dataset.examination import examine  # it imports torch

        keys, self._keys = self._keys, []
        if self._is_to_be_examined():
            self._rank.examined.add(self._loader.name)
            examine(self._source, keys, current)

    def next_batch(self, original: Function, iterator: Any) -> Any:
        batch, delivery = self._receive(original, iterator)
        epoch = self._epochs[0]
        current = self._pass(epoch.plan)
        if self._keys:
            self._examine(current)
        if epoch.real:
            epoch.real -= 1
        else:
            epoch.uncut -= 1
        if not epoch.real and epoch.alone:
            read = [self._read_on(original, iterator) for _ in range(epoch.alone)]
            current.update(alone_per_s=self._speed_of(read))
            epoch.alone = 0
        self._hand_over(batch, delivery)
        if not (epoch.real or epoch.uncut):
            self._end_pass(iterator, was_cut=current.handed < len(epoch.plan.batch_sizes))
            self._epochs.popleft()
            self.has_ended_own_epoch, self._returned_at = self.has_own_epochs, None
        return batch


class StreamWatch(IteratorWatch):
    """Reads the rest of each epoch of a stream itself, up to a time limit."""

    def __init__(self, rank: Rank, loader: Any, described: Loader) -> None:
        super().__init__(rank, loader, described)
        self._is_over = False
        earlier = rank.earlier_passes(self._loader)
        # Once a stream has proved too long, the start of each later epoch tells as much as a longer part.
        is_too_long = any(one.seen.was_cut and not one.seen.is_whole for one in earlier)
        self._reading_s = 0 if is_too_long else self._settings.stream_s
        if Trait.RESAMPLED in self._traits and Trait.FIXED_LENGTH not in self._traits:
            self._reading_s = min(self._reading_s, ENDLESS_STREAM_S)

    def next_batch(self, original: Function, iterator: Any) -> Any:
        if self._current and self._settings.cuts_epochs and self._current.handed >= self._real_batches:
            self._read_rest(original, iterator, self._current)
        if self._is_over:
            raise StopIteration
        try:
            return super().next_batch(original, iterator)
        except StopIteration:
            self._pass()  # a rank without a batch leaves the others waiting
            self._end_pass(iterator, is_whole=True)
            self._is_over = True
            raise

    def _read_rest(self, original: Function, iterator: Any, current: OpenPass) -> None:
        deadline, samples, is_whole = time.monotonic() + self._reading_s, 0, True
        read: list[ReceivedBatch] = []
        self._returned_at = None
        with contextlib.suppress(StopIteration):
            while time.monotonic() < deadline and samples < MOST_STREAM_SAMPLES:
                delivery = self._read_on(original, iterator)
                current.add(delivery._replace(step_s=None))
                read.append(delivery._replace(note=BatchNote(0, delivery.note.samples)))
                samples += delivery.note.samples
            is_whole = False
        self._end_pass(iterator, is_whole=is_whole, was_cut=True, alone_per_s=self._speed_of(read))
        self._is_over = True


def watch_for(rank: Rank, loader: Any) -> IteratorWatch:
    described = rank.describe(loader)
    if rank.phase in (
        PassPurpose.FIRST_PIECE,
        PassPurpose.SECOND_PIECE,
    ):  # reading ahead would change the saved state
        return IteratorWatch(rank, loader, described)
    return (StreamWatch if described.is_stream else SamplerWatch)(rank, loader, described)


def _memory_of(pid: int) -> WorkerMemory:
    totals = Path(f"/proc/{pid}/smaps_rollup")
    return WorkerMemory(
        read_kilobyte_fields(totals, "Pss_Anon"), read_kilobyte_fields(totals, "Private_Dirty")
    )
