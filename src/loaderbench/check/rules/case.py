"""Give a rule one loader, with all that it may be judged against."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from loaderbench.check.observations import (
    Observations,
    OfLoader,
    is_named_for_training_data,
    is_named_for_validation,
)
from loaderbench.check.rules.usage import Usage, usages_in

Fact = TypeVar("Fact")


@dataclass(frozen=True)
class Case:
    usage: Usage
    seen: Observations
    usages: list[Usage]

    def facts(self, kind: type[Fact], usage: Usage | None = None) -> list[Fact]:
        """Return the facts of a kind about this loader's batches and its data set, or another's."""
        return [fact for _, fact in self.facts_by_rank(kind, usage or self.usage)]

    def fact(self, kind: type[Fact], usage: Usage | None = None) -> Fact | None:
        return next(iter(self.facts(kind, usage)), None)

    def facts_by_rank(self, kind: type[Fact], usage: Usage) -> Iterator[tuple[int, Fact]]:
        for one in usage.passes:
            yield from ((one.rank, fact) for fact in one.facts if isinstance(fact, kind))
        for about in self.general_facts(OfLoader):
            if about.name == usage.loader.name and isinstance(about.fact, kind):
                yield about.rank, about.fact

    def general_facts(self, kind: type[Fact]) -> list[Fact]:
        return [fact for fact in self.seen.facts if isinstance(fact, kind)]

    @property
    def is_training_loader_again(self) -> bool:
        """Tell whether this is a training loader that the script also reads for something else."""
        names = {usage.loader.name for usage in self.usages if usage.is_training}
        return not self.usage.is_training and self.usage.loader.name in names

    @cached_property
    def validated(self) -> list[Usage]:
        """Return the training loaders whose model this one scores. It is empty if this is no validation."""
        if self.usage.is_training or self.is_training_loader_again:
            return []
        training = [usage for usage in self.usages if usage.is_training]
        if follows := next((one.follows for one in self.usage.passes if one.follows), None):
            return [usage for usage in training if usage.loader.name in follows]
        # Before the first step, a loader without such a name more likely gathers statistics.
        return training[:1] if is_named_for_validation(self.usage.loader.title) else []

    def other_validations(self) -> list["Case"]:
        others = (Case(usage, self.seen, self.usages) for usage in self.usages if usage is not self.usage)
        return [case for case in others if case.validated]

    @property
    def scores_training_data(self) -> bool:
        """Tell whether its name says that it goes through training data, as `train_eval_loader` does."""
        return is_named_for_training_data(self.usage.loader.title)


def cases_in(seen: Observations) -> list[Case]:
    usages = usages_in(seen)
    return [Case(usage, seen, usages) for usage in usages]
