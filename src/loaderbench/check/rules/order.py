"""Find a training loader that does not shuffle, keeps one order, or has uneven ranks."""

import operator
from collections.abc import Iterator, Sequence
from itertools import pairwise

from loaderbench.check.observations import Trait
from loaderbench.check.report import Finding, Unchecked
from loaderbench.check.rules import fixes
from loaderbench.check.rules import identity as identities
from loaderbench.check.rules.identity import SampleIdentity, by_content
from loaderbench.check.rules.probes import hold_the_same
from loaderbench.check.rules.usage import Epoch, Result, Usage, is_whole, plans_of

SAME_SHARE, FEWEST_SAMPLES = 0.9, 8
BOTH = "not_shuffled and same_order"
Orders = list[list[Sequence[int]]]  # by epoch and rank


def check_sampler(usage: Usage) -> Iterator[Result]:
    plans = list(map(plans_of, usage.epochs))
    orders: Orders = [[plan.indexes for plan in epoch] for epoch in plans]
    shares = _agreements(orders)
    if len(set(orders[0][0])) < FEWEST_SAMPLES:
        yield Unchecked(BOTH, "an epoch has too few samples.")
    elif (
        len(orders) > 1
        and min(shares) >= SAME_SHARE
        and hold_the_same([epoch[0] for epoch in usage.epochs]) is False
    ):
        yield Unchecked(
            BOTH, "the indexes keep their order, but the data set changes what they mean each epoch."
        )
    elif all(plan.rises for epoch in plans for plan in epoch) and (
        plans[0][0].is_endless or min(shares, default=1) >= SAME_SHARE
    ):
        evidence = f"The {sum(map(len, orders[0])):,} indexes of an epoch come in rising order."
        yield Finding(
            "not_shuffled", "fault", evidence, "Pass `shuffle=True` to the DataLoader, or to its sampler."
        )
    elif plans[0][0].is_read_early and shares and shares[0] >= SAME_SHARE > min(shares[1:], default=0):
        fix = "The loader begins an epoch before `set_epoch` is called, so each order comes an epoch late."
        yield Finding("same_order", "note", _evidence(orders[:2]), fix)
    else:
        fix = (
            "Call `sampler.set_epoch(epoch)` before each epoch. A sampler of your own needs a seed that "
            "changes with the epoch."
        )
        if usage.declares(Trait.LIGHTNING | Trait.ACCELERATE):
            fix = (
                "Your framework calls the sampler's `set_epoch`. Give it that method, and put the "
                "epoch into its seed."
            )
        yield from _same_order(orders, shares, fix)


def check_stream(usage: Usage, identity: SampleIdentity) -> Iterator[Result]:
    if usage.declares(Trait.ONE_PASS) and len(usage.epochs) == 1:
        yield Unchecked(BOTH, "it is an iterator, which has no second epoch.")
        return
    if identities.epochs_agree(usage):
        identity = SampleIdentity(by_content, usage, True)
    orders: Orders = [list(map(identity.ids, epoch)) for epoch in identity.usage.epochs]
    fix = fixes.for_library(fixes.SHUFFLE_STREAM, usage)
    if _is_left_unfinished(usage):
        samples = sum(one.loaded_samples for one in usage.epochs[0])
        fix = (
            f"Each epoch starts the stream again from its beginning, so training never gets past its first "
            f"{samples:,} samples. Keep one iterator for all epochs, or go on from where the last "
            "one stopped."
        )
    elif usage.loader.keeps_workers:
        fix += " A data set's `set_epoch` reaches persistent workers only through shared memory."
    results = list(_same_order(orders, _agreements(orders), fix))
    if len(set(orders[0][0])) < FEWEST_SAMPLES:
        yield Unchecked(BOTH, "an epoch has too few samples that differ.")
    elif results and (identity.is_fixed or not identity.is_in_order or usage.declares(Trait.SHUFFLED_LATER)):
        yield Unchecked(BOTH, "the stream is read in one order, but may be shuffled after that.")
    elif _may_need_an_end(usage) and (found := next((x for x in results if isinstance(x, Finding)), None)):
        caveat = "No epoch was read to its end, so this is no fault if the stream reshuffles only then."
        yield Finding("same_order", "note", found.evidence, f"{caveat} {fix}")
    elif not results and not identity.is_sure:
        yield Unchecked(BOTH, "the samples differ each time that they are loaded.")
    else:
        yield from results


def _is_left_unfinished(usage: Usage) -> bool:
    """Tell whether the script ends each epoch before the stream does."""
    return all(not (one.is_whole or one.was_cut) for epoch in usage.epochs for one in epoch)


def _may_need_an_end(usage: Usage) -> bool:
    """Tell whether the check cut every epoch of a data set that lives on, and so may count its own."""
    lives_on = usage.loader.keeps_workers or not usage.loader.workers
    return lives_on and all(one.was_cut and not one.is_whole for one in usage.epochs[0])


def _agreements(orders: Orders) -> list[float]:
    return [same / max(1, compared) for same, compared in (_agreement(*pair) for pair in pairwise(orders))]


def _agreement(first: list[Sequence[int]], second: list[Sequence[int]]) -> tuple[int, int]:
    pairs = list(zip(first, second, strict=True))
    return sum(sum(map(operator.eq, *pair)) for pair in pairs), sum(min(map(len, pair)) for pair in pairs)


def _evidence(orders: Orders) -> str:
    same, compared = _agreement(*orders[:2])
    return f"Epochs 1 to {len(orders)} share an order: {same:,} of {compared:,} places hold the same sample."


def _same_order(orders: Orders, shares: list[float], fix: str) -> Iterator[Result]:
    if len(orders) < 2:
        yield Unchecked("same_order", "only one epoch was seen.")
    elif min(shares) >= SAME_SHARE:
        yield Finding("same_order", "fault", _evidence(orders), fix)


def _is_uneven(epoch: Epoch) -> bool:
    """Tell whether a rank's epoch has ended with fewer batches than another has had, who may now hang."""
    return any(one.is_whole and one.batches < other.batches for one in epoch for other in epoch)


def check_batch_counts(usage: Usage) -> Iterator[Result]:
    if usage.epochs[0][0].ranks == 1:
        return
    if uneven := next(filter(_is_uneven, usage.epochs), None):
        counts = ", ".join("at least " * (not one.is_whole) + f"{one.batches:,}" for one in uneven)
        evidence = f"The ranks' batches in an epoch number {counts}."
        if usage.declares(Trait.JOINS | Trait.FIXED_LENGTH):
            yield Finding(
                "uneven_ranks", "note", evidence, "The script evens that out, by `Join` or a fixed length."
            )
        else:
            fix = (
                "The ranks with more will wait for the others' gradients. Pad or cut all to one length, as "
                "`DistributedSampler` does, or train inside DDP's `join()`."
            )
            yield Finding("uneven_ranks", "fault", evidence, fix)
    elif not any(map(is_whole, usage.epochs)):
        yield Unchecked("uneven_ranks", "no epoch was read to its end.")
    elif not usage.sees_every_rank:
        yield Unchecked("uneven_ranks", "some ranks read no loader here.")
