"""Set an epoch that was stopped and resumed twice against one that was not."""

from collections import Counter
from collections.abc import Iterator

from loaderbench.check.observations import LoaderPass, PassPurpose, Trait
from loaderbench.check.report import Finding, Unchecked
from loaderbench.check.rules.identity import SampleIdentity
from loaderbench.check.rules.usage import Result, Usage, is_whole

PIECES = (PassPurpose.FIRST_PIECE, PassPurpose.SECOND_PIECE, PassPurpose.LAST_PIECE)
FIX = (
    "Save and restore all that decides the order: the sampler's seed, the epoch, the place and any "
    "shuffle buffer."
)
STATEFUL = "Torchdata's `StatefulDataLoader` does so for `shuffle=True` and `DistributedSampler`."
RESTARTS = (
    "It starts again from its beginning. The data set needs a `state_dict` and a `load_state_dict` that keep "
    "its place, and `__iter__` must go on from there."
)
LATEST_RELEASE = (
    "`datasets` keeps this state itself. Its release 5.0 starts again from the beginning, so upgrade it."
)
LOST_BUFFER = (
    "The buffer of `datasets`' `shuffle` is not saved, so its samples are lost at each resume. Shuffle the "
    "files beforehand and keep the buffer small, or shuffle a map-style data set before "
    "`to_iterable_dataset`."
)


def check(usage: Usage, identity: SampleIdentity | None) -> Iterator[Result]:
    usual, pieces = usage.epochs[0], [one for phase in PIECES for one in usage.resumed.get(phase, ())]
    knows_ids = not identity or (identity.is_sure and identity.is_in_order and not identity.is_fixed)
    is_exact = knows_ids and not usage.declares(Trait.REPLACEMENT | Trait.REPEATS | Trait.RESAMPLED)
    expected, got = (
        Counter(id for one in passes for id in _ids(one, identity)) for passes in (usual, pieces)
    )
    total, size = got.total(), expected.total()
    is_all = is_whole(usual) and is_whole(usage.resumed.get(PassPurpose.LAST_PIECE, []))
    if is_all and is_exact:
        replayed, skipped = (total - len(got)) - (size - len(expected)), len(expected) - len(got)
    elif is_all:
        replayed, skipped = total - size, size - total
    else:  # what the earlier pieces gave must not come again, unless the stream repeats itself anyway
        replayed, skipped = (total - len(got)) * (is_exact and size == len(expected)), 0

    later = sum(len(_ids(one, identity)) for one in usage.resumed.get(PassPurpose.AFTER_RESUME, ()))
    sizes = {sum(len(_ids(one, identity)) for one in epoch) for epoch in usage.epochs}
    if is_all and not is_exact and len(sizes) > 1:
        yield Unchecked("resume", "the epochs differ in length, and their samples cannot be matched.")
    elif replayed > 0 or skipped > 0:
        evidence = (
            f"An epoch of {size:,} samples that was saved and resumed twice gave {total:,}: "
            f"{max(0, replayed):,} were replayed and {max(0, skipped):,} skipped."
        )
        yield Finding("resume", "fault", evidence, _fix(usage, identity, skipped))
    elif is_all and len(sizes) == 1 and later != size:
        evidence = f"The epoch after a resumed one gave {later:,} samples, and not {size:,}."
        yield Finding("resume", "fault", evidence, "Use a restored place for one epoch only.")
    elif not (is_all and is_exact):
        why = (
            "only the number of samples could be compared."
            if is_all
            else "the epoch was not read to its end."
        )
        yield Unchecked("resume", why)


def _fix(usage: Usage, identity: SampleIdentity | None, skipped: int) -> str:
    first, last = (
        [id for one in usage.resumed.get(phase, [])[:1] for id in _ids(one, identity)]
        for phase in (PIECES[0], PIECES[-1])
    )
    if usage.loader.library == "datasets":
        return LOST_BUFFER if skipped > 0 else LATEST_RELEASE
    if usage.loader.is_stream and len(set(first)) > 1 and last[: len(first)] == first:
        return RESTARTS
    return FIX if usage.loader.is_stream or usage.loader.kind == "StatefulDataLoader" else f"{FIX} {STATEFUL}"


def _ids(one: LoaderPass, identity: SampleIdentity | None) -> list[int]:
    if identity:
        return identity.ids(one) if identity.is_in_order else [0] * one.loaded_samples
    if not one.plan:
        return [index for note in one.notes for index in note.indexes]
    caught_up = sum(delivery.note.samples for delivery in one.deliveries if delivery.is_catch_up)
    return list(one.plan.indexes[caught_up:])
