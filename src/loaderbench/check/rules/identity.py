"""Tell a stream's samples apart, by their content or by what their decoder was given."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from loaderbench.check.observations import Item, LoaderPass
from loaderbench.check.rules.usage import Epoch, Usage, is_whole

Identify = Callable[[Item], Iterable[int]]
Reader = tuple[int, int]  # a rank and one of its workers
AGREEMENT, SOURCES_TOLERANCE = 0.9, 0.1


@dataclass(frozen=True)
class SampleIdentity:
    identify: Identify
    usage: Usage  # the run whose samples it tells apart
    is_sure: bool  # that a repeat would show
    is_fixed: bool = False  # the run had its generators fixed
    is_in_order: bool = True  # the ids come with their samples, and not ahead of them

    def ids(self, one: LoaderPass) -> list[int]:
        return ids_of(self.identify, one)

    def by_reader(self, epoch: Epoch) -> dict[Reader, list[int]]:
        found: dict[Reader, list[int]] = defaultdict(list)
        for one in epoch:
            for note in one.notes:
                found[one.rank, note.worker] += (id for item in note.items for id in self.identify(item))
        return found


def by_content(item: Item) -> Iterable[int]:
    return item.contents


def by_source(item: Item) -> Iterable[int]:
    return item.sources


def by_sources_together(item: Item) -> Iterable[int]:
    """Give one id to each sample's sources, such as an image and its mask."""
    each = len(item.sources) // len(item.contents)
    return [hash(frozenset(item.sources[row * each : (row + 1) * each])) for row in range(len(item.contents))]


def ids_of(identify: Identify, *passes: LoaderPass) -> list[int]:
    return [id for one in passes for note in one.notes for item in note.items for id in identify(item)]


def shared_content(first: Epoch, second: Epoch) -> float:
    contents = [set(ids_of(by_content, *epoch)) for epoch in (first, second)]
    return len(contents[0] & contents[1]) / max(1, min(map(len, contents)))


def epochs_agree(usage: Usage) -> bool:
    return len(usage.epochs) > 1 and shared_content(*usage.epochs[:2]) >= AGREEMENT


def is_random(usage: Usage) -> bool:
    """Tell whether loading draws numbers that may differ the next time.

    A generator that a sample makes from its own number draws alike in every epoch.
    """
    found = [draw for one in usage.epochs[0] for note in one.notes for draw in note.random_states]
    return any(not draw.is_made_for_it for draw in found) or (bool(found) and not epochs_agree(usage))


def source_identity(usage: Usage) -> SampleIdentity | None:
    items = [item for one in usage.epochs[0] for note in one.notes for item in note.items]
    ratios = {len(item.sources) / len(item.contents) for item in items}
    if len(ratios) == 1 and (ratio := ratios.pop()) and ratio.is_integer():
        return SampleIdentity(by_sources_together, usage, True)
    # A buffer decodes ahead. Far more sources than samples mean that some are decoded and thrown away.
    sources, samples = sum(len(item.sources) for item in items), sum(len(item.contents) for item in items)
    if sources and abs(sources - samples) <= SOURCES_TOLERANCE * samples:
        return SampleIdentity(by_source, usage, True, is_in_order=False)
    return None


def needs_fixed_generators(usage: Usage) -> bool:
    return (
        usage.loader.is_stream
        and is_random(usage)
        and is_whole(usage.epochs[0])
        and not source_identity(usage)
    )


def identity_of(usage: Usage, fixed: Usage | None) -> SampleIdentity:
    if not is_random(usage) and epochs_agree(usage):
        return SampleIdentity(by_content, usage, True)
    if sources := source_identity(usage):
        return sources
    if fixed and len(ids_of(by_content, *fixed.epochs[0])) == len(ids_of(by_content, *usage.epochs[0])):
        return SampleIdentity(by_content, fixed, epochs_agree(fixed), is_fixed=True)
    could_agree = len(usage.epochs) > 1 and all(map(is_whole, usage.epochs[:2]))
    return SampleIdentity(by_content, usage, not (is_random(usage) or could_agree))
