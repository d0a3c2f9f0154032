"""Load a few samples under several seeds, and see what changes."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from loaderbench.check.facts import ChangedInPlace, Variation
from loaderbench.check.hook.dataset.forks import in_a_fork
from loaderbench.check.hook.dataset.steps import TransformStep
from loaderbench.check.hook.dataset.subject import Subject, within
from loaderbench.check.hook.fields import Fields, fields_of, image_and_mask, is_image
from loaderbench.check.hook.hashing import digest

SEEDS, SECONDS, PATIENCE_S = 8, 1.5, 10
SMALLEST_VIEW = 64  # values


def reloads_of(subject: Subject) -> list[list[Fields]]:
    """Return each of a few samples under each seed."""
    keys = within(SECONDS, subject.sound_keys, at_least=2)
    return [[_copied(subject.load(key, seed)) for seed in range(SEEDS)] for key in keys]


def _copied(sample: Any) -> Fields:
    fields = fields_of(sample)
    return {name: one.clone() if isinstance(one, torch.Tensor) else one for name, one in fields.items()}


def varying_fields(reloads: list[Fields]) -> set[str]:
    return {name for name in reloads[0] if len({digest(fields.get(name)) for fields in reloads}) > 1}


def variation_of(by_sample: list[list[Fields]], steps: list[list[TransformStep]]) -> Variation:
    varying, first = list(map(varying_fields, by_sample)), by_sample[0][0]
    varied = set().union(*varying)
    pair = image_and_mask(first)
    mask = pair[1] if pair else None
    views = {name: count for name, value in first.items() if name != mask and (count := _views_in(value))}
    others = [name for name in first if name not in views and not isinstance(first[name], str)]
    return Variation(
        loaded=len(by_sample),
        varied=sum(map(bool, varying)),
        random_steps=tuple(dict.fromkeys(step.name for load in steps for step in load if step.is_random)),
        views=sum(views.values()),
        has_target=any(name == mask or "box" in name or name not in varied for name in others),
        is_in_floats=not varied.isdisjoint(views),
        is_in_image=any(is_image(first[name]) for name in varied & views.keys()),
    )


def _views_in(value: Any) -> int:
    """Count the images or signals in a field. A stack of images may be the views of one."""
    if not isinstance(value, torch.Tensor) or value.numel() < SMALLEST_VIEW:
        return 0
    if value.ndim == 4 and value.shape[1] == 3 and is_image(value[0]):
        return len(value)
    return int(value.is_floating_point() or is_image(value))


def changes_in_place(subject: Subject) -> Iterator[ChangedInPlace]:
    """Find a sample that loading it changes, and loading another does not.

    An unknown generator or a buffer of earlier samples also makes two loads differ, but whatever was loaded
    between them. Forks give each of those trials the same start.
    """
    keys = subject.sound_keys  # these have been loaded once, which has filled any cache
    for other, key in within(SECONDS, zip(keys[::2], keys[1::2], strict=False)):
        if not _changed_fields(_after_loading(subject, other, other)):  # this spares most data sets the forks
            continue
        own, after_other = (
            list(in_a_fork(partial(_after_loading, subject, key, between), PATIENCE_S))
            for between in (key, other)
        )
        if (changed := _changed_fields(own)) and after_other[-1] == own[0]:
            yield ChangedInPlace(str(subject.row_of(key)), changed[0])
            return


def _after_loading(subject: Subject, key: Any, between: Any) -> list[dict[str, int]]:
    """Return the hashes of several loads of `between`, and then those of the sample under the first seed."""
    # An odd number of loads, so that a flip in place does not undo itself.
    return [*(_hashes(subject, between, seed) for seed in range(SEEDS - 1)), _hashes(subject, key, 0)]


def _changed_fields(loads: list[dict[str, int]]) -> list[str]:
    return [name for name in loads[0] if loads[0][name] != loads[-1].get(name)]


def _hashes(subject: Subject, key: Any, seed: int) -> dict[str, int]:
    sample = subject.load(key, seed)
    hashes = {name: digest(value) for name, value in fields_of(sample).items()}
    with contextlib.suppress(Exception):  # it may need a whole batch
        subject.collate([sample])  # which may pad or mask the stored sample
    return hashes
