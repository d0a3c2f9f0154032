"""Give the gate's exit status, its text and its table."""

from typing import Any

import pandas as pd

from loaderbench.analysis.compare.slowdown import FAILED, PASSED, UNDECIDED, Ruling
from loaderbench.analysis.tables.csv_files import write_csv
from loaderbench.analysis.tables.raw_tables import emulated_parts
from loaderbench.config.cells import describe_cell
from loaderbench.gate.question import Question
from loaderbench.gate.rounds import FAILURES
from loaderbench.gate.verdicts import Verdict
from loaderbench.plan.plan import Plan
from loaderbench.terminal import text_table


def rule(question: Question, plan: Plan, verdicts: dict[str, Verdict]) -> Ruling:
    """Write gate.csv, and return what the command prints."""
    cells = [_cell_of(plan, name) | verdict._asdict() for name, verdict in verdicts.items()]
    table = question.results.folder / "gate.csv"
    write_csv(pd.DataFrame(cells), table)
    header = [f"Speed of {question.after} over {question.before}", "Pairs", "Ratio", "Interval", ""]
    notes = [f"{_name(cell)}: {cell['reason']}" for cell in cells if cell["reason"]]
    notes.append(f"The intervals hold 95% of the time over all rounds. The table is {table}.")
    status, sentence = _outcome(question, [verdict.outcome for verdict in verdicts.values()])
    parts = text_table(header, list(map(_line, cells)), numeric=range(1, 4)), "\n".join(notes), sentence
    return Ruling(status, "\n\n".join(parts))


def _outcome(question: Question, outcomes: list[str]) -> tuple[int, str]:
    slowdown = f"over {100 * (1 - question.limit):g}% slower"
    if failures := sum(outcome in FAILURES for outcome in outcomes):
        return FAILED, f"Failed: {question.after} is broken or {slowdown} in {failures} of the cells."
    if "open" in outcomes:
        return UNDECIDED, f"Undecided: time ran out, and a cell may be {slowdown}. Raise --minutes."
    if "unknown" in outcomes or "passed" not in outcomes:
        return UNDECIDED, "Undecided: the speeds could not be compared, for the reasons above."
    return PASSED, f"Passed: the intervals rule out that any cell is {slowdown}."


def _cell_of(plan: Plan, experiment: str) -> dict[str, Any]:
    cell = plan.cells_in(experiment)[0].cell
    return cell.model_dump(exclude={"library"}) | {
        "provenance": plan.sources[cell.dataset].provenance,
        "emulated": " and ".join(emulated_parts(plan, cell.storage, cell.consumer)),
    }


def _name(cell: dict[str, Any]) -> str:
    standin = " (stand-in data)" if cell["provenance"] == "standin" else ""
    emulated = f" (emulated {cell['emulated']})" if cell["emulated"] else ""
    return f"{describe_cell(cell)}{standin}{emulated}"


def _line(cell: dict[str, Any]) -> list[str]:
    numbers = ["", ""]
    if cell["ratio"]:
        numbers = [f"{cell['ratio']:.2f}", f"{cell['ratio_low']:.2f} to {cell['ratio_high']:.2f}"]
    return [_name(cell), str(cell["pairs"]), *numbers, cell["outcome"]]
