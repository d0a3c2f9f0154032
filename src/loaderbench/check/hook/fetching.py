"""Watch a batch being loaded, in a worker or in the rank itself, and send a note along with it."""

import os
import sys
import threading
import time
from collections import defaultdict
from functools import cache, partial
from pathlib import Path
from typing import Any

from loaderbench.check.facts import SwallowedErrors
from loaderbench.check.hook import tokenizers
from loaderbench.check.hook.attributes import reachable
from loaderbench.check.hook.errors import ErrorWatch
from loaderbench.check.hook.generators import Generators
from loaderbench.check.hook.hashing import digest, file_digest, path_of, rows_of, source_digest
from loaderbench.check.hook.indexes import as_numbers, below_subsets, identities, keys_in, length_of
from loaderbench.check.hook.obstacles import noting_failure
from loaderbench.check.hook.stages import Trace, time_transforms, tracing
from loaderbench.check.observations import (
    COLLATING,
    OVERHEAD,
    OWN_CODE,
    READING,
    BatchNote,
    GeneratorState,
    Item,
    Probe,
)
from loaderbench.check.patching import Function
from loaderbench.check.settings import CheckSettings

PROBES = 4
# Hashing the generators costs 3% of a photo's loading. A stream's buffer may delay its first draws.
WATCHED_DRAWS, WATCHED_DRAWS_OF_A_STREAM = 64, 1000
TRACED_FOR_ERRORS = 64  # of a stream's samples, in each pass of a worker


class Noted:
    """Holds a batch and its note, on their way to the rank."""

    def __init__(self, batch: Any, note: BatchNote) -> None:
        self.batch, self.note = batch, note

    def pin_memory(self) -> "Noted":
        return Noted(sys.modules["torch.utils.data._utils.pin_memory"].pin_memory(self.batch), self.note)


