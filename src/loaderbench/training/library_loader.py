"""Give a library's epochs, as its adapter opens them, the manners of a DataLoader."""

import copy
import math
import random
import tempfile
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from ..api import Batch, Epochs, Library, Request, S3Access
from .converting import convert
from .data_loader import normalised, own_device, rank_and_ranks
from .file_list import ABOUT, FileList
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
            seed=seed,
            keep=None,
            cache_dir=Path(tempfile.gettempdir(), f"loaderbench-{ABOUT['id']}"),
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
        pairs = ((images, targets) for images, targets, _ in self._as_many_as_promised(self.epoch))
        if not self._transform.yields_bytes:
            return pairs
        return normalised(pairs, self._transform.normaliser, self._copy_ahead)

    @cached_property
    def _epochs(self) -> Epochs:
        rank, ranks = rank_and_ranks()
        request = self._request(rank=rank, ranks=ranks, device=own_device())
        if self._library.worker_kind == "threads" or not request.workers:
            self._transform.rng = random.Random(f"{request.seed} {rank}")
        request.cache_dir.mkdir(exist_ok=True)
        return self._library.open(request)

    def _as_many_as_promised(self, epoch: int) -> Iterator[Batch]:
        """Drop or add batches where shards do not divide evenly, or the ranks would wait for each other."""
        missing, last = len(self), None
        for last in self._full_batches(epoch):
            if missing:
                missing -= 1
                yield last
        if last is None:
            raise RuntimeError("This rank got no samples, since there are more ranks than shards.")
        if missing == 1:
            yield last
            return
        while missing:
            epoch += FURTHER_PASS
            for _, batch in zip(range(missing), self._full_batches(epoch), strict=False):
                missing -= 1
                yield batch

    def _full_batches(self, epoch: int) -> Iterator[Batch]:
        """Join the short batches with which each worker of a stream ends."""
        short = []
        for batch in self._epochs(epoch):
            if len(batch.ids) == self.batch_size:
                yield batch
            else:
                short.append(copy.deepcopy(batch))  # a loader may fill its buffers again
        if short:
            images, targets, ids = map(_joined, zip(*short, strict=True))
            for start in range(0, len(ids), self.batch_size):
                rows = slice(start, start + self.batch_size)
                yield Batch(images[rows], targets[rows], ids[rows])


def _joined(parts: tuple[Any, ...]) -> Any:
    return [target for part in parts for target in part] if isinstance(parts[0], list) else torch.cat(parts)
