"""Put what the advice of every workload says into words, and save the advice."""

import json
import shlex
import textwrap
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from loaderbench.advise.choice import Candidate, Setup
from loaderbench.advise.export import Export
from loaderbench.advise.question import DATASET, Question
from loaderbench.advise.rounds import Rounds
from loaderbench.advise.script_run import ScriptRun
from loaderbench.analysis.run_warnings import run_warnings
from loaderbench.analysis.tables.summary import format_speed
from loaderbench.files import write_text
from loaderbench.logs import printable
from loaderbench.plan.layout import Results
from loaderbench.terminal import format_count, text_table

LABEL_WIDTH = 13
POOR_SHUFFLE = 0.5


@dataclass(frozen=True)
class AdviceText:
    """Holds the advice as both the terminal and the report show it."""

    ladder: list[dict[str, str]]
    lines: dict[str, str]  # by their labels
    own_code: str  # to paste, and so not indented
    remarks: list[str]

    def as_text(self) -> str:
        rows = [list(row.values()) for row in self.ladder]
        numeric = [place for place in (1, 2) if any(row[place][:1].isdigit() for row in rows)]
        table = text_table(list(self.ladder[0]), rows, numeric=numeric)
        lines = [
            f"{label + ':':<{LABEL_WIDTH}}{textwrap.indent(text, ' ' * LABEL_WIDTH).lstrip()}"
            for label, text in self.lines.items()
        ]
        parts = table, "\n".join(lines), self.own_code, "\n".join(self.remarks)
        return "\n" + "\n\n".join(filter(None, parts))


def rival_lines(
    choice: Candidate, finalists: list[Candidate], name: Callable[[Setup], str] = str
) -> dict[str, str]:
    """Return the lines that name those which are as fast as the choice, or may be."""
    ratios = {name(one.setup): one.speed.over(choice.speed) for one in finalists if one != choice}
    lines = {}
    if equivalent := [rival for rival, ratio in ratios.items() if ratio.verdict == "equivalent"]:
        lines["Equivalent"] = "; ".join(equivalent)
    if undecided := [rival for rival, ratio in ratios.items() if ratio.verdict == "undecided"]:
        needed = max(ratios[rival].repetitions_to_decide() or 0 for rival in undecided)
        names = "; ".join(undecided)
        lines["Undecided"] = f"against {names}.\nAbout {needed} repetitions would decide; raise --minutes."
    return lines


def code_lines(export: Export, script_run: ScriptRun, unit: str = "samples") -> dict[str, str]:
    tried = script_run.problem
    if script_run.samples_per_s is not None:
        speed = format_speed(script_run.samples_per_s)
        tried = f"Run alone on the sample, with no model, it gave {speed} {unit}/s."
    code = "\n".join([f"{export.path}, with loader/ beside it.", *export.notes(), tried])
    return {"Code": code, "Install": export.script.install_line()}


def describe_speed(candidate: Candidate, unit: str = "samples") -> str:
    speed, interval = candidate.speed, " to ".join(map(format_speed, candidate.speed.interval))
    runs = format_count(speed.repetitions, "run")
    return f"{format_speed(speed.median)} {unit}/s ({interval}, from {runs})"


def offer_line(offer: dict[str, Any], unit: str = "samples") -> str:
    gain = "{ratio:.2f} times ({ratio_low:.2f} to {ratio_high:.2f}) the choice".format(**offer)
    return f"{offer['name']}: {format_speed(offer['samples_per_s'])} {unit}/s, {gain}"


def remarks_on(choice: Candidate, question: Question, rows: pd.DataFrame) -> list[str]:
    """Return the reasons to doubt the data, the choice or its measurements."""
    lines = [f"Note on your data: {note}" for note in question.found.listing.notes]
    if choice.remarks:
        lines.append(f"Note on the choice: {choice.remarks}.")
    if choice.shuffle_score < POOR_SHUFFLE:
        lines.append(
            f"Warning: the choice shuffles poorly ({choice.shuffle_score:.2f} of 1). "
            "To rule it out, name only the others in --libraries."
        )
    if question.storage.kind == "minio":
        lines.append(
            f"The storage is MinIO behind an emulated link: {question.storage.describe()}. "
            "To measure your own bucket, give --storage s3://bucket/prefix."
        )
    chosen = choice.setup.rows_in(rows[rows["dataset"] == DATASET])
    warnings = run_warnings(chosen, {DATASET: question.found.settings}, where="the choice's jobs")
    return list(map(printable, lines + [f"Warning: {warning}" for warning in warnings]))


def results_line(results: Results) -> str:
    return f"{results.report} and {results.advice[0].name}, beside the tables and each round's config"


def uploads_line(question: Question, config: Path) -> list[str]:
    """Say what stays in the user's bucket, and how to remove it. Any round's config names the bucket."""
    if (storage := question.storage).kind != "s3":
        return []
    command = shlex.join(["loaderbench", "run", "clean_remote", "--configfile", str(config)])
    return [
        f"The measured copies stay below s3://{storage.bucket}/{storage.prefix}, and so does the script's "
        f"trial if you may not delete there. To remove them: {command}"
    ]


def save_advice(
    rounds: Rounds, summary: dict[str, Any], export: Export, script_run: ScriptRun, shown: AdviceText
) -> str:
    """Write advice.json and the report, and return the text to print."""
    advice = summary | {
        "script": export.path.name,
        "install": export.script.install_line(),
        "script_samples_per_s": script_run.samples_per_s,
        "shown": asdict(shown),
    }
    write_text(rounds.results.advice[0], json.dumps(advice, indent=2) + "\n")
    rounds.publish()
    return shown.as_text()