class FetchWatch:
    """Watches one of torch's fetchers, which lives for one pass of one worker."""

    def __init__(self, fetcher: Any, settings: CheckSettings) -> None:
        worker = sys.modules["torch"].utils.data.get_worker_info()
        self._settings, self._worker = settings, worker.id if worker else 0
        self._collate = fetcher.collate_fn
        self._is_stream, self._is_batched = hasattr(fetcher, "dataset_iter"), fetcher.auto_collation
        self._base, self._layers = below_subsets(fetcher.dataset)
        # Samples are watched one at a time, unless the data set below any `Subset` loads whole batches.
        self._map = _BatchedMap if getattr(self._base, "__getitems__", None) else _Map
        self._loaded, self._has_used_a_generator, self._may_hold_tokens = 0, False, True
        self._find_parts()

    def _find_parts(self) -> None:
        parts = list(reachable(self._base, self._collate, through_globals=True))
        self._generators = Generators(parts)
        time_transforms(parts)
        for part in parts:
            tokenizers.remember(part)

    def fetch(self, original: Function, fetcher: Any, index: Any) -> Noted:
        """Call torch's own `fetch`, with stand-ins for the data set and the collating function."""
        self._note = note = BatchNote(self._worker)
        self._trace = Trace(self._on_source, self._on_generator)
        self._trace.wants_inputs = self._is_stream
        is_first, blocked_before = not self._loaded, _blocked_s()
        self._watches_generators = self._loaded < (
            WATCHED_DRAWS_OF_A_STREAM if self._is_stream else WATCHED_DRAWS
        )
        if self._watches_generators:
            self._generators.mark()
        name = "dataset_iter" if self._is_stream else "dataset"
        real = getattr(fetcher, name)
        stand_in = _WatchedIterator(self, real) if self._is_stream else self._map(self, real)
        vars(fetcher).update({name: stand_in, "collate_fn": self._collate_batch})
        try:
            with tracing(self._trace):
                batch = original(fetcher, index)
        finally:
            vars(fetcher).update({name: real, "collate_fn": self._collate})
        if self._is_stream:
            note.windows = self._trace.call(OVERHEAD, self._windows_in, batch)
        note.stages = self._stages(_blocked_s() - blocked_before)
        if not self._is_stream:
            keys = list(index) if self._is_batched else keys_in(index)
            note.samples, note.indexes = len(keys), identities(keys, self._layers)
            if is_first and self._worker == 0 and self._is_batched and as_numbers(keys, []):
                note.probes = self._probe()
        return Noted(batch, note)

    def _windows_in(self, batch: Any) -> dict[int, list[int]]:
        from loaderbench.check.hook.batches.tokens import windows_in
        from loaderbench.check.hook.fields import columns_of

        windows: dict[int, list[int]] = {}
        if self._may_hold_tokens:
            with noting_failure(self._settings.folder, "repeats in packed rows"):
                windows = windows_in(columns_of(batch, self._note.samples))
            self._may_hold_tokens = bool(windows)
        return windows

    def load(self, function: Function, *arguments: Any) -> Any:
        """Load one sample, or a whole batch from a data set that works so."""
        # A stream shuffles and shards itself as it gives its first sample.
        is_setting_out = self._is_stream and not self._loaded
        if self._settings.fixes_generators and self._is_stream and not is_setting_out:
            self._generators.fix(0)
        self._trace.sources = []
        if self._is_stream and self._loaded < TRACED_FOR_ERRORS:
            function = partial(self._watching_errors, function)
        item = self._trace.call(OWN_CODE, function, *arguments)
        sources, states = tuple(self._trace.sources), self._moved()
        if sources or not is_setting_out:
            self._note.random_states += states
        if self._is_stream:
            rows = [item] if self._is_batched else rows_of(item)
            self._note.items.append(Item(tuple(map(digest, rows)), sources))
            self._note.samples += len(rows)
        elif self._is_batched and not hasattr(self._base, "__getitems__"):
            self._has_used_a_generator = self._has_used_a_generator or bool(states)
            self._note.items.append(
                Item(() if sources or self._has_used_a_generator else (digest(item),), sources)
            )
        self._loaded += 1
        if self._loaded == 1:  # a data set may make its generators and transforms on first use
            self._find_parts()
            self._generators.mark()
        return item

    def _watching_errors(self, function: Function, *arguments: Any) -> Any:
        with (watch := ErrorWatch()).watching():
            item = function(*arguments)
        so_far = self._note.errors or SwallowedErrors(0, 0, "", "")
        hidden = max(watch.skipped, watch.failed_decodings)
        if hidden and not so_far.hidden:
            so_far = so_far._replace(error=watch.error, place=watch.place)
        samples = 1 if self._is_batched else len(rows_of(item))
        self._note.errors = so_far._replace(
            loaded=so_far.loaded + samples + hidden, hidden=so_far.hidden + hidden
        )
        return item

    def _collate_batch(self, samples: Any) -> Any:
        self._trace.wants_inputs = False
        batch = self._trace.call(COLLATING, self._collate, samples)
        if not self._is_stream:
            self._note.random_states += self._moved()
        return batch

    def _moved(self) -> list[GeneratorState]:
        return self._generators.moved() if self._watches_generators else []

    def _on_source(self) -> None:
        # Earlier random numbers only shuffle, with a seed that is shared on purpose.
        if self._is_stream and self._watches_generators:
            self._generators.mark()

    def _on_generator(self, generator: Any) -> None:
        if self._watches_generators:
            self._generators.add_for_now(generator)

    def _stages(self, blocked_s: float) -> dict[str, float]:
        """Return each stage's seconds of computing and of sleeping, without those of waiting for a core."""
        cpu = self._trace.cpu_seconds
        away = {stage: max(0, seconds - cpu[stage]) for stage, seconds in self._trace.seconds.items()}
        asleep = min(1, max(0, blocked_s) / (sum(away.values()) or 1))
        stages = defaultdict(float, cpu)
        for stage, seconds in away.items():  # where the data set's own code slept, it waited for a read
            stages[READING if stage == OWN_CODE else stage] += asleep * seconds
        return dict(stages)

    def _probe(self) -> list[Probe]:
        """Load the same few indexes in every pass, to see whether they mean the same samples."""
        size = length_of(self._base) or 0
        with self._generators.restored():
            try:
                return [self._probe_at(size * number // PROBES) for number in range(PROBES)]
            except Exception:  # the sampler may avoid these indexes with good reason
                return []

    def _probe_at(self, index: int) -> Probe:
        identities, states = [], []
        for seed in (0, 0, 1):
            self._generators.fix(seed)
            with tracing(Trace(on_generator=self._generators.add_for_now)) as trace:
                trace.identify = _content_digest
                sample = trace.call(OVERHEAD, self._base.__getitem__, index)
            identities.append(digest(sorted(trace.sources) or sample))
            states.append(frozenset(moved.state for moved in self._generators.moved()))
        identity = identities[0] if identities[0] == identities[1] else None
        return Probe(identity, bool(trace.sources), bool(states[0]), states[0] & states[2])


def _content_digest(source: Any) -> int | None:
    """Hash a file by its bytes, since each rank may have its copy in a folder of its own."""
    path = path_of(source)
    return file_digest(path) if path and Path(path).is_file() else source_digest(source)


@cache
def _schedule_of(thread: int) -> int:
    """Keep this file open, since opening it passes the guard."""
    return os.open(f"/proc/self/task/{thread}/schedstat", os.O_RDONLY)


def _blocked_s() -> float:
    """Return a clock that runs while this thread neither computes nor waits for a core."""
    try:
        queued_ns = int(os.pread(_schedule_of(threading.get_native_id()), 100, 0).split()[1])
    except OSError:
        queued_ns = 0
    return time.perf_counter() - time.thread_time() - queued_ns / 1e9


class _WatchedIterator:
    def __init__(self, watch: FetchWatch, iterator: Any) -> None:
        self._watch, self._iterator = watch, iterator

    def __next__(self) -> Any:
        return self._watch.load(next, self._iterator)


class _Map:
    def __init__(self, watch: FetchWatch, dataset: Any) -> None:
        self._watch, self._dataset = watch, dataset

    def __getitem__(self, index: Any) -> Any:
        return self._watch.load(self._dataset.__getitem__, index)


class _BatchedMap(_Map):
    def __getitems__(self, indexes: Any) -> Any:
        return self._watch.load(self._dataset.__getitems__, indexes)
