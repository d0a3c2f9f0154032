"""Word the claims' numbers and verdicts. A result by proxy must never read as a judgement of the paper."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from loaderbench.analysis.claims.cells import Values
from loaderbench.config.figures import DATASET_TITLES
from loaderbench.libraries import built_in

DIRECT, PROXY = "direct", "proxy"


class Wording(NamedTuple):
    tag: str  # beside a claim
    singular: str  # after the count 1
    plural: str


OUTCOMES = {
    "held": Wording("holds", "holds", "hold"),
    "failed": Wording("does not hold", "does not hold", "do not hold"),
    "recurred": Wording("recurred here", "recurred here", "recurred here"),
    "absent": Wording("did not recur here", "did not recur here", "did not recur here"),
    "between": Wording("lies in between", "lies in between", "lie in between"),
    "open": Wording("still open", "is still open", "are still open"),
    "untested": Wording("not tested", "was not tested", "were not tested"),
}
BY_PROXY = "A result by proxy rests on a stand-in for the paper's set-up, and does not refute the paper."


def tally(holds: Values) -> str:
    return f"{holds[:, 0].sum()} of {len(holds)}"


def listed(values: Mapping[str, Values], style: str = ".2f") -> str:
    return ", ".join(f"{name} {value[0]:{style}}" for name, value in values.items())


def with_interval(values: Values, style: str = ".2f", unit: str = "") -> str:
    """Return a number, and the interval that holds 95% of its draws."""
    draws = values[1:][np.isfinite(values[1:])]
    if not len(draws) or not np.isfinite(values[0]):
        return "no value"
    low, high = np.quantile(draws, [0.025, 0.975], method="nearest")
    value, lowest, highest = (
        f"{one:{style}}" for one in (values[0], min(low, values[0]), max(high, values[0]))
    )
    return f"{value}{unit}" + (f" ({lowest} to {highest})" if lowest != highest else "")


def with_intervals(values: Mapping[str, Values], preposition: str, style: str = ".2f", unit: str = "") -> str:
    """Return words such as "0.93 (0.9 to 0.96) for Torchdata, and ...", for libraries or data sets."""
    titles = (DATASET_TITLES.get(name) or built_in(name).label for name in values)
    numbers = (with_interval(value, style, unit) for value in values.values())
    *others, last = (f"{number} {preposition} {title}" for number, title in zip(numbers, titles, strict=True))
    return f"{', '.join(others)}, and {last}" if others else last


def counted(holds: Values) -> str:
    return with_interval(holds.sum(axis=0), "d", f" of {len(holds)}")


def outcome_of(claim: Mapping[Any, Any]) -> str:
    """Return the key in OUTCOMES of a row of claims.csv."""
    is_direct = claim["basis"] == DIRECT
    match claim["verdict"]:
        case "confirmed":
            return "held" if is_direct else "recurred"
        case "contradicted":
            return "failed" if is_direct else "absent"
        case "inconclusive":
            return "between" if claim["settled"] else "open"
    return "untested"


def is_of_the_paper(claims: pd.DataFrame) -> bool:
    """Tell whether a run bears on so many claims that it is worth reading as a test of the paper."""
    return bool((claims["verdict"] != "not testable").mean() > 0.5)


def tallied(claims: pd.DataFrame, *outcomes: str) -> list[str]:
    """Return a phrase such as "3 do not hold" for each of these outcomes that occurs."""
    counts = Counter(map(outcome_of, claims.to_dict("records")))
    phrases = []
    for outcome in outcomes:
        count, wording = counts[outcome], OUTCOMES[outcome]
        if count:
            phrases.append(f"{count} {wording.plural if count > 1 else wording.singular}")
    return phrases
