"""Filter and collate samples, and set up torch's DataLoader."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ...api import Batch, Epochs, Library, Request, Target, Tensor
from ...samples import labels_of

Item: TypeAlias = tuple[Tensor, Target, int]  # a transformed image, its target and its id


@dataclass(frozen=True)
class LoaderOptions(Library.Options):
    prefetch_factor: int = 2
    persistent_workers: bool = False


def is_kept(target: Target, keep: frozenset[int] | None) -> bool:
    return keep is None or not keep.isdisjoint(labels_of(target))


def collate(items: Sequence[Item]) -> Batch:
    """Stack the items into new memory, as the DataLoader does by default."""
    from ...pipeline import batches

    return Batch(*batches.collate(items))


def collate_reusing_memory(items: Sequence[Item]) -> Batch:
    """Stack the items into the memory of an earlier batch that is no longer in use."""
    from ...pipeline import batches

    return Batch(*batches.collate(items, reuses_memory=True))


def collate_for(request: Request) -> Callable[[Sequence[Item]], Batch]:
    return collate_reusing_memory if request.is_tuned else collate


def collate_for_device(request: Request, items: Sequence[Item]) -> Batch:
    """Collate in a thread of the training process, and pin the images as a DataLoader would."""
    batch = collate_for(request)(items)
    return batch if request.device == "cpu" else batch._replace(images=batch.images.pin_memory())


def loader_arguments(request: Request, options: LoaderOptions) -> dict[str, Any]:
    """Return the keyword arguments for a DataLoader over items."""
    return {
        "batch_size": request.batch_size,
        "collate_fn": collate_for(request),
        "num_workers": request.workers,
        "pin_memory": request.device != "cpu",
        "prefetch_factor": options.prefetch_factor if request.workers else None,
        "persistent_workers": (options.persistent_workers or request.is_tuned) and request.workers > 0,
    }


def restored(loader: Any, request: Request) -> Any:
    """Return the loader, at the place where an earlier process saved it, if one did."""
    if request.state is not None:
        loader.load_state_dict(request.state)
    return loader


def data_loader(request: Request, dataset: Any, **arguments: Any) -> Any:
    """Return torch's DataLoader, or in a `resume` cell Torchdata's subclass that has a state."""
    if request.resumes:
        from torchdata.stateful_dataloader import StatefulDataLoader

        return restored(StatefulDataLoader(dataset, **arguments), request)
    from torch.utils.data import DataLoader

    return DataLoader(dataset, **arguments)


def rank_order(count: int, request: Request, epoch: int) -> list[int]:
    """Return this rank's share of an epoch's shuffled indexes."""
    from torch.utils.data import DistributedSampler

    sampler = DistributedSampler(range(count), request.ranks, request.rank, seed=request.seed)
    sampler.set_epoch(epoch)
    return list(sampler)


def sampled_epochs(dataset: Any, request: Request, options: LoaderOptions, **arguments: Any) -> Epochs:
    """Return shuffled epochs of this rank's share of a map-style data set of items."""
    from torch.utils.data import DistributedSampler

    sampler = DistributedSampler(dataset, request.ranks, request.rank, shuffle=True, seed=request.seed)
    loader = data_loader(request, dataset, sampler=sampler, **loader_arguments(request, options) | arguments)

    def epoch(number: int) -> Any:
        sampler.set_epoch(number)
        return loader

    return epoch
