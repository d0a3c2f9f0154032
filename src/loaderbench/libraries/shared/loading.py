"""Filter and collate samples, and set up torch's DataLoader."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from loaderbench.api import Batch, Epochs, Library, Request, Target, Tensor
from loaderbench.libraries.shared.buffers import float_array
from loaderbench.samples import labels_of

Item: TypeAlias = tuple[Tensor, Target, int]  # a transformed image, its target and its id


@dataclass(frozen=True)
class LoaderOptions(Library.Options):
    prefetch_factor: int = 2
    persistent_workers: bool = False


def is_kept(target: Target, keep: frozenset[int] | None) -> bool:
    return keep is None or not keep.isdisjoint(labels_of(target))


def collate(items: Sequence[Item]) -> Batch:
    import torch
    from torch.utils.data import default_collate, get_worker_info

    images, targets, ids = zip(*items, strict=True)
    if get_worker_info() or images[0].dtype != torch.float32:
        stacked = default_collate(images)  # in a worker, straight into shared memory
    else:
        stacked = torch.stack(images, out=torch.from_numpy(float_array(len(images), *images[0].shape)))
    return Batch(
        stacked,
        list(targets) if isinstance(targets[0], dict) else torch.tensor(targets),
        torch.tensor(ids),
    )


def loader_arguments(request: Request, options: LoaderOptions) -> dict[str, Any]:
    """Return the keyword arguments for a DataLoader over items."""
    return {
        "batch_size": request.batch_size,
        "collate_fn": collate,
        "num_workers": request.workers,
        "pin_memory": request.device != "cpu",
        "prefetch_factor": options.prefetch_factor if request.workers else None,
        "persistent_workers": options.persistent_workers and request.workers > 0,
    }


def rank_order(count: int, request: Request, epoch: int) -> list[int]:
    """Return this rank's share of an epoch's shuffled indexes."""
    from torch.utils.data import DistributedSampler

    sampler = DistributedSampler(range(count), request.ranks, request.rank, seed=request.seed)
    sampler.set_epoch(epoch)
    return list(sampler)


def sampled_epochs(dataset: Any, request: Request, options: LoaderOptions, **arguments: Any) -> Epochs:
    """Return shuffled epochs of this rank's share of a map-style data set of items."""
    from torch.utils.data import DataLoader, DistributedSampler

    sampler = DistributedSampler(dataset, request.ranks, request.rank, shuffle=True, seed=request.seed)
    loader = DataLoader(dataset, sampler=sampler, **loader_arguments(request, options) | arguments)

    def epoch(number: int) -> Any:
        sampler.set_epoch(number)
        return loader

    return epoch
