"""Name what the advice left out, and the reasons to doubt it."""

from typing import Any

import pandas as pd

from loaderbench.advise.advice_text import remarks_on
from loaderbench.advise.choice import AFTER_A_FIX, Setup, faults_in
from loaderbench.advise.question import Question
from loaderbench.libraries import BASELINE, built_in
from loaderbench.records import UNFINISHED
from loaderbench.workloads.images.advice.search import SearchResult

NO_TIME = "there was no time for it. Raise --minutes."


def left_out(question: Question, result: SearchResult) -> list[dict[str, str]]:
    """List the libraries that could not be chosen, each with its first reason."""
    rows, found = result.rows, dict[str, tuple[str, str, str]]()
    never_ran = rows[~rows["library"].isin(rows.loc[rows["status"] != "unsupported", "library"])]
    for row in pd.concat([faults_in(rows), never_ran]).to_dict("records"):
        if _rules_out_library(row, result):
            cause = row["status"], row["experiments"].split()[-1], row["reason"]
            found.setdefault(row["library"], cause)
    reason = NO_TIME
    if result.needed_no_library:
        reason = "the DataLoader feeds the accelerator. Name it in --libraries to measure it all the same."
    for library in (library for library in question.libraries if library not in set(rows["library"])):
        found[library] = "unmeasured", "libraries", reason
    keys = ("library", "status", "round", "reason")
    return [dict(zip(keys, (library, *cause), strict=True)) for library, cause in found.items()]


def caveat_lines(question: Question, result: SearchResult) -> list[str]:
    rows, choice, by_cause = result.rows, result.choice, dict[str, list[str]]()
    for entry in left_out(question, result):
        by_cause.setdefault("{status}: {reason}".format(**entry), []).append(built_in(entry["library"]).label)
    for row in faults_in(rows).to_dict("records"):
        if not _rules_out_library(row, result):
            cause = f"{row['status']}: {row['reason']}"
            by_cause.setdefault(cause, []).append(Setup.from_row(row).name)
    for name in result.untried:
        by_cause.setdefault(f"unmeasured: {NO_TIME}", []).append(name)
    lines = [
        f"Left out: {', '.join(dict.fromkeys(names))} {'is' if len(set(names)) == 1 else 'are'} {cause}"
        for cause, names in by_cause.items()
    ]
    if faults_in(rows)["status"].isin(UNFINISHED).any():
        lines.append(AFTER_A_FIX)
    return lines + remarks_on(choice, question, rows)


def _rules_out_library(row: Any, result: SearchResult) -> bool:
    """Tell whether a row's fault is its whole library's, and not that of one way to set it up."""
    if row["library"] == BASELINE:
        return not any(step.candidate.library == BASELINE for step in result.ladder)
    return Setup.from_row(row).at_fault == (row["library"],)
