"""Watch the random generators that a data set may draw from."""

import contextlib
import random
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from loaderbench.check.hook.attributes import attributes_of
from loaderbench.check.hook.places import place_of, users_line
from loaderbench.check.observations import GeneratorState, Owner


class Generator(NamedTuple):
    """Gives one interface to the generators of Python, NumPy and torch."""

    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]
    seed: Callable[[int], object]
    owner: Owner = Owner()

    def state_hash(self) -> int:
        state = self.get_state()
        if isinstance(state, tuple):  # Python's
            return hash(state[1])
        if isinstance(state, dict):  # NumPy's
            parts = (state.get("has_uint32", 0), state.get("buffer_pos", 0), *state["state"].values())
            return hash(tuple(part if isinstance(part, int) else zlib.crc32(part) for part in parts))
        return zlib.crc32(state.numpy())


def as_generator(one: Any) -> Generator | None:
    numpy = sys.modules.get("numpy.random")
    if isinstance(one, random.Random) and not isinstance(one, random.SystemRandom):
        return Generator(one.getstate, one.setstate, one.seed)
    if isinstance(one, sys.modules["torch"].Generator):
        return Generator(one.get_state, one.set_state, one.manual_seed)
    if numpy and isinstance(one, numpy.RandomState):
        return Generator(lambda: one.get_state(legacy=False), one.set_state, one.seed)
    if numpy and isinstance(one, numpy.Generator):
        bits = one.bit_generator
        return Generator(
            lambda: bits.state,
            lambda state: setattr(bits, "state", state),
            lambda seed: setattr(bits, "state", type(bits)(seed).state),
        )
    return None


def global_generators() -> list[Any]:
    found = [vars(random)["_inst"], sys.modules["torch"].default_generator]
    if "numpy" in sys.modules:
        found.append(sys.modules["numpy"].random.mtrand._rand)
    return found


def _owners_in(parts: list[Any], module: Any) -> dict[int, Owner]:
    """Say, by each object's id, what holds it. The nearest holder wins, so that is a `Compose` if any is."""
    owners = {}
    for name, value in attributes_of(module).items():
        owners[id(value)] = Owner(f"The global `{name}`", is_copied=True)
    for part in reversed(parts):
        kind = type(part)
        place = place_of(kind)
        library = "" if place else str(kind.__module__).partition(".")[0]
        for name, value in attributes_of(part).items():
            owners[id(value)] = Owner(f"`{name}` of {kind.__name__} ({place or library})", True, library)
    return owners | dict.fromkeys(map(id, global_generators()), Owner())


class Generators:
    """Holds the global generators, and those of a data set's parts, their classes and its module."""

    def __init__(self, parts: list[Any]) -> None:
        module = sys.modules.get(type(parts[0]).__module__)
        shared = [*attributes_of(module).values(), *vars(type(parts[0])).values()]
        candidates = {id(one): one for one in (*global_generators(), *parts, *shared)}
        owners = _owners_in(parts, module)
        found = ((as_generator(one), owners.get(key, Owner())) for key, one in candidates.items())
        self._known = [generator._replace(owner=owner) for generator, owner in found if generator]
        self._before: list[tuple[Generator, int]] = []

    def states(self) -> list[int]:
        return [generator.state_hash() for generator in self._known]

    def mark(self) -> None:
        """Take the present states as those to compare with."""
        self._before = list(zip(self._known, self.states(), strict=True))

    def add_for_now(self, made: Any) -> None:
        """Also watch a generator that was made or seeded while this sample was loaded."""
        if generator := as_generator(made):
            owner = Owner(f"A generator that is seeded at {users_line()}")
            self._before.append((generator._replace(owner=owner), generator.state_hash()))

    def moved(self) -> list[GeneratorState]:
        """Return the states of those that have moved since the mark, and mark again."""
        after = [(generator, generator.state_hash()) for generator, _ in self._before]
        moved: dict[int, GeneratorState] = {}
        for number, (generator, state) in enumerate(after):
            if state != self._before[number][1]:
                moved.setdefault(state, GeneratorState(state, generator.owner, number >= len(self._known)))
        self._before = after[: len(self._known)]
        return list(moved.values())

    def fix(self, seed: int) -> None:
        for generator in self._known:
            generator.seed(seed)
        self.mark()

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        states = [(generator, generator.get_state()) for generator in self._known]
        try:
            yield
        finally:
            for generator, state in states:
                generator.set_state(state)
