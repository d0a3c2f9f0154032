"""The advice in sentences."""

import math

import pandas as pd

from loaderbench.advise.choice import Candidate, cheapest, good_enough
from loaderbench.advise.question import BASELINE, Question
from loaderbench.advise.search import Outcome
from loaderbench.analysis import run_warnings
from loaderbench.analysis.spread import FEWEST_TO_DIFFER
from loaderbench.analysis.tables import format_speed
from loaderbench.config.cells import describe_setting
from loaderbench.libraries import built_in
from loaderbench.terminal import format_duration
from loaderbench.worker.task import ACCELERATORS

NOTICEABLE_WAIT = 0.1
POOR_SHUFFLE = 0.5


def name_of(candidate: Candidate) -> str:
    return f"{built_in(candidate.library).label} with {describe_setting('workers', candidate.workers)}"


def baseline_of(outcome: Outcome) -> Candidate | None:
    plain = [own for own in outcome.finalists if own.library == BASELINE]
    return outcome.choice if outcome.choice in plain else next(iter(plain), None)


def ties_of(outcome: Outcome) -> list[Candidate]:
    return [own for own in outcome.finalists if own != outcome.choice and own.ties_with(outcome.choice)]


def verdict(question: Question, outcome: Outcome) -> list[str]:
    choice, baseline = outcome.choice, baseline_of(outcome)
    settings = ", ".join(describe_setting(axis, question.grid[axis]) for axis in ("batch_size", "ranks"))
    lines = [
        f"Choice:      {name_of(choice)}, {settings}: {_speed(choice)}",
        f"Ties:        {', '.join(map(name_of, ties_of(outcome))) or 'none of the finalists'}",
    ]
    if baseline is None:
        lines.append("Gain:        unknown, since the plain PyTorch DataLoader has no `ok` result.")
    elif choice == baseline:
        frugal = cheapest(good_enough(outcome.finalists))
        saving = 1 - frugal.cpu_s_per_1k / choice.cpu_s_per_1k if choice.cpu_s_per_1k else 0
        aside = f" {name_of(frugal)} takes {saving:.0%} less CPU." if saving > NOTICEABLE_WAIT else ""
        lines.append(f"Gain:        none that can be told from noise, so keep the PyTorch DataLoader.{aside}")
    else:
        low, high = choice.speed.low / baseline.speed.high, choice.speed.high / baseline.speed.low
        doubt = "" if baseline.speed.is_slower_than(choice.speed) else " That is within the noise."
        lines.append(
            f"Gain:        {choice.speed.median / baseline.speed.median:.2f} times ({low:.2f} to {high:.2f}) "
            f"the plain DataLoader, {name_of(baseline)}: {_speed(baseline)}.{doubt}"
        )
    return [*lines, f"Accelerator: {_waiting(question, outcome)}"]


def _speed(candidate: Candidate) -> str:
    speed = candidate.speed
    spread = f"{format_speed(speed.low)} to {format_speed(speed.high)} in {speed.repetitions} runs"
    return f"{format_speed(speed.median)} samples/s ({spread if speed.repetitions > 1 else 'one run'})"


def _waiting(question: Question, outcome: Outcome) -> str:
    choice, ranks = outcome.choice, question.grid["ranks"]
    if choice.utilisation is None:
        demand = ranks * 1000 / ACCELERATORS["h100"]
        who = f"none was set. An H100 a rank, training ResNet-50, takes {demand:,.0f} samples/s, and"
        wait = 1 - choice.speed.median / demand
    else:
        consumer = outcome.screened["consumer"].iloc[0]
        emulated = consumer.upper() if consumer in ACCELERATORS else f"accelerator of {consumer} ms a sample"
        who, wait = "the model" if consumer == "model" else f"the emulated {emulated}", 1 - choice.utilisation
    if wait <= NOTICEABLE_WAIT:
        return f"{who} would not wait to speak of ({max(wait, 0):.0%} of the time)."
    waits = f"{who} would wait {wait:.0%} of the time"
    if question.storage.kind == "local" and outcome.screened["start"].iloc[0] == "warm":
        return f"{waits}, on decoding: the data fits in memory. Add cores, or store smaller images."
    if outcome.from_memory is None:
        return f"{waits}. There was no time left to tell storage from decoding."
    on_storage = min(max(1 - choice.speed.median / outcome.from_memory, 0), wait)
    return (
        f"{waits}, mostly on {'storage' if on_storage > wait / 2 else 'decoding'}: from memory, the same "
        f"loader gives {format_speed(outcome.from_memory)} samples/s."
    )


def conversion(question: Question, copy: pd.Series, sampled: int) -> str:
    scale = question.count / sampled
    size = copy["stored_bytes"] * scale
    disk = f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
    seconds = format_duration(math.ceil(copy["convert_s"] * scale))
    return (
        f"Conversion:  about {seconds} and {disk} for all {question.count:,} images, "
        f"extrapolated from {sampled:,}. Reading your files comes on top."
    )


def finalists(outcome: Outcome) -> str:
    rows = {
        name_of(own): {
            "samples/s": format_speed(own.speed.median),
            "low": format_speed(own.speed.low),
            "high": format_speed(own.speed.high),
            **({} if own.utilisation is None else {"utilisation": f"{own.utilisation:.0%}"}),
            "CPU s/1,000": f"{own.cpu_s_per_1k:.2f}",
            "memory, MB": f"{own.memory_bytes / 1e6:,.0f}" if own.memory_bytes else "-",
            "shuffle": "-" if math.isnan(own.shuffle_score) else f"{own.shuffle_score:.2f}",
        }
        for own in outcome.finalists
    }
    return str(pd.DataFrame.from_dict(rows, orient="index").to_string())


def caveats(question: Question, outcome: Outcome) -> list[str]:
    rows, choice = outcome.screened, outcome.choice
    troubled = rows[rows["status"] != "ok"].drop_duplicates(["library", "status"])
    lines = [f"Left out: {row.library} is {row.status}: {row.reason}" for row in troubled.itertuples()]
    if unscreened := [library for library in question.libraries if library not in set(rows["library"])]:
        lines.append(f"Warning: there was no time for {', '.join(unscreened)}. Raise --minutes.")
    if choice.speed.repetitions < FEWEST_TO_DIFFER:
        lines.append("Warning: under three repetitions fitted, so differences may be noise. Raise --minutes.")
    if choice.shuffle_score < POOR_SHUFFLE:
        lines.append(
            f"Warning: the choice shuffles poorly ({choice.shuffle_score:.2f} of 1). Enlarge its buffer."
        )
    if question.storage.kind == "minio":
        lines.append(f"The storage is MinIO behind an emulated link: {question.storage.describe()}.")
    chosen = rows[(rows["library"] == choice.library) & (rows["workers"] == choice.workers)]
    return lines + [f"Warning: {warning}" for warning in run_warnings.run_warnings(chosen)]
