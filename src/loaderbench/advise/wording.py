"""Put the advice into words."""

import math

import pandas as pd

from loaderbench.advise.choice import Candidate, cheapest, good_enough
from loaderbench.advise.question import Question
from loaderbench.advise.search import Outcome
from loaderbench.analysis import run_warnings
from loaderbench.analysis.summary import format_speed
from loaderbench.config.cells import describe_setting
from loaderbench.libraries import built_in
from loaderbench.terminal import format_bytes, format_duration, text_table
from loaderbench.worker.task import ACCELERATORS

NOTICEABLE_SHARE = 0.1
POOR_SHUFFLE = 0.5


def describe_candidate(candidate: Candidate) -> str:
    return f"{built_in(candidate.library).label} with {describe_setting('workers', candidate.workers)}"


def verdict_lines(question: Question, outcome: Outcome) -> list[str]:
    """Return the lines that name the choice, its close rivals, its gain and the accelerator's wait."""
    choice, baseline = outcome.choice, outcome.baseline
    settings = ", ".join(describe_setting(axis, question.grid[axis]) for axis in ("batch_size", "ranks"))
    lines = [
        f"Choice:      {describe_candidate(choice)}, {settings}: {_describe_speed(choice)}",
    ]
    if equivalent := outcome.rivals("equivalent"):
        lines.append(f"Equivalent:  {', '.join(map(describe_candidate, equivalent))}")
    if undecided := outcome.rivals("undecided"):
        needed = max(rival.speed.over(choice.speed).repetitions_to_decide() or 0 for rival in undecided)
        names = ", ".join(map(describe_candidate, undecided))
        lines.append(
            f"Undecided:   against {names}. About {needed} repetitions would decide; raise --minutes."
        )
    if baseline is None:
        lines.append("Gain:        unknown, since the plain PyTorch DataLoader has no `ok` result.")
    elif choice == baseline:
        rival = cheapest(good_enough(outcome.finalists))
        saving = 1 - rival.cpu_s_per_1k / choice.cpu_s_per_1k if choice.cpu_s_per_1k else 0
        aside = f" {describe_candidate(rival)} takes {saving:.0%} less CPU." * (saving > NOTICEABLE_SHARE)
        lines.append(f"Gain:        none that can be told from noise, so keep the PyTorch DataLoader.{aside}")
    else:
        gain = choice.speed.over(baseline.speed)
        doubt = "" if gain.verdict == "faster" else f" The verdict on that is {gain.verdict}."
        lines.append(
            f"Gain:        {gain} "
            f"the plain DataLoader, {describe_candidate(baseline)}: {_describe_speed(baseline)}.{doubt}"
        )
    return [*lines, f"Accelerator: {_describe_wait(question, outcome)}"]


def _describe_speed(candidate: Candidate) -> str:
    speed, interval = candidate.speed, " to ".join(map(format_speed, candidate.speed.interval))
    runs = f"{speed.repetitions} run{'s' * (speed.repetitions > 1)}"
    return f"{format_speed(speed.median)} samples/s ({interval}, from {runs})"


def _describe_wait(question: Question, outcome: Outcome) -> str:
    """Say how much of its time the accelerator would wait, and whether on storage or on decoding."""
    choice, ranks = outcome.choice, question.grid["ranks"]
    if choice.utilisation is None:
        demand = ranks * 1000 / ACCELERATORS["h100"]
        who = f"none was set. An H100 a rank, training ResNet-50, takes {demand:,.0f} samples/s, and"
        wait = 1 - choice.speed.median / demand
    else:
        consumer = outcome.screened["consumer"].iloc[0]
        emulated = consumer.upper() if consumer in ACCELERATORS else f"accelerator of {consumer} ms a sample"
        who, wait = "the model" if consumer == "model" else f"the emulated {emulated}", 1 - choice.utilisation
    if wait <= NOTICEABLE_SHARE:
        return f"{who} would not wait to speak of ({max(wait, 0):.0%} of the time)."
    waits = f"{who} would wait {wait:.0%} of the time"
    if question.storage.kind == "local" and outcome.screened["start"].iloc[0] == "warm":
        return f"{waits}, on decoding: the data fits in memory. Add cores, or store smaller images."
    if outcome.cached_speed is None:
        return f"{waits}. There was no time left to tell storage from decoding."
    on_storage = min(max(1 - choice.speed.median / outcome.cached_speed, 0), wait)
    return (
        f"{waits}, mostly on {'storage' if on_storage > wait / 2 else 'decoding'}: from memory, the same "
        f"loader gives {format_speed(outcome.cached_speed)} samples/s."
    )


def conversion_line(question: Question, copy: pd.Series, sampled: int) -> str:
    """Estimate the time and disk to convert all images, from the sample's row of formats.csv."""
    scale = question.image_count / sampled
    disk = format_bytes(copy["stored_bytes"] * scale)
    seconds = format_duration(math.ceil(copy["convert_s"] * scale))
    return (
        f"Conversion:  about {seconds} and {disk} for all {question.image_count:,} images, "
        f"extrapolated from {sampled:,}. Reading your files comes on top."
    )


def finalists_table(outcome: Outcome) -> str:
    rows = [
        {
            "Finalist": describe_candidate(finalist),
            "samples/s": format_speed(finalist.speed.median),
            "low": format_speed(finalist.speed.interval[0]),
            "high": format_speed(finalist.speed.interval[1]),
            **({} if finalist.utilisation is None else {"utilisation": f"{finalist.utilisation:.0%}"}),
            "CPU s/1,000": f"{finalist.cpu_s_per_1k:.2f}",
            "memory, MB": f"{finalist.memory_bytes / 1e6:,.0f}" if finalist.memory_bytes else "-",
            "shuffle": "-" if math.isnan(finalist.shuffle_score) else f"{finalist.shuffle_score:.2f}",
        }
        for finalist in outcome.finalists
    ]
    return text_table(list(rows[0]), [list(row.values()) for row in rows], numeric=range(1, len(rows[0])))


def caveat_lines(question: Question, outcome: Outcome) -> list[str]:
    """Return the libraries that were left out, and the reasons to doubt the advice."""
    rows, choice = outcome.screened, outcome.choice
    not_ok = rows[rows["status"] != "ok"].drop_duplicates(["library", "status"])
    lines = [f"Left out: {row.library} is {row.status}: {row.reason}" for row in not_ok.itertuples()]
    if unscreened := [library for library in question.libraries if library not in set(rows["library"])]:
        lines.append(f"Warning: there was no time for {', '.join(unscreened)}. Raise --minutes.")
    if choice.shuffle_score < POOR_SHUFFLE:
        lines.append(
            f"Warning: the choice shuffles poorly ({choice.shuffle_score:.2f} of 1). Enlarge its buffer."
        )
    if question.storage.kind == "minio":
        lines.append(f"The storage is MinIO behind an emulated link: {question.storage.describe()}.")
    chosen = rows[(rows["library"] == choice.library) & (rows["workers"] == choice.workers)]
    return lines + [f"Warning: {warning}" for warning in run_warnings.run_warnings(chosen)]
