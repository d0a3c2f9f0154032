"""Say which decoders are right and which is the fastest, for a workload whose decoders are rivals."""

from collections import defaultdict
from typing import Any

import pandas as pd

from loaderbench.analysis.remarks import joined
from loaderbench.analysis.tables.rivals import has_rival_decoder
from loaderbench.analysis.tables.summary import format_speed
from loaderbench.report.grid import settings_and_rivals
from loaderbench.report.page.baseline import baseline_among, ratio_of, versus
from loaderbench.report.page.chart import Chart, bar_of, sorted_chart
from loaderbench.report.page.sentences import Takeaway, listed
from loaderbench.report.style import Style

OUTCOMES = {"invalid": "gave wrong frames, with no error, on", "failed": "failed on", "timeout": "hung on"}


def judged_decoders(cells: pd.DataFrame) -> pd.Series:
    """Tell which cells say something of a rival decoder. One that could not be installed does not."""
    return has_rival_decoder(cells) & cells["status"].isin(["ok", *OUTCOMES])


def decoder_findings(cells: pd.DataFrame, style: Style) -> list[Takeaway]:
    settings = settings_and_rivals(cells, style)
    by_rival: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, group in settings:
        for cell in group:
            by_rival[cell["rival"]][cell["status"]].append(name)
    right = [rival for rival, found in by_rival.items() if found.keys() == {"ok"}]
    where = f"in all {len(settings)} settings" if len(settings) > 1 else f"on {settings[0][0]}"
    if len(cells) < len(settings) * len(by_rival):
        where = "in every setting that was measured"
    subject = f"{'Only ' * (len(right) < len(by_rival))}{listed(right)}" if right else "No decoder"
    wrong = sum("invalid" in found for found in by_rival.values())
    detail = f"{wrong} of {len(by_rival)} gave wrong frames somewhere, and raised no error." if wrong else ""
    if remarks := joined(cells["remarks"]):
        detail += f" In some cells, {remarks}."
    takeaways = [Takeaway(f"{subject} gave the right frames {where}.", detail.strip())]
    for rival, found in by_rival.items():
        if faults := [
            f"{words} {listed(found[status])}" for status, words in OUTCOMES.items() if status in found
        ]:
            takeaways.append(Takeaway(f"{rival} {'; it '.join(faults)}."))
    return takeaways + [
        _fastest(name, ranked, style) for name, group in settings if (ranked := _ranked(group))
    ]


def decoder_chart(cells: pd.DataFrame, style: Style) -> Chart | None:
    """Return the speeds in the first setting."""
    name, group = settings_and_rivals(cells, style)[0]
    ranked, baseline = _ranked(group), baseline_among(group)
    bars = [
        bar_of(cell["rival"], style.colour(cell["library"]), cell)._replace(versus=versus(cell, baseline))
        for cell in ranked
    ]
    storage = style.name("storage", group[0]["storage"])
    caption = f"{style.unit.capitalize()}/s on {name} ({storage}), with 95% intervals"
    caption += f" and the ratio to {baseline['rival']}." if baseline else "."
    return sorted_chart(caption, bars, f"{style.unit}/s") if bars else None


def _ranked(group: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted((cell for cell in group if pd.notna(cell["median"])), key=lambda cell: -cell["median"])


def _fastest(setting: str, ranked: list[dict[str, Any]], style: Style) -> Takeaway:
    first, last, leaders = ranked[0], ranked[-1], [cell for cell in ranked if cell["best"]]
    names = listed(cell["rival"] for cell in leaders)
    if len(leaders) == 1:
        verdict = f"{names} is the {'fastest' if ranked[1:] else 'only one'} that is right"
    elif all(cell["standing"] == "equivalent" for cell in leaders):
        verdict = f"{names} are equivalent"
    else:
        verdict = f"it is undecided which of {names} is the fastest"
    detail = f"{first['rival']} reached {format_speed(first['median'])} {style.unit}/s"
    if last is not first:
        detail += f", {ratio_of(first, last)} the slowest, {last['rival']}"
    return Takeaway(f"On {setting}, {verdict}.", f"{detail}.")
