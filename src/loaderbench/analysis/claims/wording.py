"""Word the verdicts so that a result by proxy never reads as a judgement of the paper."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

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
