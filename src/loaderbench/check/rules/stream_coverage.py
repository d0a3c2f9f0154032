"""Find the samples that a stream repeats or misses, over all workers and ranks."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

from loaderbench.check.observations import Trait
from loaderbench.check.report import Finding, Severity, Unchecked, count
from loaderbench.check.rules import fixes, packed_rows
from loaderbench.check.rules.fixes import DELIBERATE
from loaderbench.check.rules.identity import Reader, SampleIdentity, by_content
from loaderbench.check.rules.sampler_coverage import EQUAL_FILES_SHARE, UNIFORM_SHARE
from loaderbench.check.rules.usage import Epoch, Result, Usage, batch_size, is_fault, is_whole, worst_of

ALIKE_START, FEWEST_BY_CHANCE, BEYOND_CHANCE = 20, 10, 4
# A reader may repeat this share of its samples, which may be equal in the data.
EQUAL_WITHIN_SHARE, TOO_ALIKE_TIMES = 0.1, 10
GROWTH = 1.4  # over what a single worker delivers
UNSURE = "the samples differ each time that they are loaded, and no decoder's input tells which they are."


def check(identity: SampleIdentity, reference: Usage | None, is_factory: bool) -> list[Result]:
    usage = identity.usage
    epochs = usage.epochs if is_whole(usage.epochs[0]) else usage.epochs[:1]
    results = worst_of([list(_repeats(identity, epoch)) for epoch in epochs])
    if not any(map(is_fault, results)):
        results = [*_in_packed_rows(usage)] or [*_grows(identity, reference)] or results
    if not any(map(is_fault, results)):
        if not identity.is_sure:
            results.append(Unchecked("repeated", UNSURE))
        elif not is_whole(epochs[0]):
            seen = count(sum(one.loaded_samples for one in epochs[0]), "sample")
            results.append(
                Unchecked("repeated", f"only an epoch's first {seen} were read. --stream-seconds reads more.")
            )
    return [*results, *_missing(identity, reference, is_factory)]


def _repeats(identity: SampleIdentity, epoch: Epoch) -> Iterator[Result]:
    usage, readers = identity.usage, identity.by_reader(epoch)
    total, distinct = sum(map(len, readers.values())), len({id for ids in readers.values() for id in ids})
    if total == distinct:
        return
    evidence = f"{total:,} deliveries hold {count(distinct, 'sample')}."
    per_reader = sum(len(set(ids)) for ids in readers.values())
    cycles = usage.declares(Trait.FIXED_LENGTH | Trait.RESAMPLED) or not is_whole(epoch)
    pairs = _alike_from_the_start(readers)
    if not (pairs or usage.declares(Trait.RESAMPLED)):
        pairs = _overlapping(readers, _goes_round(usage, readers, cycles), is_whole(epoch))
    if pairs and _is_padded(identity, epoch, total - distinct):
        if not usage.declares(Trait.TRAINER):  # which drops the padding from its scores
            yield Finding(
                "padded", "note", evidence, DELIBERATE if usage.is_training else fixes.padding(usage)
            )
    elif pairs:
        yield _shared_between(usage, pairs, evidence)
    elif usage.declares(Trait.RESAMPLED):
        yield Finding("repeated", "note", f"{evidence} The stream is resampled.", DELIBERATE)
    elif (cycles and 2 * per_reader < total) or usage.declares(Trait.FIXED_LENGTH):
        yield Finding("repeated", "note", f"{evidence} Each worker goes through its part again.", DELIBERATE)
    elif usage.declares(Trait.ONE_PASS) and (times := _uniform_times(readers)):
        yield Finding("repeated", "note", f"{evidence} Each comes {times} times.", DELIBERATE)
    elif TOO_ALIKE_TIMES * per_reader < total:
        yield Unchecked("repeated", f"the samples are too alike to be told apart: {evidence}")
    elif (
        identity.identify is by_content
        and not cycles
        and _own_repeats(readers) > EQUAL_WITHIN_SHARE * distinct
    ):
        fix = "Read each part once an epoch. If the data itself has so many copies, remove them there."
        yield Finding("repeated", "fault", f"{evidence} A worker delivers the same ones again.", fix)
    else:
        yield Finding("repeated", "note", f"{evidence} The data may hold equal samples.", DELIBERATE)


def _shared_between(usage: Usage, pairs: set[tuple[Reader, Reader]], evidence: str) -> Finding:
    by_worker = any(first[0] == second[0] for first, second in pairs)
    ranks = {(first[0], second[0]) for first, second in pairs if first[0] != second[0]}
    local = {one.rank: one.local_rank for one in usage.epochs[0]}
    by_rank = fixes.for_library(fixes.BY_RANK, usage)
    if ranks and all(local[first] == local[second] for first, second in ranks):
        by_rank = (
            f"{by_rank} {fixes.BY_GLOBAL_RANK}" if len(set(local.values())) == 1 else fixes.BY_GLOBAL_RANK
        )
    who = " and ".join(["workers"] * by_worker + ["ranks"] * bool(ranks))
    fix = " ".join([fixes.BY_WORKER] * by_worker + [by_rank] * bool(ranks))
    if usage.declares(Trait.RESAMPLED):
        fix = "Seed the random choice of samples by rank and worker."
    severity: Severity = "fault" if usage.is_training or by_worker else "note"
    return Finding("repeated", severity, f"{evidence} Different {who} deliver the same ones.", fix)


def _in_packed_rows(usage: Usage) -> Iterator[Finding]:
    found = packed_rows.overlapping(usage.epochs[0])
    if found and not usage.declares(Trait.RESAMPLED):
        worst = max(found)
        evidence = (
            f"The rows differ, but {worst.share:.0%} of the runs of {worst.length} tokens in them come twice."
        )
        yield _shared_between(usage, {one.readers for one in found}, evidence)


def _grows(identity: SampleIdentity, reference: Usage | None) -> Iterator[Finding]:
    """Find a stream that is longer with more workers or ranks, whose samples do not show why."""
    usage, epoch = identity.usage, identity.usage.epochs[0]
    if not (reference and is_whole(reference.epochs[0])):
        return
    alone, total = reference.epochs[0][0].loaded_samples, sum(one.loaded_samples for one in epoch)
    if total < GROWTH * alone or total - alone < usage.ranks * usage.loader.readers * batch_size(epoch):
        return
    evidence = f"The stream has {total:,} samples, but only {alone:,} with one rank and one worker."
    are_distinct = packed_rows.are_distinct(epoch)
    if identity.is_sure if are_distinct is None else are_distinct:
        if usage.is_training and len({id for one in epoch for id in identity.ids(one)}) > GROWTH * alone:
            yield Finding("repeated", "note", evidence, "They differ, so each reader has data of its own.")
        return
    fix = [fixes.BY_WORKER] * (usage.loader.workers > 1) + [fixes.for_library(fixes.BY_RANK, usage)] * (
        usage.ranks > 1
    )
    yield Finding("repeated", "fault" if usage.is_training else "note", evidence, " ".join(fix))


def _uniform_times(readers: dict[Reader, list[int]]) -> int | None:
    """Return k if nearly every sample comes k times, as in an iterable that holds several epochs."""
    counts = Counter(id for ids in readers.values() for id in ids)
    times, samples = Counter(counts.values()).most_common(1)[0]
    return times if times > 1 and samples >= UNIFORM_SHARE * len(counts) else None


def _repeated_in(ids: list[int]) -> set[int]:
    return {id for id, times in Counter(ids).items() if times > 1}


def _own_repeats(readers: dict[Reader, list[int]]) -> int:
    return sum(len(_repeated_in(ids)) for ids in readers.values())


def _alike_from_the_start(readers: dict[Reader, list[int]]) -> set[tuple[Reader, Reader]]:
    starts = {reader: ids[:ALIKE_START] for reader, ids in readers.items()}
    varied = [reader for reader, start in starts.items() if len(set(start)) > ALIKE_START / 2]
    return {(first, second) for first, second in combinations(varied, 2) if starts[first] == starts[second]}


def _goes_round(usage: Usage, readers: dict[Reader, list[int]], cycles: bool) -> bool:
    """Tell whether the pass holds several epochs. Each may divide the samples among the readers anew."""
    if (
        usage.declares(Trait.FIXED_LENGTH | Trait.ONE_PASS)
        and _uniform_times(readers)
        and _own_repeats(readers)
    ):
        return True
    return cycles and any(2 * len(set(ids)) <= len(ids) for ids in readers.values())


def _first_round(ids: list[int]) -> list[int]:
    seen: dict[int, None] = {}
    for id in ids:
        if id in seen:
            break
        seen[id] = None
    return list(seen)


def _overlapping(
    readers: dict[Reader, list[int]], goes_round: bool, is_all: bool
) -> set[tuple[Reader, Reader]]:
    """Return the pairs of readers that share samples, if that is more than equal samples in the data explain.

    Copies in the data fall on one reader as readily as on two, but a wrong division puts them on two.
    """
    if goes_round:
        readers = {reader: _first_round(ids) for reader, ids in readers.items()}
    within = set[int]().union(*map(_repeated_in, readers.values()))
    places: dict[int, list[tuple[Reader, int]]] = defaultdict(list)
    for reader, ids in readers.items():
        for position, id in enumerate(ids):
            places[id].append((reader, position))
    shared = [found for id, found in places.items() if len(found) > 1 and id not in within]
    is_beyond_chance = not goes_round and len(shared) > BEYOND_CHANCE * (len(readers) - 1) * (len(within) + 1)
    # Part of an epoch shows few of its repeats. Neighbouring copies that were dealt out in turn do not count.
    scattered = sum(abs(found[0][1] - found[1][1]) > 1 for found in shared)
    are_many = len(shared) >= EQUAL_FILES_SHARE * len(places) or (
        not is_all and scattered >= FEWEST_BY_CHANCE
    )
    if 2 * len(shared) < len(places) and not (is_beyond_chance and are_many):
        return set()
    groups = {tuple(reader for reader, _ in found) for found in shared}
    return {pair for group in groups for pair in combinations(group, 2)}


def _is_padded(identity: SampleIdentity, epoch: Epoch, extra: int) -> bool:
    batch, by_rank = batch_size(epoch), list(map(identity.ids, epoch))
    last = {id for ids in by_rank for id in ids[-batch:]}
    repeated = _repeated_in([id for ids in by_rank for id in ids])
    return (
        len(epoch) > 1 and extra < len(epoch) * batch and repeated <= last and min(map(len, by_rank)) > batch
    )


def needs_reference(usage: Usage) -> bool:
    has_readers = usage.ranks * usage.loader.readers > 1
    return usage.loader.is_stream and has_readers and is_whole(usage.epochs[0]) and not _has_no_epoch(usage)


def _has_no_epoch(usage: Usage) -> bool:
    return usage.declares(Trait.RESAMPLED | Trait.FIXED_LENGTH)


def _missing(identity: SampleIdentity, reference: Usage | None, is_factory: bool) -> Iterator[Result]:
    usage = identity.usage
    if not (reference and is_whole(reference.epochs[0])):
        why = "a stream's size is unknown."
        if not is_factory:
            why += " Checking its factory would compare it with a pass of one worker."
        yield Unchecked(
            "missing", why if not _has_no_epoch(usage) else "the stream does not promise each sample."
        )
        return
    size = len(set(identity.ids(reference.epochs[0][0])))
    fewest = min(
        len({id for one in epoch for id in identity.ids(one)}) for epoch in filter(is_whole, usage.epochs)
    )
    readers = usage.ranks * usage.loader.readers
    if (missing := size - fewest) > 0:
        evidence = (
            f"{missing:,} of the {size:,} samples that a single worker delivers did not come in an epoch."
        )
        if missing < readers * batch_size(usage.epochs[0]):
            yield Finding(
                "missing", "note", f"{evidence} That is less than a batch for each worker.", DELIBERATE
            )
        else:
            fix = "Divide the stream once, into as many parts as all ranks have workers."
            yield Finding("missing", "fault", evidence, fix)
