"""Be one rank's training loop, for a function that makes a loader. As a program, this takes its name."""

import contextlib
import importlib
import itertools
import os
import pickle
import sys
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

from loaderbench.check.hook import iterables
from loaderbench.check.hook.attributes import reachable
from loaderbench.check.hook.generators import as_generator, global_generators
from loaderbench.check.hook.indexes import length_of
from loaderbench.check.hook.places import place_of
from loaderbench.check.hook.rank import Rank
from loaderbench.check.hook.torch_hooks import this_rank
from loaderbench.check.observations import Obstacle, PassPurpose, log_fact
from loaderbench.check.settings import inherited_settings
from loaderbench.errors import did_you_mean

Factory = Callable[[], Any]
BATCHES_A_PIECE = 5  # odd, so that two workers are saved at different places
EPOCH_HOLDERS = ("", "sampler", "batch_sampler", "batch_sampler.sampler", "dataset")


def run_rank(find_factory: Callable[[], Factory]) -> None:
    """Join the process group, go through the epochs, and then through one that is resumed twice."""
    import torch.distributed

    settings, rank = inherited_settings(), this_rank()
    number, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    store = torch.distributed.FileStore(str(settings.folder / "group"), ranks)
    torch.distributed.init_process_group(
        "gloo", store=store, rank=number, world_size=ranks, timeout=timedelta(days=1)
    )
    factory, loader = _loaders_from(find_factory, rank)
    for epoch in range(settings.epochs):
        _read_epoch(loader, epoch)
        if not rank.passes:
            return
        wrapped = getattr(loader, "dataset", None)
        if isinstance(wrapped, iterables.Wrapped) and (
            wrapped.has_no_epochs or not rank.passes[0].seen.is_whole
        ):
            break  # another pass would only begin it again
    if not (settings.is_further_run or settings.validation):
        batches = min(BATCHES_A_PIECE, (length_of(loader) or max(one.handed for one in rank.passes)) // 3)
        del loader
        if why := _resume_twice(factory, batches - (1 - batches % 2), rank):
            log_fact(settings.folder, Obstacle("resume", why))
    torch.distributed.barrier()


def _loaders_from(find_factory: Callable[[], Factory], rank: Rank) -> tuple[Factory, Any]:
    """Return a function that makes a loader which the hooks can see, and its first."""
    from torch.utils.data import DataLoader, Dataset, IterableDataset

    function, factory = _with_its_seeds(find_factory)
    made, place = factory(), place_of(function)
    if iterables.is_batch(made):  # the function is a `get_batch` itself
        made, factory = function, lambda: function
    is_map = isinstance(made, Dataset) and not isinstance(made, IterableDataset | DataLoader)
    if is_map or not (hasattr(made, "__iter__") or callable(made)):
        sys.exit(f"The function returned {type(made).__name__}. Have it return the loader of batches.")
    if isinstance(made, tuple | list | dict) and any(isinstance(one, DataLoader) for one in reachable(made)):
        sys.exit("The function returned several things. Have it return one loader, or check the script.")
    if any(isinstance(part, DataLoader) for part in reachable(made)):
        return factory, made
    if hasattr(made, "__iter__"):  # it may make a DataLoader only as it begins
        made = iterables.after_a_first_batch(made)
    if rank.passes:
        return factory, made
    return lambda: iterables.loader_of(factory(), place), iterables.loader_of(made, place)


def _with_its_seeds(find_factory: Callable[[], Factory]) -> tuple[Factory, Factory]:
    """Return the function, and one that calls it with the seeds that its import set, as in a new process."""
    generators = list(filter(None, map(as_generator, global_generators())))
    before = [generator.state_hash() for generator in generators]
    factory = iterables.for_training(find_factory())
    seeded = [
        (one, one.get_state())
        for one, state in zip(generators, before, strict=True)
        if one.state_hash() != state
    ]

    def make() -> Any:
        for generator, state in seeded:
            generator.set_state(state)
        return factory()

    return factory, make


def _set_epoch(loader: Any, epoch: int) -> None:
    for path in EPOCH_HOLDERS:
        holder = loader
        for name in filter(None, path.split(".")):
            holder = getattr(holder, name, None)
        if hasattr(holder, "set_epoch"):
            holder.set_epoch(epoch)


def _read_epoch(loader: Any, epoch: int | None, most: int | None = None) -> Any:
    """Read an epoch, or so many batches of it. Return the iterator, whose workers may hold the state."""
    if epoch is not None:
        _set_epoch(loader, epoch)
    rank = this_rank()
    begun, batches = len(rank.passes), iter(loader)
    for _ in itertools.islice(batches, most):
        # The DataLoader that it holds does not feed it, or it starts its DataLoader again and again.
        if not rank.passes or len(rank.passes) > begun + 1:
            break
    return batches


def _state_holder(loader: Any) -> Any:
    """Return what saves the loader's place. A data set's own state is lost in the workers."""
    holders = [loader, getattr(loader, "dataset", None) if getattr(loader, "num_workers", 0) == 0 else None]
    return next(
        (one for one in holders if hasattr(one, "state_dict") and hasattr(one, "load_state_dict")), None
    )


def _resume_twice(factory: Factory, batches: int, rank: Rank) -> str | None:
    """Make an epoch in three pieces, and one more. Return why that cannot be done."""
    loader = factory()
    if _state_holder(loader) is None:
        return "the loader has no `state_dict`. Torchdata's `StatefulDataLoader` has one."
    if batches < 1:
        return "an epoch has too few batches to be stopped twice."
    _set_epoch(loader, 0)
    for rank.phase in (PassPurpose.FIRST_PIECE, PassPurpose.SECOND_PIECE):
        unfinished = _read_epoch(loader, None, batches)
        state = pickle.dumps(_state_holder(loader).state_dict())
        del unfinished, loader
        _set_epoch(loader := factory(), 0)
        _state_holder(loader).load_state_dict(pickle.loads(state))
    for rank.phase, epoch in ((PassPurpose.LAST_PIECE, None), (PassPurpose.AFTER_RESUME, 1)):
        _read_epoch(loader, epoch)
    return None


def import_factory(target: str) -> Factory:
    """Import `file.py:function` or `module:function` by name, so that spawned workers find its classes."""
    place, _, name = target.rpartition(":")
    sys.path.insert(0, str(Path.cwd()))
    if place.endswith(".py"):
        sys.path.insert(0, str(Path(place).absolute().parent))
    sys.argv = [place]  # the module may parse its arguments
    module_name = Path(place).stem if place.endswith(".py") else place
    if place.endswith(".py") and module_name in sys.modules:
        sys.exit(f"Python has already imported another module named {module_name}. Rename {place}.")
    module = importlib.import_module(module_name)
    with contextlib.suppress(AttributeError):
        factory: Factory = getattr(module, name)
        return factory
    own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module_name]
    sys.exit(f"{place}: {did_you_mean('function', name, own)}")


if __name__ == "__main__":
    _target = sys.argv[1]
    run_rank(lambda: import_factory(_target))
