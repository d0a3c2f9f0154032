"""Word the verdicts so that a result by proxy never reads as a judgement of the paper."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

DIRECT, PROXY = "direct", "proxy"
# In the order in which they are told: each outcome's tag, and the words after its count.
OUTCOMES = {
    "held": ("holds", "hold"),
    "failed": ("does not hold", "do not hold"),
    "recurred": ("recurred here", "recurred here"),
    "absent": ("did not recur here", "did not recur here"),
    "between": ("lies in between", "lie in between"),
    "open": ("is still open", "are still open"),
    "untested": ("was not tested", "were not tested"),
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
    return [f"{counts[one]} {OUTCOMES[one][counts[one] > 1]}" for one in outcomes if counts[one]]
