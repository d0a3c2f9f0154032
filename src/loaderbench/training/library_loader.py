"""Wrap a library's adapter so that a training loop can use it like a DataLoader."""

import atexit
import copy
import gc
import itertools
import math
import random
import threading
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from ..api import Batch, Epochs, Library, Request, S3Access
from ..libraries.shared.variables import variables_set
from .converting import convert
from .data_loader import end_workers_at_exit, normalised, own_device, rank_and_ranks
from .file_list import ABOUT, FileList
from .machines import launcher_variables, nodes_and_cache, wait_for_ranks
from .store import stored

FURTHER_PASS = 10**6  # is added to an epoch's number


class LibraryLoader:
    """Yields `(images, targets)` from the files in place or, given a `store`, from a copy that it makes."""

    def __init__(
        self,
        library: Library,
        files: FileList,
        transform: Any,
        *,
        batch_size: int,
        workers: int,
        seed: int,
        store: str | None = None,
        s3: S3Access | None = None,
        copy_ahead: Any = None,
    ) -> None:
        if not hasattr(transform, "steps") and (reason := library.unsupported.get("custom_transform")):
            raise ValueError(f"{library.label} takes no `transform`: {reason}.")
        self._library, self._transform, self._copy_ahead = library, transform, copy_ahead
        self.count, self.batch_size, self.epoch = len(files), batch_size, 0
        self._seed, self._is_under_way = seed, False
        self._epochs: Epochs | None = None  # opened late, since Lightning starts its ranks after this
        location = str(files.root)
        if store:
            writer = library.remote_writer() if s3 and library.remote_writer else library
            location = stored(store, s3, writer.format, partial(convert, writer, files))
        in_place: Any = None if store else files
        self._request = partial(
            Request,
            location=location,
            s3=s3,
            files=in_place,
            task=ABOUT["task"],
            count=len(files),
            batch_size=batch_size,
            workers=workers,
            keep=None,
            transform=transform,
            tuning="tuned",
        )

    def __len__(self) -> int:
        return math.ceil(self.count / rank_and_ranks()[1] / self.batch_size)

    def set_epoch(self, epoch: int) -> None:
        """Say which epoch the next pass is, as when a training is resumed. Otherwise they count from 0."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[Any]:
        self.epoch += 1  # an adapter's epoch 0 is the benchmark's warm-up
        pairs = self._exactly_len_batches(self.epoch)
        if not self._transform.yields_bytes:
            return pairs
        return normalised(pairs, self._transform.normaliser, self._copy_ahead)

    def _exactly_len_batches(self, epoch: int) -> Iterator[Any]:
        """Yield `len(self)` batches however the shards divide, or the ranks would wait for each other."""
        promised = len(self)
        for count, (images, targets, _) in enumerate(self._topped_up(epoch), start=1):
            pair = images, copy.deepcopy(targets)  # a loader may fill its buffers again
            if count in (promised - 1, promised):
                last = copy.deepcopy(pair)
            if count < promised:
                yield pair
        # The library's epoch ends before the last batch, since a loop may not ask for another.
        wait_for_ranks()  # or the first to exit would take its machine's cache, or its Ray, from the others
        yield last

    def _topped_up(self, epoch: int) -> Iterator[Batch]:
        """Yield an epoch, and the start of a further one if it is more than one batch short."""
        count = 0
        for batch in self._full_batches(epoch):
            count += 1
            yield batch
        if not count:
            raise RuntimeError("This rank got no samples, since there are more ranks than shards.")
        if count < len(self) - 1:
            further = map(self._full_batches, itertools.count(epoch + FURTHER_PASS, FURTHER_PASS))
            yield from itertools.islice(itertools.chain.from_iterable(further), len(self) - count)

    def _full_batches(self, epoch: int) -> Iterator[Batch]:
        """Join the short batches with which each worker of a stream ends."""
        short = []
        for batch in self._batches(epoch):
            if len(batch.ids) == self.batch_size:
                yield batch
            else:
                short.append(copy.deepcopy(batch))  # a loader may fill its buffers again
        if short:
            images, targets, ids = map(_joined, zip(*short, strict=True))
            for start in range(0, len(ids), self.batch_size):
                rows = slice(start, start + self.batch_size)
                yield Batch(images[rows], targets[rows], ids[rows])

    def _batches(self, epoch: int) -> Iterator[Batch]:
        if self._epochs is None:
            if self._library.worker_kind == "threads":
                atexit.register(_wait_for_threads, set(threading.enumerate()))
            self._epochs = self._open(self._seed)
        elif self._is_under_way and self._library.continues_abandoned_epochs:
            self._epochs = self._open(self._seed + epoch)
        self._is_under_way = True
        # A DataLoader inside the library seeds its workers from torch's own generator, as it starts.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(hash((self._seed, rank_and_ranks()[0], epoch)))
            batches = iter(self._epochs(epoch))
            batch = next(batches, None)
        end_workers_at_exit()
        while batch is not None:
            yield batch
            batch = next(batches, None)
        self._is_under_way = False

    def _open(self, seed: int) -> Epochs:
        device = own_device()
        with torch.cuda.device(-1 if device == "cpu" else device):  # NCCL talks through the current one
            nodes, cache_dir = nodes_and_cache()
            rank, ranks = rank_and_ranks()
            request = self._request(
                rank=rank, ranks=ranks, nodes=nodes, seed=seed, device=device, cache_dir=cache_dir
            )
            if self._library.worker_kind == "threads" or not request.workers:
                self._transform.rng = random.Random(f"{seed} {rank}")
            with variables_set(**launcher_variables(request)):
                return self._library.open(request)


def _wait_for_threads(earlier: set[threading.Thread]) -> None:
    """Give a library's threads a second to end. One that frees a batch while Python exits aborts it."""
    gc.collect()  # which stops those of an abandoned epoch
    deadline = time.monotonic() + 1
    while set(threading.enumerate()) - earlier and time.monotonic() < deadline:
        time.sleep(0.01)


def _joined(parts: tuple[Any, ...]) -> Any:
    return [target for part in parts for target in part] if isinstance(parts[0], list) else torch.cat(parts)
