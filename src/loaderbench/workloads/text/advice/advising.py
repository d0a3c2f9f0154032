"""Try the guarantees on a sample of the user's text, and choose the simplest loader that will do."""

import json
import logging
from dataclasses import asdict
from typing import Any

import pandas as pd
import yaml

from loaderbench.advise import editable
from loaderbench.advise.advice_text import AdviceText, results_line, uploads_line
from loaderbench.advise.export import export_command
from loaderbench.advise.question import DATASET, Question
from loaderbench.advise.rounds import refuse_other_results
from loaderbench.analysis.tables import guarantees
from loaderbench.analysis.tables.folder import read_measurements
from loaderbench.config.text import TextSettings
from loaderbench.errors import UserError
from loaderbench.files import remove, write_text
from loaderbench.hints import naming_options
from loaderbench.jobs.rounds import Progress, run_workflow
from loaderbench.libraries import built_in
from loaderbench.logs import printable
from loaderbench.plan.layout import Results
from loaderbench.plan.plan import Plan
from loaderbench.report.page import write_report
from loaderbench.workload import USUAL_NEEDS
from loaderbench.workloads.text.advice import export

logger = logging.getLogger(__name__)

EXPERIMENT, WORKERS = "guarantees", 2
FEWEST_STEPS, TOKENS_A_SECOND = 40, {"blocks": 4000, "online": 1500}  # of the sample, for the budget


@naming_options()
def advise(question: Question, started: float) -> str:
    settings, results = question.found.settings, Results.named(question.config.name)
    assert isinstance(settings, TextSettings)
    needs = _needs(question, settings)
    config = results.folder / "rounds" / f"{EXPERIMENT}.yaml"
    if not config.exists():
        refuse_other_results(results)
    config = editable.place_for(config)
    editable.write_sealed(config, yaml.safe_dump(_config(question, settings), sort_keys=False))
    remove(results.advice[0])
    logger.info(f"Trying the guarantees of {len(question.libraries)} loaders on a sample of your text")
    run_workflow(results, EXPERIMENT, config, Progress(results))

    plan, rows = Plan.from_folder(results.folder), guarantees.read_table(results.folder)
    keepers = sorted(guarantees.keepers(rows, needs), key=_effort)
    if not keepers:
        table = f"\n\n{guarantees.as_text(rows)}" if len(rows) else ""
        lines = [
            f"no loader keeps {', '.join(needs)} on your text. Need less with --needs.",
            *_left_out(plan, rows),
        ]
        raise UserError("\n".join([*lines, f"{results.report} has the evidence."]) + table)
    cell = export.cell_of(plan, keepers[0])
    script = export.write_code(plan, cell, results.folder)
    shown = AdviceText(
        ladder=[
            {"Loader": library, **{name: str(standing) for name, standing in own.items()}}
            for library, own in guarantees.standings(rows).items()
        ],
        lines={
            "Choice": f"{keepers[0]}, the simplest that keeps {', '.join(needs)}",
            **({"Also": ", ".join(keepers[1:])} if keepers[1:] else {}),
            **_costs(rows[rows["library"] == keepers[0]]),
            "Code": f"{script}, with loader/ beside it. {export.try_script(plan, cell)}\n"
            f"First convert all your text for it: {export_command(question, {})}",
            "Install": export.install_command(plan, cell),
            "Results": results_line(results),
        },
        own_code="",
        remarks=_remarks(plan, rows, keepers[0], settings) + uploads_line(question, config),
    )
    advice: dict[str, Any] = {
        "library": keepers[0],
        "needs": needs,
        "keepers": keepers,
        "script": script.name,
    }
    advice |= {"install": shown.lines["Install"], "shown": asdict(shown)}
    write_text(results.advice[0], json.dumps(advice, indent=2) + "\n")
    write_report(plan, list(plan.figures))
    return shown.as_text()


def _needs(question: Question, settings: TextSettings) -> list[str]:
    possible = settings.workload.guarantees_under(settings.conditions)
    if senseless := sorted(set(question.needs) - set(possible)):
        data = "a mixture" if settings.sources else "one source"
        raise UserError(f"--needs: {senseless[0]} means nothing for {data}. Leave it out.")
    return [name for name in possible if name in (question.needs or USUAL_NEEDS)]


def _config(question: Question, settings: TextSettings) -> dict[str, Any]:
    step = question.grid["batch_size"] * question.grid["ranks"] * settings.length
    tokens = max(FEWEST_STEPS * step, round(TOKENS_A_SECOND[settings.packing] * question.budget_s))
    sample = question.shared["datasets"][DATASET] | {"limit_tokens": tokens}
    return {
        **question.shared,
        "datasets": {DATASET: sample},
        "experiments": {EXPERIMENT: question.grid | {"workers": WORKERS}},
        "timeout_s": round(max(60, question.budget_s / 10)),
        "refresh": True,
    }


def _effort(library: str) -> int:
    return int(vars(built_in(f"text.{library}"))["effort"])


def _costs(rows: pd.DataFrame) -> dict[str, str]:
    cell = rows.iloc[0]
    said = [
        f"{cell['times_gpu_need']:,.1f} times a GPU's need",
        f"the first batch after {cell['first_batch_s']:.1f} s",
    ]
    if pd.notna(cell["shuffle_score"]):
        said.append(f"a shuffle of {cell['shuffle_score']:.2f} of 1")
    if cell["dropped_share"] > 0:
        said.append(f"{cell['dropped_share']:.2%} of the tokens dropped")
    return {"Costs": f"on the sample, {', '.join(said)}"}


def _left_out(plan: Plan, judged: pd.DataFrame) -> list[str]:
    rows = read_measurements(plan.results.folder / "measurements.csv")
    rows = rows[~rows["library"].isin(judged.loc[judged["outcome"] != "unsupported", "library"])]
    return [f"Left out: {row.library} is {row.status}: {row.reason}" for row in rows.itertuples()]


def _remarks(plan: Plan, rows: pd.DataFrame, choice: str, settings: TextSettings) -> list[str]:
    failed = rows[(rows["library"] == choice) & (rows["outcome"] == "fails")]
    lines = [f"Warning: the choice fails {row.guarantee}. {row.evidence}" for row in failed.itertuples()]
    if not settings.tokenizer:
        lines.append(
            "Warning: the tokenizer is a stand-in, trained on your text. Give your model's with --tokenizer."
        )
    if (storage := plan.config.storage[rows["storage"].iloc[0]]).kind == "minio":
        lines.append(f"The storage is MinIO behind an emulated link: {storage.describe()}.")
    return list(map(printable, lines + _left_out(plan, rows)))
