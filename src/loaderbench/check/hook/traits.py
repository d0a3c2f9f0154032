"""Find what a loader, and the code that reads it, declare about themselves."""

import re
import sys
from functools import reduce
from operator import or_
from typing import Any

from loaderbench.check.hook.attributes import attributes_of, reachable
from loaderbench.check.hook.indexes import length_of
from loaderbench.check.hook.places import callers
from loaderbench.check.observations import Trait

CLASS_NAMES = {
    Trait.REPLACEMENT: re.compile(r"(Weighted|[Bb]alanced)\w*Sampler"),
    Trait.REPEATS: re.compile(r"RASampler|RepeatAug|RepeatFactor"),
    Trait.RESAMPLED: re.compile(r"Resampled"),
    Trait.SUBSET: re.compile(r"Skip\w*Sampler"),
    Trait.FIXED_LENGTH: re.compile(r"Repeat(Examples|MapDataset|IterDataset)"),
    Trait.DISPATCHED: re.compile(r"DataLoaderDispatcher"),
}
FRAMEWORKS = {
    "transformers.trainer": Trait.TRAINER,
    "lightning.": Trait.LIGHTNING,
    "pytorch_lightning.": Trait.LIGHTNING,
    "accelerate.": Trait.ACCELERATE,
}
NEAREST_CALLERS = 12
TRAITS = "_loaderbench_traits"  # of the check's own stand-ins


def traits_of(loader: Any, is_stream: bool) -> Trait:
    if is_stream:
        parts = list(reachable(loader.dataset))
    else:
        parts = list(reachable(loader.batch_sampler, loader.sampler, besides=loader.dataset))
    traits = reduce(or_, map(_declared, parts), Trait.DROP_LAST if loader.drop_last else Trait(0))
    if not is_stream and _chooses_a_subset(loader, parts):
        traits |= Trait.SUBSET
    return traits


def _declared(part: Any) -> Trait:
    values = {name: value for name, value in attributes_of(part).items() if type(value) in (bool, int, str)}
    counts = {name: value for name, value in values.items() if type(value) is int}
    source_size = length_of(attributes_of(part).get("data_source")) or sys.maxsize
    declared = {
        Trait.REPLACEMENT: values.get("replacement") is True,
        Trait.REPEATS: max(counts.get("num_repeats", 1), counts.get("repetitions", 1)) > 1
        or counts.get("_num_samples", 0) > source_size,
        Trait.RESAMPLED: values.get("resampled") is True
        or values.get("stopping_strategy") == "all_exhausted",
        Trait.FIXED_LENGTH: counts.get("nsamples", 0) > 0 or counts.get("repetitions", 1) != 1,
        Trait.DROP_LAST: values.get("drop_last") is True,
        Trait.DISTRIBUTED: "num_replicas" in counts,
        Trait.DIVIDED: counts.get("num_replicas", 1) > 1,
    }
    given: Trait = attributes_of(part).get(TRAITS, Trait(0))
    named = [trait for trait, pattern in CLASS_NAMES.items() if pattern.search(type(part).__name__)]
    return reduce(or_, [*named, *(trait for trait in declared if declared[trait])], given)


def _chooses_a_subset(loader: Any, parts: list[Any]) -> bool:
    data = sys.modules["torch"].utils.data
    return (not isinstance(loader.sampler, data.Sampler) and hasattr(loader.sampler, "__getitem__")) or any(
        isinstance(part, data.SubsetRandomSampler | data.WeightedRandomSampler)
        or (isinstance(part, data.RandomSampler) and part._num_samples is not None)
        for part in parts
    )


def traits_of_callers() -> Trait:
    """Return what the stages that wrap a loader, and now ask it for a batch, do with its batches."""
    traits = Trait(0)
    for frame, _ in zip(callers(), range(NEAREST_CALLERS), strict=False):
        traits |= _declared(frame.f_locals.get("self")) & (Trait.FIXED_LENGTH | Trait.DISPATCHED)
        module = frame.f_globals.get("__name__", "")
        traits |= next((FRAMEWORKS[name] for name in FRAMEWORKS if module.startswith(name)), Trait(0))
        if frame.f_code.co_name.strip("_") == "shuffle":
            traits |= Trait.SHUFFLED_LATER
    return traits
