"""The fixes that depend on the user's framework, or that several rules give."""

from loaderbench.check.observations import Trait
from loaderbench.check.report import short_place
from loaderbench.check.rules.usage import Epoch, Usage, have_different_splits

DELIBERATE = "Nothing to fix, if you meant that."
SPLIT_ALIKE = (
    "{} differs from rank to rank. Seed it alike on all, as with "
    "`generator=torch.Generator().manual_seed(0)`."
)
BY_WORKER = "Give each worker its own part, by `get_worker_info()` in `__iter__`."
BY_RANK = {
    "datasets": "Give each rank its own part with `datasets.distributed.split_dataset_by_node`.",
    "webdataset": "Pass `nodesplitter=webdataset.split_by_node`.",
    "": "Give each rank its own part, by `torch.distributed.get_rank()` and the world's size.",
}
BY_GLOBAL_RANK = (
    "Ranks with one `LOCAL_RANK` on different nodes read the same. Divide by `RANK` and `WORLD_SIZE`. "
    "If each node has data of its own, add `--ignore repeated`."
)
SHUFFLE_STREAM = {
    "datasets": "Call the data set's `shuffle(seed=...)`, and its `set_epoch(epoch)` before each epoch.",
    "webdataset": "Pass `shardshuffle=100`, and add a `.shuffle(1000)`, without a fixed seed.",
    "": "Shuffle the stream with a seed that changes each epoch.",
}


def for_library(fixes: dict[str, str], usage: Usage) -> str:
    return fixes.get(usage.loader.library, fixes[""])


def divide(usage: Usage, epoch: Epoch) -> str:
    """Say why a sampler's ranks repeat or miss samples, and how to divide them."""
    plans = [one.plan for one in epoch if one.plan]
    if have_different_splits(epoch):
        place = short_place(usage.loader.split_at)
        return SPLIT_ALIKE.format(f"The `random_split` at {place}" if place else "The split")
    alike = [(a, b) for a in epoch for b in epoch if a.rank < b.rank and _same_indexes(a.plan, b.plan)]
    if alike and len({one.local_rank for one in epoch}) < len(epoch) and usage.declares(Trait.DISTRIBUTED):
        return BY_GLOBAL_RANK
    size = len(plans[0].subset or ()) or plans[0].size or 0
    if usage.declares(Trait.DIVIDED) and len(plans[0].indexes) < 0.75 * size / len(epoch):
        who = "Accelerate" if usage.declares(Trait.ACCELERATE) else "the sampler around it"
        return (
            f"The samples are divided twice: by a `DistributedSampler`, and again by {who}. Remove the "
            "`DistributedSampler`, and shuffle without it."
        )
    if usage.declares(Trait.DIVIDED):
        return "Give the `DistributedSampler` the same seed and epoch on every rank, and each its own rank."
    if usage.declares(Trait.LIGHTNING):
        return "Leave `use_distributed_sampler=True` in Lightning's Trainer, or pass a `DistributedSampler`."
    if usage.declares(Trait.TRAINER) and not usage.declares(Trait.ACCELERATE):
        return "Return the loader through `self.accelerator.prepare`, which divides it between the ranks."
    if usage.declares(Trait.ACCELERATE):
        return "Accelerate divides the batches, so the sampler must give every rank the same order."
    return (
        "Divide the samples between the ranks with `DistributedSampler(dataset)`. Give it the same seed on "
        "every rank, and give every rank the data set in the same order."
    )


def _same_indexes(first: object, second: object) -> bool:
    return getattr(first, "indexes", None) == getattr(second, "indexes", ())


def padding(usage: Usage) -> str:
    how = "`accelerator.gather_for_metrics`" if usage.declares(Trait.ACCELERATE) else "their indexes"
    return (
        "The ranks are made equal by repeats. Unless the script drops those, they count twice in its score: "
        f"gather the results by {how}, or validate on one rank."
    )
