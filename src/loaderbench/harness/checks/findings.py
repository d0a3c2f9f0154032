"""Collect what the checks find, and tell a fault from bad luck."""

import math
from dataclasses import dataclass, field

# An honest loader trips one comparison no more often than this.
FALSE_ALARM = 1e-9


@dataclass
class Findings:
    faults: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # the checks that had too little to go on
    fault_in_brief: str = ""  # the first, in two or three words for a figure
    remark: str = ""  # what a reader of the speed must know of the checks


def can_tell(tries: int, chance: float) -> bool:
    """Tell whether so many tries could show anything, if an honest loader hits with this chance in each."""
    return chance**tries < FALSE_ALARM


def is_beyond_chance(hits: int, tries: int, chance: float) -> bool:
    """Make a binomial test. Importing scipy for it would take longer than all the checks do."""
    terms = (
        math.log(math.comb(tries, count)) + count * math.log(chance) + (tries - count) * math.log1p(-chance)
        for count in range(hits, tries + 1)
    )
    return sum(map(math.exp, terms)) < FALSE_ALARM
