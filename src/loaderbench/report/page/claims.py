"""Set each of the paper's claims beside its figure, and say in a sentence how they fared."""

from typing import Any, NamedTuple

import pandas as pd

from loaderbench.analysis.claims.paper import REPORTED
from loaderbench.analysis.claims.wording import BY_PROXY, OUTCOMES, outcome_of, tallied
from loaderbench.report.page.findings import Takeaway, listed

Claim = dict[str, Any]


class Topic(NamedTuple):
    claims: list[Claim]
    picture: dict[str, Any] | None


def worded(claims: pd.DataFrame) -> list[Claim]:
    rows = claims.astype(object).where(claims.notna(), "").to_dict("records")
    return [row | {"outcome": outcome_of(row), "tag": OUTCOMES[outcome_of(row)].tag} for row in rows]


def topics(claims: list[Claim], pictures: list[dict[str, Any]]) -> list[Topic]:
    """Group the tested claims by their figures. Those without one come last."""
    left = [claim for claim in claims if claim["outcome"] != "untested"]
    found = []
    for picture in pictures:
        if own := [claim for claim in left if REPORTED[claim["claim"]].experiment == picture["experiment"]]:
            found.append(Topic(own, picture))
            left = [claim for claim in left if claim not in own]
    return [*found, Topic(left, None)] if left else found


def answer(claims: pd.DataFrame, *, has_gpu: bool) -> Takeaway:
    direct, by_proxy = tallied(claims, "held", "failed"), tallied(claims, "recurred", "absent")
    headline = f"Of the paper's {len(claims)} claims, {listed(direct or ['none is decided directly'])}."
    headline += f" By proxy, {listed(by_proxy)}." if by_proxy else ""
    others = tallied(claims, "between", "open", "untested")
    sentences = [f"Of the rest, {listed(others)}." if others else "", BY_PROXY if by_proxy else ""]
    sentences.append("" if has_gpu else "The paper trained on GPUs, and this run used none.")
    return Takeaway(headline, " ".join(filter(None, sentences)))
