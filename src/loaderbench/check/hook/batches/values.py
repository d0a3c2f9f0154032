"""Measure the values of a batch's inputs."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from loaderbench.check.facts import NotFinite, Values
from loaderbench.check.hook.fields import Fields, input_of, is_image, planes_of, thinned

SIDE, MOST_VALUES = 64, 10_000


def samples_in(columns: Fields, most: int) -> list[Fields]:
    """Return the first samples of a batch, with the fields that have as many entries as its first."""
    size = len(next(iter(columns.values()), ()))
    whole = {name: column for name, column in columns.items() if len(column) == size}
    return [{name: column[row] for name, column in whole.items()} for row in range(min(size, most))]


def values_of(sample: Fields) -> Values | None:
    if (name := input_of(sample)) is None or not (value := sample[name]).numel():
        return None
    if is_image(value):
        channels = thinned(planes_of(value), SIDE).flatten(1)
    else:
        channels = value.reshape(1, -1)[:, :MOST_VALUES].float().cpu()
    if not channels.isfinite().all():
        return None
    return Values(
        field=name,
        is_image=is_image(value),
        is_float=value.is_floating_point(),
        means=tuple(channels.mean(1).tolist()),
        spreads=tuple(channels.std(1, correction=0).tolist()),
        lowest=channels.min().item(),
        highest=channels.max().item(),
    )


def not_finite_in(columns: Fields, indexes: Sequence[int]) -> Iterator[NotFinite]:
    for name, column in columns.items():
        if isinstance(column, torch.Tensor) and _is_finite(column):
            continue
        if rows := [row for row, value in enumerate(column) if not _is_finite(value)]:
            known = [indexes[row] for row in rows] if len(indexes) == len(column) else []
            yield NotFinite(name, name == input_of(samples_in(columns, 1)[0]), known, len(rows))


def _is_finite(value: Any) -> bool:
    if not isinstance(value, torch.Tensor) or not value.is_floating_point():
        return True
    # A sum takes one pass and no memory, but it may overflow.
    return bool(value.sum().isfinite() or value.isfinite().all())
