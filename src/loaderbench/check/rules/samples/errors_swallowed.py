"""Find a data set that hides its errors behind other samples."""

from collections.abc import Iterator

from loaderbench.check.facts import SwallowedErrors
from loaderbench.check.report import Finding, short_place
from loaderbench.check.rules.case import Case
from loaderbench.check.rules.usage import Result

FAULT_SHARE, FEWEST_FOR_A_FAULT = 0.05, 3
FIX = "Fix the cause, or take those samples out of the list beforehand. Then let the error through."


def check(case: Case) -> Iterator[Result]:
    of_stream = [note.errors for one in case.usage.epochs[0] for note in one.notes if note.errors]
    found = case.facts(SwallowedErrors) or of_stream
    loaded, hidden = sum(one.loaded for one in found), sum(one.hidden for one in found)
    if not hidden:
        return
    first = next(one for one in found if one.hidden)
    place = f" at {short_place(first.place)}" if first.place else ""
    evidence = (
        f"{hidden:,} of {loaded:,} samples that were tried, or {hidden / loaded:.0%}, failed and "
        "were replaced "
        f"or left out. The first{place}: {first.error}"
    )
    is_fault = hidden >= max(FEWEST_FOR_A_FAULT, FAULT_SHARE * loaded)
    yield Finding("errors_swallowed", "fault" if is_fault else "note", evidence, FIX)
