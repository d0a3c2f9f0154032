"""Sort the ranks' passes by loader, role and epoch."""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce
from operator import or_

from loaderbench.check.observations import Loader, LoaderPass, Observations, PassPurpose, SamplerOrder, Trait
from loaderbench.check.report import Finding, Unchecked

Result = Finding | Unchecked
Epoch = list[LoaderPass]  # one for each rank


@dataclass(frozen=True)
class Usage:
    """Holds all that one loader delivered for training, or all that it delivered for something else."""

    loader: Loader
    is_training: bool
    epochs: list[Epoch]
    resumed: dict[PassPurpose, Epoch]
    sees_every_rank: bool
    passes: list[LoaderPass]  # those of the epochs, and any that the script left after one batch

    @property
    def ranks(self) -> int:
        return len(self.epochs[0])

    @property
    def key(self) -> tuple[str, bool]:
        return self.loader.name, self.is_training

    def declares(self, traits: Trait) -> bool:
        """Tell whether any of these traits holds."""
        return bool(traits & reduce(or_, (one.traits for one in self.epochs[0])))


def usages_in(seen: Observations) -> list[Usage]:
    by_use: dict[tuple[str, bool], list[LoaderPass]] = defaultdict(list)
    peeks: dict[str, list[LoaderPass]] = defaultdict(list)
    trained = {one.loader.name for one in seen.passes if one.is_training}
    for one in seen.passes:
        if one.phase == PassPurpose.EPOCH and _is_peek(one):
            peeks[one.loader.name].append(one)
        else:
            is_training = one.is_training or (not one.deliveries and one.loader.name in trained)
            by_use[one.loader.name, is_training].append(one)
    reading_ranks = {one.rank for one in seen.passes}
    usages = []
    for (name, is_training), passes in by_use.items():
        by_rank: dict[int, list[LoaderPass]] = defaultdict(list)
        resumed: dict[PassPurpose, Epoch] = defaultdict(list)
        for one in sorted(passes, key=lambda one: one.rank):
            (by_rank[one.rank] if one.phase == PassPurpose.EPOCH else resumed[one.phase]).append(one)
        epochs = list(map(list, zip(*by_rank.values(), strict=False)))
        if epochs and any(one.deliveries for one in epochs[0]):
            sees_all = len(by_rank if is_training else reading_ranks) >= passes[0].ranks
            is_its_role = is_training or name not in trained
            own = [one for one in passes if one.phase == PassPurpose.EPOCH] + peeks[name] * is_its_role
            usages.append(Usage(epochs[0][0].loader, is_training, epochs, dict(resumed), sees_all, own))
    return sorted(usages, key=lambda usage: not usage.is_training)


def _is_peek(one: LoaderPass) -> bool:
    return len(one.notes) < 2 and not (one.is_whole and one.batches == len(one.notes))


def is_whole(epoch: Epoch) -> bool:
    return all(one.is_whole for one in epoch)


def plans_of(epoch: Epoch) -> list[SamplerOrder]:
    return [one.plan for one in epoch if one.plan]


def have_different_splits(epoch: Epoch) -> bool:
    """Tell whether the ranks hold different subsets, other than the disjoint parts of a division."""
    subsets = [set(plan.subset or ()) for plan in plans_of(epoch)[:2]]
    if len(subsets) < 2 or subsets[0] == subsets[1]:
        return False
    return bool(epoch[0].loader.split_at) or not subsets[0].isdisjoint(subsets[1])


def batch_size(epoch: Epoch) -> int:
    return max((note.samples for one in epoch for note in one.notes), default=1)


def is_fault(result: Result) -> bool:
    return isinstance(result, Finding) and result.severity == "fault"


def worst_of(by_epoch: list[list[Result]]) -> list[Result]:
    """Return the results of the first epoch that has a fault, or else those of the first."""
    faulty = (one for one in by_epoch if any(map(is_fault, one)))
    return next(faulty, by_epoch[0])
