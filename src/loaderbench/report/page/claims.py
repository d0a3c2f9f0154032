"""Set each of the paper's claims beside its figure, and say in a sentence how they fared."""

from itertools import groupby
from typing import Any, NamedTuple

import pandas as pd

from loaderbench.analysis.claims.paper import REPORTED
from loaderbench.analysis.claims.wording import OUTCOMES, outcome_of, tallied
from loaderbench.report.page.sentences import Takeaway, listed

Claim = dict[str, Any]


class Topic(NamedTuple):
    claims: list[Claim]
    picture: dict[str, Any] | None
    is_repeat: bool = False  # whether an earlier topic shows the picture


def worded(claims: pd.DataFrame) -> list[Claim]:
    rows = claims.astype(object).where(claims.notna(), "").to_dict("records")
    return [row | {"outcome": outcome_of(row), "tag": OUTCOMES[outcome_of(row)].tag} for row in rows]


def topics(claims: list[Claim], pictures: list[dict[str, Any]]) -> list[Topic]:
    """Group the tested claims, in their order, where neighbours share a figure."""
    by_experiment = {picture["experiment"]: picture for picture in reversed(pictures)}
    tested = (claim for claim in claims if claim["outcome"] != "untested")
    found: list[Topic] = []
    for picture, own in groupby(tested, lambda claim: by_experiment.get(REPORTED[claim["claim"]].experiment)):
        found.append(Topic(list(own), picture, any(topic.picture is picture for topic in found)))
    return found


def answer(claims: pd.DataFrame, *, has_gpu: bool) -> Takeaway:
    direct, by_proxy = tallied(claims, "held", "failed"), tallied(claims, "recurred", "absent")
    outcomes = listed(direct or ["none is decided directly"])
    headline = f"Of a 2022 paper's {len(claims)} claims about data loaders, {outcomes}."
    headline += f" By proxy, {listed(by_proxy)}." if by_proxy else ""
    others = tallied(claims, "between", "open", "untested")
    sentences = [f"Of the rest, {listed(others)}." if others else ""]
    sentences.append("" if has_gpu else "The paper trained on GPUs, and this run used none.")
    return Takeaway(headline, " ".join(filter(None, sentences)))
