"""Say whether the loader holds the training up, and where its time goes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from loaderbench.check.observations import (
    OVERHEAD,
    LoaderPass,
    ReceivedBatch,
    samples_per_s,
    seconds_of,
)
from loaderbench.check.report import Timing, Unchecked
from loaderbench.check.rules.usage import Usage
from loaderbench.check.settings import CheckSettings

FED_SHARE, SHOWN_SHARE, LARGE_OVERHEAD = 0.1, 0.005, 0.2
FEWEST_WAITS = 4


def measure(usage: Usage, settings: CheckSettings, made_at: str) -> Timing:
    has_step = bool(settings.consumer_ms) or not settings.is_factory
    timing = Timing(
        made_at=made_at,
        wait_share=_wait_share(usage) if has_step else None,
        is_upper_bound=any(one.uses_gpu for one in usage.epochs[0]),
        emulated_ms=settings.consumer_ms or None,
        samples_per_s=_speed_alone(usage, has_step),
        sample_ms=_stages(usage),
    )
    return replace(timing, is_upper_bound=timing.is_upper_bound or overhead_of(timing) > LARGE_OVERHEAD)


def is_fed(timing: Timing) -> bool:
    return timing.wait_share is not None and timing.wait_share < FED_SHARE


def overhead_of(timing: Timing) -> float:
    return timing.sample_ms.get(OVERHEAD, 0) / (sum(timing.sample_ms.values()) or 1)


def unchecked(usage: Usage, timing: Timing, settings: CheckSettings) -> Iterator[Unchecked]:
    if timing.wait_share is None:
        why = "an epoch has too few batches beyond those that are prefetched."
        if settings.is_factory and not settings.consumer_ms:
            why = "a factory has no step. Give its time with --consumer, or check the script."
        elif not usage.epochs[0][0].is_on_main_thread:
            why = "another thread than the step's fetches the batches."
        yield Unchecked("waiting", why)
    if timing.samples_per_s is None:
        yield Unchecked("speed alone", "the script or the stream ended too soon for it.")
    if overhead_of(timing) > LARGE_OVERHEAD and not is_fed(timing):
        yield Unchecked(
            "true speed",
            "samples this cheap are slowed by watching them, so the loader is faster than shown.",
        )


def _steady(one: LoaderPass) -> list[ReceivedBatch]:
    """Return the deliveries that followed a step and were not prefetched, in whole rounds of workers."""
    later = one.deliveries[one.loader.prefetched + 1 :]
    return one.loader.whole_rounds([delivery for delivery in later if delivery.step_s is not None])


def _by_rank(usage: Usage) -> list[list[ReceivedBatch]]:
    epochs = usage.epochs[1:] or usage.epochs  # a model's first steps tune and compile
    return [[delivery for one in passes for delivery in _steady(one)] for passes in zip(*epochs, strict=True)]


def step_ms(usage: Usage) -> float | None:
    """Return what the script's step takes for one sample."""
    timed = _by_rank(usage)[0]
    samples = sum(one.note.samples for one in timed)
    return 1000 * sum(one.step_s or 0 for one in timed) / samples if samples else None


def _wait_share(usage: Usage) -> float | None:
    """Return the largest of the ranks' shares, since all wait for the slowest."""
    by_rank = _by_rank(usage)
    if min(map(len, by_rank)) < FEWEST_WAITS or not usage.epochs[0][0].is_on_main_thread:
        return None
    return max(sum(one.wait_s for one in timed) / seconds_of(timed) for timed in by_rank)


def _speed_alone(usage: Usage, has_step: bool) -> float | None:
    for epoch in usage.epochs:
        if all(speeds := [one.alone_per_s or 0 for one in epoch]):
            return sum(speeds)
    by_rank = _by_rank(usage)
    if has_step or min(map(len, by_rank)) < FEWEST_WAITS:
        return None
    return sum(map(samples_per_s, by_rank))


def _stages(usage: Usage) -> dict[str, float]:
    """Return each stage's milliseconds a sample. A worker's first batch, its set-up, is left out."""
    first = usage.loader.readers
    notes = [note for epoch in usage.epochs for one in epoch for note in one.notes[first:] or one.notes]
    seconds: dict[str, float] = defaultdict(float)
    for note in notes:
        for stage, taken in note.stages.items():
            seconds[stage] += taken
    samples, least = max(1, sum(note.samples for note in notes)), SHOWN_SHARE * sum(seconds.values())
    dearest_first = sorted(seconds, key=lambda stage: (stage == OVERHEAD, -seconds[stage]))
    return {stage: 1000 * seconds[stage] / samples for stage in dearest_first if seconds[stage] > least}
