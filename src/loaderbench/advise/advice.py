"""From a question to the advice on the screen and on disk."""

import json
import logging
import time
from dataclasses import asdict

import pandas as pd

from loaderbench.advise import wording
from loaderbench.advise.question import Question
from loaderbench.advise.rounds import Rounds
from loaderbench.advise.script import write_script
from loaderbench.advise.search import Search
from loaderbench.files import atomic_path
from loaderbench.libraries import built_in

logger = logging.getLogger(__name__)


def advise(question: Question, started: float) -> str:
    rounds = Rounds(question)
    sizing, results = rounds.sizing, rounds.results
    warnings = list(filter(None, [sizing.warning(question)]))
    logger.info(
        f"Measuring {', '.join(question.libraries)} on {sizing.samples:,} of {question.count:,} images"
        + ", from a cold start since all of them exceed the memory" * (sizing.start == "cold")
        + "".join(f".\n{warning}" for warning in warnings).rstrip(".")
        + "."
    )
    before = time.monotonic()
    rounds.build_environments()
    outcome = Search(rounds, started + time.monotonic() - before).run()

    choice, baseline = outcome.choice, wording.baseline_of(outcome)
    formats = pd.read_csv(results.folder / "formats.csv")
    copy = formats[formats["libraries"].str.split().map(lambda names: choice.library in names)].iloc[0]
    ties = [own.library for own in wording.ties_of(outcome) if own.library != choice.library]
    advice = {
        "library": choice.library,
        "options": asdict(built_in(choice.library).Options()),
        "workers": choice.workers,
        "batch_size": question.grid["batch_size"],
        "ranks": question.grid["ranks"],
        "samples_per_s": choice.speed.median,
        "baseline_samples_per_s": baseline and baseline.speed.median,
        "ties": list(dict.fromkeys(ties)),
    }
    with atomic_path(results.advice[0]) as partial:
        partial.write_text(json.dumps(advice, indent=2) + "\n")
    notes = write_script(question, choice, results)
    lines = [
        *("", wording.finalists(outcome), ""),
        *wording.verdict(question, outcome),
        wording.conversion(question, copy, sizing.samples),
        " ".join([f"Code:        {results.advice[1]}.", *notes]),
        f"Results:     {results.advice[0]}, beside the tables and each round's config",
    ]
    remarks = wording.caveats(question, outcome) + warnings
    return "\n".join([*lines, *[""] * bool(remarks), *remarks])
