"""Put the advice into words."""

import math

from loaderbench.advise.advice_text import describe_speed, rival_lines
from loaderbench.advise.choice import Candidate, cheapest, good_enough
from loaderbench.advise.question import Question
from loaderbench.analysis.tables.summary import format_speed
from loaderbench.config.cells import describe_setting
from loaderbench.system.limits import usable_cores
from loaderbench.worker.task import ACCELERATORS
from loaderbench.workloads.images.advice.accelerator_wait import AcceleratorWait
from loaderbench.workloads.images.advice.prices import Prices
from loaderbench.workloads.images.advice.search import SearchResult
from loaderbench.workloads.images.advice.sizing import Sizing

NOTICEABLE_SHARE = 0.1


def ladder_table(result: SearchResult, prices: Prices) -> list[dict[str, str]]:
    return [
        {
            "Step": f"{number}. {step.candidate.setup.name}",
            "Workers": str(step.candidate.workers),
            "samples/s": format_speed(step.candidate.speed.median),
            "Over step 1": str(step.gain or ""),
            "Price": prices.of_step(step.candidate.setup) if step.gain else "",
        }
        for number, step in enumerate(result.ladder, 1)
    ]


def verdict_lines(
    question: Question, result: SearchResult, accelerator: AcceleratorWait, sizing: Sizing
) -> dict[str, str]:
    """Return the lines that name the choice, its close rivals, its gain and the accelerator's wait."""
    choice = result.choice
    settings = ", ".join(describe_setting(axis, question.grid[axis]) for axis in ("batch_size", "ranks"))
    lines = {"Choice": f"{choice.setup}, {settings}: {describe_speed(choice)}"}
    return lines | {
        **rival_lines(choice, result.finalists),
        "Gain": _describe_gain(result),
        "Accelerator": _describe_wait(question, result, accelerator, sizing),
    }


def _describe_gain(result: SearchResult) -> str:
    choice, baseline = result.choice, result.baseline
    if baseline is None:
        return "unknown, since the stock DataLoader has no `ok` result."
    if choice.setup.price > baseline.setup.price:
        gain = choice.speed.over(baseline.speed)
        doubt = "" if gain.verdict == "faster" else f" The verdict on that is {gain.verdict}."
        return f"{gain} step 1, which gives {describe_speed(baseline)}.{doubt}"
    rival = cheapest(good_enough(result.finalists))
    saving = 1 - rival.cpu_s_per_1k / choice.cpu_s_per_1k if choice.cpu_s_per_1k else 0
    aside = f"\nIt would take {saving:.0%} less CPU as {rival.setup}." if saving > NOTICEABLE_SHARE else ""
    why = "none is needed" if choice.keeps_accelerator_busy else "none that can be told from noise"
    return f"{why}, so keep the PyTorch DataLoader.{aside}"


def _describe_wait(
    question: Question, result: SearchResult, accelerator: AcceleratorWait, sizing: Sizing
) -> str:
    """Say whether the accelerator would wait for the chosen loader, and whether on storage or on decoding."""
    choice, wait = result.choice, accelerator.waiting_share
    demand = f"{_name_of_consumer(choice.consumer)} needs {format_speed(accelerator.demand)}"
    if wait is None:
        remedy = _how_to_get_a_verdict(question, choice, accelerator, sizing)
        return f"no verdict on whether it would wait: {demand} samples/s, {remedy}"
    if wait <= NOTICEABLE_SHARE:
        return f"{demand} samples/s and is fed: it would wait {wait:.0%} of the time."
    if (accelerator.cores_needed or 0) > usable_cores():
        demand += f", so about {accelerator.cores_needed:,} cores"
    supplied = format_speed(choice.speed.median)
    waits = f"you supply {supplied} samples/s, {demand}.\nIt would wait {wait:.0%} of the time"
    if question.storage.kind == "local" and sizing.start == "warm":
        return f"{waits}, on decoding: the data fits in memory. Add cores, or store smaller images."
    if result.cached_speed is None:
        return f"{waits}. There was no time left to tell storage from decoding."
    on_storage = min(max(1 - choice.speed.median / result.cached_speed, 0), wait)
    return (
        f"{waits}, mostly on {'storage' if on_storage > wait / 2 else 'decoding'}: from memory, the same "
        f"loader gives {format_speed(result.cached_speed)} samples/s."
    )


def _name_of_consumer(consumer: str) -> str:
    if consumer in ACCELERATORS:
        return f"the emulated {consumer.upper()}"
    names = {"none": "an H100 a rank, training ResNet-50,", "model": "the model"}
    return names.get(consumer, f"the emulated step of {consumer} ms a sample")


def _how_to_get_a_verdict(
    question: Question, choice: Candidate, accelerator: AcceleratorWait, sizing: Sizing
) -> str:
    batches = math.ceil(choice.batches)
    samples = accelerator.batches_needed * question.grid["batch_size"] * question.grid["ranks"]
    minutes = math.ceil(max(samples * sizing.budget_s_a_sample, 2 * question.budget_s) / 60)
    remedy = f"--minutes {minutes}" if samples <= question.image_count else "more images than your data has"
    return (
        f"but an epoch of {batches} {'batch' if batches == 1 else 'batches'} is too short to tell.\n"
        f"About {accelerator.batches_needed:,} would do, with {remedy}, or a smaller --batch-size."
    )
