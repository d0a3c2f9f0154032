"""Find workers, epochs and ranks that augment with the same random numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from loaderbench.check.facts import Pipeline
from loaderbench.check.observations import Owner
from loaderbench.check.report import Finding, Unchecked, short_place
from loaderbench.check.rules.case import Case
from loaderbench.check.rules.usage import Result, Usage

SHARED_SHARE, FEWEST_SHARED = 0.05, 3
OWN_GENERATOR = (
    "{} is copied into each worker as it is. Draw from the global generators, which the DataLoader seeds "
    "anew for each worker and epoch, or seed it from `torch.initial_seed()` in a `worker_init_fn`."
)
ALBUMENTATIONS = (
    "{} is copied into each worker as it is. In a `worker_init_fn`, call the transform's "
    "`set_random_seed(torch.initial_seed() % 2**32)`."
)
FIXED_SEED = (
    "{} sets a seed that is not new for each worker and epoch. Remove it, or seed from "
    "`torch.initial_seed()`."
)


class WorkerInEpoch(NamedTuple):
    epoch: int
    rank: int
    worker: int


def check(case: Case, *, draws_augment: bool | None = True) -> Iterator[Result]:
    """Compare the generators' states after each sample. What a stream's draws are for may be unknown."""
    usage, owners = case.usage, dict[int, Owner]()
    states: dict[WorkerInEpoch, list[int]] = defaultdict(list)
    for number, epoch in enumerate(usage.epochs, 1):
        for one in epoch:
            for note in one.notes:
                states[WorkerInEpoch(number, one.rank, note.worker)] += (
                    moved.state for moved in note.random_states
                )
                owners |= {moved.state: moved.owner for moved in note.random_states}
    found = next(_seeded_by_itself(usage), None) or _alike(usage, states, owners)
    if found and _makes_its_samples_up(case):
        return
    if found and draws_augment is None:
        yield Unchecked(
            "same_draws", "workers or epochs draw alike, but the stream may only shuffle by those draws."
        )
    elif found and draws_augment:
        yield found


def _makes_its_samples_up(case: Case) -> bool:
    """Tell whether each sample is drawn from a seed of its own, out of nothing, as toy data is."""
    notes = [note for one in case.usage.epochs[0] for note in one.notes]
    if case.usage.loader.is_stream:
        has_sources = any(item.sources for note in notes for item in note.items)
        return not has_sources and all(moved.is_made_for_it for note in notes for moved in note.random_states)
    pipeline, seeds = case.fact(Pipeline), [probe.own_seeds for probe in case.usage.epochs[0][0].probes]
    is_by_index = bool(seeds) and all(seeds) and not frozenset.intersection(*seeds)
    return is_by_index and pipeline is not None and not pipeline.holds_data


def _seeded_by_itself(usage: Usage) -> Iterator[Finding]:
    by_epoch = [[probe.own_seeds for probe in epoch[0].probes] for epoch in usage.epochs]
    if not (by_epoch[0] and all(by_epoch[0])):
        return
    if frozenset.intersection(*by_epoch[0]):
        evidence = f"The data set sets one seed for every sample: {len(by_epoch[0])} samples drew alike."
        yield Finding("same_draws", "fault", evidence, "Remove the seed from `__getitem__`.")
    elif (
        len(by_epoch) > 1
        and all(by_epoch)
        and all(frozenset.intersection(*seeds) for seeds in zip(*by_epoch, strict=True))
    ):
        evidence = (
            f"The data set seeds itself by the index alone: {len(by_epoch[0])} samples each drew the same "
            f"numbers in all {len(by_epoch)} epochs."
        )
        fix = "Put the epoch into that seed, or remove it."
        yield Finding("same_draws", "fault", evidence, fix)


def _alike(usage: Usage, states: dict[WorkerInEpoch, list[int]], owners: dict[int, Owner]) -> Finding | None:
    sets = {worker: set(found) for worker, found in sorted(states.items()) if found}
    evidence: dict[str, str] = {}
    blamed: Counter[Owner] = Counter()
    for first, second in combinations(sets, 2):
        shared, fewest = sets[first] & sets[second], min(len(sets[first]), len(sets[second]))
        begin_alike = states[first][0] == states[second][0]
        if len(shared) < FEWEST_SHARED or (len(shared) < SHARED_SHARE * fewest and not begin_alike):
            continue
        if first.rank != second.rank:
            axis = "rank"
        else:
            axis = "worker" if first.epoch == second.epoch else "epoch"
            blamed.update(owners[state] for state in shared)
        names = f"{axis.title()}s {getattr(first, axis)} and {getattr(second, axis)}"
        evidence.setdefault(
            axis, f"{names} draw alike: {len(shared):,} of {fewest:,} generator states agree."
        )
    if not evidence:
        return None
    text = " ".join(evidence.values())
    if set(evidence) == {"rank"}:
        fix = "The ranks share a seed, which matters little as their samples differ. Add the rank to it."
        return Finding("same_draws", "note", text, fix)
    return Finding("same_draws", "fault", text, _fix(usage, blamed.most_common(1)[0][0]))


def _fix(usage: Usage, owner: Owner) -> str:
    subject = short_place(owner.description)
    if owner.library == "albumentations":
        return ALBUMENTATIONS.format(subject)
    if owner.is_copied:
        return OWN_GENERATOR.format(subject)
    if place := short_place(usage.loader.worker_init_at):
        return FIXED_SEED.format(subject or f"The `worker_init_fn` at {place}")
    return FIXED_SEED.format(subject or "The script or the data set")
