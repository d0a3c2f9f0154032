"""Give each sample of an epoch a hash that does not depend on its augmentation, to find leaks by."""

import contextlib
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

from loaderbench.check.facts import Route, Survey
from loaderbench.check.hook.dataset.inputs import Input, InputTrace, Reached
from loaderbench.check.hook.dataset.subject import Subject, within
from loaderbench.check.hook.fields import fields_of
from loaderbench.check.hook.hashing import digest, file_digest, path_digest, source_digest
from loaderbench.check.hook.stages import tracing

SECONDS = 2.5  # for each way of hashing
# So many numbers or characters make a sample more than an index or a flag.
FEWEST_NUMBERS, FEWEST_CHARACTERS = 4, 8


def is_rich(sample: Any) -> bool:
    values = list(fields_of(sample).values())
    numbers = sum(one.numel() if isinstance(one, torch.Tensor) else isinstance(one, float) for one in values)
    characters = sum(len(one) for one in values if isinstance(one, str | bytes))
    return numbers >= FEWEST_NUMBERS or characters >= FEWEST_CHARACTERS


def surveys(subject: Subject) -> Iterator[Survey]:
    """Hash by files if each sample has its own. Otherwise try every way, as another loader may lack one."""
    keys = subject.sound_keys[:4]
    if len(keys) < 2:
        return
    place, is_file = _telling_input(subject, keys)
    if place is not None and is_file:
        inputs = (_input_at(subject, place, key) for key in within(SECONDS, subject.keys))
        paths = [one.path for one in inputs if one and one.path]
        yield Survey("path", array("q", map(path_digest, paths)), len(subject.keys))
        yield _survey(subject, "file", file_digest, paths)
        return
    if place is not None:
        yield _survey(subject, "input", lambda key: _hash_of(_input_at(subject, place, key)), subject.keys)
    if (stored := _stored_samples(subject)) is not None:
        yield _survey(subject, "stored", lambda key: digest(stored[subject.row_of(key)]), subject.keys)
    hashes = [[digest(subject.load(key, seed)) for key in keys] for seed in range(4)]
    if is_rich(subject.load(keys[0])) and all(one == hashes[0] for one in hashes):
        yield _survey(subject, "sample", lambda key: digest(subject.dataset[key]), subject.keys)


def _survey(subject: Subject, route: Route, hash_of: Callable[[Any], int | None], keys: list[Any]) -> Survey:
    hashes = array("q")
    for key in within(SECONDS, keys):
        with contextlib.suppress(Exception):  # a sample that fails is not compared
            if (found := hash_of(key)) is not None:
                hashes.append(found)
    return Survey(route, hashes, len(subject.keys))


def _hash_of(given: Input | None) -> int | None:
    return given and source_digest(given.path or given.value)


def _inputs_of(subject: Subject, key: Any, seed: int) -> list[Input]:
    subject.load(key, seed, trace := InputTrace())
    return trace.inputs


def _telling_input(subject: Subject, keys: list[Any]) -> tuple[int | None, bool]:
    """Return which of a load's inputs tells samples apart under any seed, and whether it is a file."""
    first, second = ([_inputs_of(subject, key, seed) for key in keys] for seed in (0, 1))
    telling: dict[int, Input] = {}
    for place in range(min(map(len, first + second))):
        hashes = [[_hash_of(inputs[place]) for inputs in loads] for loads in (first, second)]
        if hashes[0] == hashes[1] and None not in hashes[0] and 2 * len(set(hashes[0])) > len(keys):
            telling[place] = first[0][place]
    paths = {place: Path(one.path) for place, one in telling.items() if one.path}
    # The largest file is the image, and not its label.
    sizes = {place: path.stat().st_size for place, path in paths.items() if path.is_file()}
    if sizes:
        return max(sizes, key=sizes.__getitem__), True
    values = (place for place, one in telling.items() if hasattr(one.value, "read") or is_rich(one.value))
    return next(values, None), False


def _input_at(subject: Subject, place: int, key: Any) -> Input | None:
    """Begin to load a sample, and stop at that input, which takes microseconds."""
    load = partial(subject.dataset.__getitem__, key)
    with tracing(trace := InputTrace(place + 1)), contextlib.suppress(Reached, Exception):
        load()
    return trace.inputs[place] if len(trace.inputs) > place else None


def _stored_samples(subject: Subject) -> Any:
    """Return the array that holds the samples, if one is larger than all others."""
    arrays = [one for one in subject.columns if hasattr(one, "nbytes") and getattr(one, "ndim", 0) > 1]
    sizes = [one.nbytes for one in arrays]
    if not arrays or sizes.count(max(sizes)) > 1:
        return None
    largest = arrays[sizes.index(max(sizes))]
    return largest if is_rich(largest[0]) else None
