"""Find the transforms that a sample goes through, and which of them are random."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

from loaderbench.check.hook.dataset.subject import Subject
from loaderbench.check.hook.fields import fields_of, planes_of
from loaderbench.check.hook.hashing import digest
from loaderbench.check.hook.stages import Call, Trace

# A step that draws is tried under so many seeds, since it may change only one sample in five.
TRIES_IF_IT_DRAWS, TRIES = 16, 2


class TransformStep(NamedTuple):
    name: str
    is_random: bool
    states: frozenset[int]  # in which it found the generators that it drew from
    pictures: list[Any]  # the planes of those among its arguments


class StepTrace(Trace):
    """Calls each transform again on a copy of its arguments, to see whether it gives something else."""

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self.steps: list[TransformStep] = []
        self._generators, self._is_repeating = subject.generators, False

    def transform(self, name: str, call: Call, given: tuple[Any, ...]) -> Any:
        if self._is_repeating:
            return call()
        again, pictures = _repeater(call, given), _pictures_in(given)
        before, earlier = self._generators.states(), len(self.steps)
        result = call()
        after = self._generators.states()
        states = frozenset(state for state, now in zip(before, after, strict=True) if state != now)
        holds_random_step = any(step.is_random for step in self.steps[earlier:])
        tries = TRIES_IF_IT_DRAWS if states else TRIES
        is_random = not holds_random_step and self._varies(again, tries)
        self.steps.append(TransformStep(name, is_random, states, pictures))
        return result

    def _varies(self, again: Callable[[], Any], tries: int) -> bool:
        results, self._is_repeating = set(), True
        try:
            with self._generators.restored():
                for seed in range(tries):
                    self._generators.fix(seed)
                    results.add(digest(again()))
                    if len(results) > 1:
                        return True
        except Exception:  # its arguments cannot be copied, or used twice
            pass
        finally:
            self._is_repeating = False
        return False


def _repeater(call: Call, given: tuple[Any, ...]) -> Callable[[], Any]:
    """Return a function that makes the call with fresh copies of the given arguments."""
    try:
        kept = {id(one): copy.deepcopy(one) for one in given}
    except Exception:
        return lambda: None

    def fresh(argument: Any) -> Any:
        return copy.deepcopy(kept[id(argument)]) if id(argument) in kept else argument

    def again() -> Any:
        return call.func(*map(fresh, call.args), **{key: fresh(one) for key, one in call.keywords.items()})

    return again


def _pictures_in(given: tuple[Any, ...]) -> list[Any]:
    planes = map(planes_of, fields_of(given).values())
    return [one.clone() for one in planes if one is not None]


def steps_of(subject: Subject, key: Any, seed: int) -> list[TransformStep]:
    subject.load(key, seed, trace := StepTrace(subject))
    return trace.steps
