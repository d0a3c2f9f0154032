"""Find the samples that a sampler's epoch repeats or misses, over all ranks."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from loaderbench.check.observations import SamplerOrder, Trait
from loaderbench.check.report import Finding, Unchecked, count
from loaderbench.check.rules import fixes
from loaderbench.check.rules.fixes import DELIBERATE
from loaderbench.check.rules.probes import hold_the_same
from loaderbench.check.rules.usage import Epoch, Result, Usage, batch_size, plans_of, worst_of

UNIFORM_SHARE, EQUAL_FILES_SHARE = 0.95, 0.02


@dataclass(frozen=True)
class Counts:
    epoch: Epoch

    @cached_property
    def plans(self) -> list[SamplerOrder]:
        return plans_of(self.epoch)

    @cached_property
    def times(self) -> Counter[int]:
        return Counter(chain.from_iterable(plan.indexes for plan in self.plans))

    @cached_property
    def total(self) -> int:
        return sum(len(plan.indexes) for plan in self.plans)

    @cached_property
    def within_ranks(self) -> int:
        return sum(len(plan.indexes) - len(set(plan.indexes)) for plan in self.plans)

    @property
    def extra(self) -> int:
        return self.total - len(self.times)

    @cached_property
    def size(self) -> int | None:
        """Return how many samples the ranks could have drawn."""
        if not all(plan.are_numbers for plan in self.plans):
            return None
        if all(plan.subset is not None for plan in self.plans):
            return len(set(chain.from_iterable(plan.subset or () for plan in self.plans)))
        return self.plans[0].size

    @property
    def are_ranks_alike(self) -> bool:
        return len(self.plans) > 1 and all(plan.indexes == self.plans[0].indexes for plan in self.plans)

    @property
    def uniform_times(self) -> int | None:
        """Return k, if nearly every sample comes k times."""
        times, samples = Counter(self.times.values()).most_common(1)[0]
        return times if times > 1 and samples >= UNIFORM_SHARE * len(self.times) else None

    def is_padded(self) -> bool:
        """Tell whether the repeats only fill up the ranks, or their last batches."""
        last = {index for plan in self.plans for index in plan.indexes[-plan.batch_sizes[-1] :]}
        is_at_the_end = all(index in last for index, times in self.times.items() if times > 1)
        is_filled = all(plan.batch_sizes[-1] == max(plan.batch_sizes) for plan in self.plans)
        return self.extra < len(self.plans) or (is_at_the_end and is_filled and self.extra < len(self.times))


def check(usage: Usage) -> list[Result]:
    # An endless sampler's later epochs do not begin where ours do.
    epochs = usage.epochs[:1] if plans_of(usage.epochs[0])[0].is_endless else usage.epochs
    if epochs[1:] and epochs[0][0].batches < epochs[1][0].batches - 1:  # the script resumed a checkpoint
        epochs = epochs[1:]
    return worst_of([list(_check_epoch(usage, epoch)) for epoch in epochs])


def _check_epoch(usage: Usage, epoch: Epoch) -> Iterator[Result]:
    counts, is_shared = Counts(epoch), len(epoch) == 1 or hold_the_same(epoch)
    sizes = [len(plan.subset or ()) or plan.size or 0 for plan in counts.plans]
    is_divided = counts.total < 1.5 * max(sizes) and len({plan.size for plan in counts.plans}) == 1
    if is_shared or is_divided or not counts.extra:
        if is_shared is False and counts.total < 0.75 * sum(sizes):
            yield from _divided_twice(epoch, counts, sum(sizes))
        yield from _repeats(usage, counts)
        yield from _missing(usage, counts, batch_size(epoch))
        return
    if is_shared is None:
        why = (
            "each reads all of its data set, and the check could not tell whether they hold the same samples."
        )
        yield Unchecked("repeated, between ranks", why)
    else:
        yield from _repeats_among_loaded(usage, epoch)
    alone = [Counts([one]) for one in epoch]
    yield from worst_of([[*_repeats(usage, own), *_missing(usage, own, batch_size(epoch))] for own in alone])


def _divided_twice(epoch: Epoch, counts: Counts, held: int) -> Iterator[Result]:
    if any(probe.has_source for probe in epoch[0].probes):
        yield Finding(
            "missing",
            "fault",
            f"The ranks' data sets hold different files at the same indexes, and the sampler divides them "
            f"as if they did not: it takes {counts.total:,} of their {held:,} entries.",
            "Give every rank the same sorted list of files. With its own list, use no `DistributedSampler`.",
        )
    else:
        why = "the ranks hold different data at the same indexes, so only the indexes were compared."
        yield Unchecked("repeated and missing, by content", why)


def _repeats_among_loaded(usage: Usage, epoch: Epoch) -> Iterator[Result]:
    """Compare ranks that have their own samples, by those that were loaded."""
    loaded = [
        {frozenset(item.sources or item.contents) for note in one.notes for item in note.items}
        - {frozenset()}
        for one in epoch
    ]
    total, distinct = sum(map(len, loaded)), len(set().union(*loaded))
    if total - distinct > max(len(epoch), EQUAL_FILES_SHARE * total):
        evidence = (
            f"Of the {total:,} samples that were loaded, {total - distinct:,} also came on another rank."
        )
        yield Finding(
            "repeated", "fault" if usage.is_training else "note", evidence, fixes.divide(usage, epoch)
        )
    else:
        yield Unchecked(
            "repeated, between ranks", f"each has its own samples, and only {total:,} could be compared."
        )


def _repeats(usage: Usage, counts: Counts) -> Iterator[Result]:
    if not counts.extra:
        return
    ranks, distinct, times = len(counts.plans), len(counts.times), counts.uniform_times
    repeated = sum(number > 1 for number in counts.times.values())
    evidence = f"An epoch's {counts.total:,} deliveries hold {count(distinct, 'sample')}: "
    evidence += f"{repeated:,} came more than once"
    is_on_every_rank = ranks > 1 and not counts.within_ranks and counts.total == ranks * distinct
    evidence += ", once on every rank." if is_on_every_rank else "."
    if counts.are_ranks_alike and counts.within_ranks and usage.is_training:
        fix = (
            "Give the sampler a generator that is seeded by rank, or divide what it draws between the ranks."
        )
        yield Finding("repeated", "fault", f"{evidence} All {ranks} ranks draw the same sequence.", fix)
    elif usage.declares(Trait.REPLACEMENT | Trait.REPEATS) and not (
        is_on_every_rank and usage.declares(Trait.SUBSET)
    ):
        how = "draws with replacement" if usage.declares(Trait.REPLACEMENT) else "repeats samples on purpose"
        yield Finding("repeated", "note", f"{evidence} The sampler {how}.", DELIBERATE)
    elif is_on_every_rank and not usage.is_training:
        yield Finding(
            "repeated",
            "note",
            evidence,
            "That is right but slow. A `DistributedSampler` would share the work.",
        )
    elif counts.is_padded():
        if usage.is_training and not usage.declares(Trait.TRAINER):
            yield Finding(
                "padded", "note", evidence, "That is how the ranks are made equal, and does no harm."
            )
        elif not usage.declares(Trait.TRAINER):  # which drops the padding from its scores
            yield Finding("padded", "note", evidence, fixes.padding(usage))
    elif (times and (counts.within_ranks or times != ranks)) or (
        counts.plans[0].is_endless and counts.within_ranks
    ):
        yield Finding(
            "repeated", "note", evidence + (f" Each comes {times} times." if times else ""), DELIBERATE
        )
    else:
        own = "Draw a permutation. If you mean to repeat samples, give the sampler `replacement = True`."
        yield Finding(
            "repeated",
            "fault",
            evidence,
            own if 2 * counts.within_ranks >= counts.extra else fixes.divide(usage, counts.epoch),
        )


def _missing(usage: Usage, counts: Counts, batch: int) -> Iterator[Result]:
    ranks, distinct = len(counts.plans), len(counts.times)
    if counts.size is None:
        yield Unchecked("missing", "the sampler's keys are not indexes, or the data set has no length.")
    elif counts.plans[0].is_endless:
        yield Unchecked("missing", "the sampler never ends, so it has no epoch in which to miss a sample.")
    elif not usage.sees_every_rank:
        yield Unchecked("missing", "some ranks read no loader here, as when they run on other machines.")
    elif (missing := counts.size - distinct) > 0:
        evidence = f"{missing:,} of the {counts.size:,} samples did not come in an epoch."
        is_tail = missing < ranks * (batch + 1) - 1
        looks_dropped = is_tail and usage.is_training and (missing < ranks or distinct % (ranks * batch) == 0)
        if usage.declares(Trait.REPLACEMENT | Trait.REPEATS) or (counts.uniform_times or ranks) != ranks:
            return  # the note on the repeats says it all
        if looks_dropped or (is_tail and usage.declares(Trait.DROP_LAST)):
            fix = (
                DELIBERATE
                if usage.is_training
                else "A score leaves those out. Set `drop_last=False` to count them."
            )
            yield Finding("missing", "note", f"{evidence} They would not have filled a last batch.", fix)
        elif usage.declares(Trait.SUBSET) or (counts.within_ranks and counts.uniform_times):
            yield Finding("missing", "note", f"{evidence} The sampler chooses a part.", DELIBERATE)
        elif usage.epochs[0][0].ranks > usage.ranks:
            yield Finding(
                "missing",
                "fault",
                evidence,
                "Only some ranks read this loader. Do not divide it between all.",
            )
        else:
            yield Finding(
                "missing",
                "fault",
                evidence,
                fixes.divide(usage, counts.epoch) if ranks > 1 else "Have the sampler give every index once.",
            )
