"""Set PyTorch's DataLoader up so that it follows a seed, and shuffles each pass anew."""

import atexit
import gc
import math
import os
import random
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader, DistributedSampler


def data_loader(dataset: Any, shuffle: bool, seed: int, copy_ahead: Any = None, **options: Any) -> Any:
    own_seed = hash((seed, *(int(os.getenv(name, 0)) for name in ("RANK", "NODE_RANK", "LOCAL_RANK"))))
    if not options["num_workers"]:  # workers are seeded from the generator
        dataset.transform.rng = random.Random(own_seed)
    options["generator"] = torch.Generator().manual_seed(own_seed)
    kind = NormalisingLoader if dataset.transform.yields_bytes else DataLoader
    loader = kind(dataset, sampler=RankSampler(dataset, 1, 0, shuffle, seed), **options)
    loader.copy_ahead = copy_ahead
    return loader


class RankSampler(DistributedSampler):
    """Counts the epochs itself. Only in training does it repeat a few samples, to give all ranks as many."""

    def __len__(self) -> int:
        self.rank, self.num_replicas = rank, ranks = rank_and_ranks()
        self.total_size = ranks * math.ceil(len(self.dataset) / ranks) if self.shuffle else len(self.dataset)
        self.num_samples = len(range(rank, self.total_size, ranks))
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        len(self)  # which finds the rank
        end_workers_at_exit()  # the DataLoader has started them by now
        order = super().__iter__()
        self.epoch += 1
        yield from order


class NormalisingLoader(DataLoader):
    def __iter__(self) -> Iterator[Any]:
        return normalised(super().__iter__(), self.dataset.transform.normaliser, self.copy_ahead)


def normalised(batches: Any, normalise: Any, copy_ahead: Any) -> Iterator[Any]:
    """Send each batch's bytes to the rank's GPU, if there is one, and make them normalised floats there."""
    device = own_device()
    for images, targets in copy_ahead(batches, device) if copy_ahead and device != "cpu" else batches:
        yield normalise(images.to(device, non_blocking=True)), targets


def end_workers_at_exit() -> None:
    """With pinned memory, torch's exit waits 5 s for each lasting worker. The last handler runs first."""
    atexit.unregister(_end_workers)
    atexit.register(_end_workers)


def _end_workers() -> None:
    for held in gc.get_objects() if torch.cuda.is_initialized() else ():
        if issubclass(type(held), torch.utils.data.dataloader._MultiProcessingDataLoaderIter):
            held._shutdown_workers()


def rank_and_ranks() -> tuple[int, int]:
    """This is asked late, since Lightning starts its ranks after a loader has been made."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return int(os.getenv("RANK", 0)), int(os.getenv("WORLD_SIZE", 1))


def own_device() -> str:
    gpus = torch.cuda.device_count()
    return f"cuda:{int(os.getenv('LOCAL_RANK', 0)) % gpus}" if gpus and torch.cuda.is_available() else "cpu"
