"""Turn a question about images into advice, on the screen and on disk."""

import gc
import logging
from dataclasses import asdict
from typing import Any

from loaderbench.advise.advice_text import AdviceText, code_lines, results_line, save_advice, uploads_line
from loaderbench.advise.export import write_export
from loaderbench.advise.question import Question
from loaderbench.advise.rounds import Rounds
from loaderbench.advise.script_run import try_script
from loaderbench.hints import naming_options
from loaderbench.libraries import built_in
from loaderbench.workloads.images.advice import caveats, offers, wording
from loaderbench.workloads.images.advice.accelerator_wait import AcceleratorWait
from loaderbench.workloads.images.advice.own_dataset import lines_to_change
from loaderbench.workloads.images.advice.prices import Prices
from loaderbench.workloads.images.advice.search import Search, SearchResult

logger = logging.getLogger(__name__)


@naming_options()
def advise(question: Question, started: float) -> str:
    """Measure the rounds, write advice.json, use_loader.py and the report, and return the text to print."""
    rounds = Rounds(question)
    sizing, results = rounds.sizing, rounds.results
    line = f"The sample has {sizing.samples:,} of your {question.image_count:,} images"
    if sizing.start == "cold":
        line += ", and is read from a cold start since all of them exceed the memory"
    logger.info(f"{line}.")
    if warning := sizing.small_sample_warning(question):
        logger.info(warning)
    gc.freeze()  # or each collection would walk through the listing, also in the ingest's forked processes
    search = Search(rounds, started)
    result, plan = search.run(), rounds.plan()
    choice, advice_path = result.choice, results.advice[0]
    deadline = search.opening_deadline(choice)
    # Lists that belong to this very advice may have been completed by `loaderbench export` since.
    export = write_export(
        question, choice.setup, results.folder, deadline=deadline, keeps_lists=advice_path.exists()
    )
    logger.info(f"\nTrying {export.path}")
    script_run = try_script(export, plan, sizing.samples)
    accelerator = AcceleratorWait.of(choice, question.grid["ranks"])
    prices = Prices(question, plan, sizing.samples)
    offered = offers.entries(result, prices, sizing)
    uploads = uploads_line(question, rounds.config_of("dataloader"))
    shown = AdviceText(
        ladder=wording.ladder_table(result, prices),
        lines={
            **wording.verdict_lines(question, result, accelerator, sizing),
            "Conversion": prices.conversion(choice.library),
            **offers.lines(offered),
            **code_lines(export, script_run),
            "Results": results_line(results),
        },
        own_code=lines_to_change(export, choice.setup.rows_in(result.rows)["device"].iloc[0]),
        remarks=caveats.caveat_lines(question, result) + ([warning] if warning else []) + uploads,
    )
    advice = _summary(question, result, accelerator) | {
        "offers": offered,
        "smaller": next((entry for entry in offered if "store_size" in entry), None),
    }
    return save_advice(rounds, advice, export, script_run, shown)


def _summary(question: Question, result: SearchResult, accelerator: AcceleratorWait) -> dict[str, Any]:
    choice, baseline = result.choice, result.baseline
    ties = {rival.library: None for rival in result.rivals("equivalent", "undecided")}
    return {
        **choice.setup._asdict(),
        "options": asdict(built_in(choice.library).Options()),
        "batch_size": question.grid["batch_size"],
        "ranks": question.grid["ranks"],
        "samples_per_s": choice.speed.median,
        "baseline_samples_per_s": baseline and baseline.speed.median,
        "ties": [library for library in ties if library != choice.library],
        "demand_samples_per_s": accelerator.demand,
        "waiting_share": accelerator.waiting_share,
        "cores_needed": accelerator.cores_needed,
        "left_out": caveats.left_out(question, result),
        "ladder": [step.candidate.setup._asdict() | step.candidate.speed_columns for step in result.ladder],
    }
