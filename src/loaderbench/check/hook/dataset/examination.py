"""Examine a loader's data set once, in a fork, and log what that shows."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from loaderbench.check.facts import Pipeline, SwallowedErrors
from loaderbench.check.hook.dataset.classes import Classes, class_names_of
from loaderbench.check.hook.dataset.colours import colours_of
from loaderbench.check.hook.dataset.footprint import python_objects_in
from loaderbench.check.hook.dataset.forks import in_a_fork
from loaderbench.check.hook.dataset.inputs import InputTrace, following_files
from loaderbench.check.hook.dataset.masks import misalignments
from loaderbench.check.hook.dataset.steps import TransformStep, steps_of
from loaderbench.check.hook.dataset.subject import Subject, within
from loaderbench.check.hook.dataset.survey import is_rich, surveys
from loaderbench.check.hook.dataset.variation import changes_in_place, reloads_of, variation_of
from loaderbench.check.hook.errors import ErrorWatch
from loaderbench.check.hook.fields import Fields, fields_of, input_of, planes_of
from loaderbench.check.hook.indexes import length_of
from loaderbench.check.hook.obstacles import noting_failure
from loaderbench.check.hook.places import place_of
from loaderbench.check.hook.rank import OpenPass
from loaderbench.check.observations import OfLoader, log_fact

SPREAD_SAMPLES, SPREAD_S, COLOURED_SAMPLES = 256, 2, 48
PATIENCE_S = 30
WHAT = "the data set's samples under other seeds"


def examine(loader: Any, keys: list[Any], current: OpenPass) -> None:
    settings, seen = current.rank.settings, current.seen
    # A factory has one loader, so nothing can leak. Only a survey differs from rank to rank.
    parts: dict[str, Callable[[Subject], Iterable[Any]]] = {} if settings.is_factory else {"leak": surveys}
    if seen.rank == 0:
        parts = {
            "changed_in_place": changes_in_place,
            "errors_swallowed and classes_differ": _spread_samples,
            "validation_augmented and mask_misaligned": _under_seeds,
            "memory_growth": lambda subject: [python_objects_in(subject.parts)],
            **parts,
        }

    def in_the_fork() -> Iterator[Any]:
        with noting_failure(settings.folder, WHAT), following_files():
            subject = Subject(loader, keys)
            for what, part in parts.items():
                with noting_failure(settings.folder, what):
                    yield from part(subject)

    with noting_failure(settings.folder, WHAT):
        for fact in in_a_fork(in_the_fork, PATIENCE_S) if parts else ():
            if fact is not None:
                log_fact(settings.folder, OfLoader(seen.loader.name, seen.rank, fact))


def _under_seeds(subject: Subject) -> Iterator[Any]:
    if not subject.sound_keys:
        return
    keys = within(1, subject.sound_keys[:4])
    steps = [steps_of(subject, key, seed) for seed, key in enumerate(keys)]
    yield _pipeline_of(subject, steps)
    reloads = reloads_of(subject)
    yield variation_of(reloads, steps)
    yield from misalignments(reloads, steps)


def _pipeline_of(subject: Subject, steps: list[list[TransformStep]]) -> Pipeline:
    sample = subject.load(subject.sound_keys[0], 0, trace := InputTrace())
    names = tuple(dict.fromkeys(step.name for load in steps for step in load))
    normalisers = [part for part in subject.parts if type(part).__name__ == "Normalize"]
    constants = {_constants_of(part) for part in normalisers}
    return Pipeline(
        steps=names,
        normalisation=constants.pop() if len(constants) == 1 and "Normalize" in names else None,
        place=place_of(type(subject.base).__getitem__),
        decodes_pictures=colours_of(fields_of(sample), trace.inputs) is not None,
        holds_data=any(one.path for one in trace.inputs) or _stores_samples(subject),
        are_samples_rich=is_rich(sample),
        class_names=class_names_of(subject.base),
    )


def _stores_samples(subject: Subject) -> bool:
    """Tell whether it holds more for each sample than a label or a seed."""
    for part in subject.parts[1:]:
        if (length_of(part) or 0) >= len(subject.keys):
            is_plain = isinstance(part, list | tuple) or hasattr(part, "__array_interface__")
            if not (is_plain or isinstance(part, torch.Tensor)) or is_rich(part[0]):
                return True
    return False


def _constants_of(normaliser: Any) -> Any:
    given = [getattr(normaliser, name, None) for name in ("mean", "std")]
    if any(one is None for one in given):
        return None
    return tuple(tuple(round(x, 4) for x in torch.as_tensor(one).flatten().tolist()) for one in given)


def _spread_samples(subject: Subject) -> Iterator[Any]:
    """Load samples from all over the epoch, for their errors, their classes and their colours."""
    classes, loaded, hidden = Classes(subject), 0, list[tuple[str, str]]()
    for key in within(SPREAD_S, subject.keys[:SPREAD_SAMPLES], at_least=8):
        watch, trace = ErrorWatch(), InputTrace()
        try:
            with watch.watching():
                fields = fields_of(subject.load(key, loaded, trace))
        except Exception:  # this one is not hidden
            continue
        loaded += 1
        if _is_hidden(watch, fields):
            hidden.append((watch.error or "a sample is None", watch.place))
            continue
        classes.add(key, fields, [one.path for one in trace.inputs if one.path])
        if loaded <= COLOURED_SAMPLES:
            yield colours_of(fields, trace.inputs)
    if hidden:
        yield SwallowedErrors(loaded, len(hidden), *hidden[0])
    yield classes.numbers()


def _is_hidden(watch: ErrorWatch, fields: Fields) -> bool:
    """Tell whether the sample is another one, a placeholder or nothing."""
    if all(value is None for value in fields.values()):
        return bool(fields or watch.error)
    if not watch.error:
        return False
    if watch.is_replaced or next(iter(fields.values())) is None:
        return True
    if (name := input_of(fields)) is None:
        return False
    planes = planes_of(fields[name])
    channels = fields[name].reshape(1, -1) if planes is None else planes.flatten(1)
    return bool(channels.numel() > 1 and (channels == channels[:, :1]).all())
