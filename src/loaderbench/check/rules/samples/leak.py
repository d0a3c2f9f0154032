"""Find validation samples that are also trained on."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from loaderbench.check.facts import Pipeline, Route, Survey, Tokens, Values
from loaderbench.check.report import Finding, Unchecked, short_place
from loaderbench.check.rules.case import Case
from loaderbench.check.rules.fixes import SPLIT_ALIKE
from loaderbench.check.rules.identity import by_content, by_source, ids_of
from loaderbench.check.rules.probes import hold_the_same
from loaderbench.check.rules.usage import Result, Usage, have_different_splits, plans_of

# Real data sets have a few equal samples, so it takes more of those to make a fault.
FAULT_SHARES = {"index": 0.01, "path": 0.01, "file": 0.03}
EQUAL_CONTENT_SHARE, BEYOND_CHANCE, FEWEST_SAMPLES, FEWEST_IN_A_PART = 0.05, 3, 4, 10
# With fewer files than this for each sample, a sample is a part of a file, such as a slide's patch.
FEWEST_KEYS_A_SAMPLE = 0.15
HOW = {
    "index": "the same indexes of one data set",
    "path": "the same files",
    "file": "copies of training files",
}
VALIDATION_NAMES = re.compile(r"(?<![a-z])(val|dev|test)", re.IGNORECASE)


class HashCounts(NamedTuple):
    times: Counter[int]
    share: float  # of the epoch, which had time to be hashed


class Overlap(NamedTuple):
    route: str
    shared: int
    compared: int  # distinct validation samples
    coverage: tuple[float, float] = (1, 1)  # of training and of validation
    chance: float = 0  # the share of training samples that have an equal among those

    @property
    def share(self) -> float:
        """Estimate the share of the validation that leaks."""
        return min(1, self.shared / self.compared / self.coverage[0])

    @property
    def is_fault(self) -> bool:
        if self.route in FAULT_SHARES:
            return self.share >= FAULT_SHARES[self.route] and self.shared >= 2
        # In a small part of a large corpus, a few stock phrases would stand for many samples.
        fewest = 2 if self.coverage[0] > 0.5 else FEWEST_IN_A_PART
        least = max(EQUAL_CONTENT_SHARE, BEYOND_CHANCE * self.chance / self.coverage[0])
        return self.share >= least and self.shared >= fewest


def check(case: Case) -> Iterator[Result]:
    if not case.validated or case.scores_training_data:
        return
    if not (overlaps := overlaps_of(case)):
        yield Unchecked("leak", "its samples could not be matched with training's by index, file or content.")
    elif (worst := _worst(overlaps)).shared:
        yield _finding(case, worst)
    else:
        yield from _what_was_sampled(overlaps)


def overlaps_of(case: Case) -> list[Overlap]:
    overlaps, ours = list[Overlap](), _keys_of(case, case.usage)
    for training in case.validated:
        overlaps += filter(None, [_by_index(case, training)])
        theirs = _keys_of(case, training)
        overlaps += [_by_keys(route, theirs[route], ours[route]) for route in ours if route in theirs]
    return overlaps


def _worst(overlaps: list[Overlap]) -> Overlap:
    """Return the one that finds most. Of equals the first is the most exact."""
    return max(overlaps, key=lambda one: (one.is_fault, one.shared))


def _by_index(case: Case, training: Usage) -> Overlap | None:
    trained, scored = training.epochs[0], case.usage.epochs[0]
    plans = plans_of(trained + scored)
    if len(plans) < len(trained + scored) or not all(plan.are_numbers for plan in plans):
        return None
    pipeline = case.fact(Pipeline)
    is_one_object = trained[0].loader.dataset_id == scored[0].loader.dataset_id
    are_telling = len({probe.identity for probe in scored[0].probes} - {None}) > 2
    is_comparable = is_one_object or (pipeline is not None and pipeline.are_samples_rich)
    if not (are_telling and is_comparable and hold_the_same([trained[0], scored[0]])):
        return None
    if hold_the_same(trained) is False:  # each rank has data of its own
        trained, scored = trained[:1], scored[:1]
    indexes = set(chain.from_iterable(plan.indexes for plan in plans_of(scored)))
    shared = indexes.intersection(chain.from_iterable(plan.indexes for plan in plans_of(trained)))
    return Overlap("index", len(shared), len(indexes))


def _keys_of(case: Case, usage: Usage) -> dict[Route, HashCounts]:
    epoch, keys = usage.epochs[0], dict[Route, HashCounts]()
    if usage.loader.is_stream:
        # A source is a path or a decoder's input, and a hash of one never equals that of the other.
        keys["path"] = keys["input"] = HashCounts(Counter(ids_of(by_source, *epoch)), 1)
        if case.fact(Values, usage) or case.fact(Tokens, usage):  # bare numbers are equal by chance
            keys["sample"] = HashCounts(Counter(ids_of(by_content, *epoch)), 1)
    else:
        surveys: dict[Route, list[Survey]] = defaultdict(list)
        for survey in case.facts(Survey, usage):
            surveys[survey.route].append(survey)
        for route, found in surveys.items():
            times = Counter(chain.from_iterable(survey.keys for survey in found))
            share = sum(len(survey.keys) / survey.planned for survey in found) / usage.ranks
            keys[route] = HashCounts(times, min(1, share))
    return {route: one for route, one in keys.items() if _tells_samples_apart(one.times)}


def _tells_samples_apart(times: Counter[int]) -> bool:
    return len(times) >= max(FEWEST_SAMPLES, FEWEST_KEYS_A_SAMPLE * sum(times.values()))


def _by_keys(route: Route, training: HashCounts, validation: HashCounts) -> Overlap:
    shared = len(validation.times.keys() & training.times.keys())
    usual = min(training.times.values())  # every rank may have had all samples
    chance = sum(times > usual for times in training.times.values()) / len(training.times)
    return Overlap(route, shared, len(validation.times), (training.share, validation.share), chance)


def _finding(case: Case, overlap: Overlap) -> Finding:
    how = HOW.get(overlap.route, "equal to training samples")
    evidence = (
        f"{overlap.shared:,} of {overlap.compared:,} validation samples are trained on: they are {how}."
    )
    if min(overlap.coverage) < 0.99:
        evidence += f" That is among the {_coverage(overlap)} that there was time to compare."
    if not overlap.is_fault:
        return Finding("leak", "note", evidence, "So few, or so common ones, hardly change the score.")
    is_named = VALIDATION_NAMES.search(case.usage.loader.title)
    if overlap.share > 0.95 and not is_named and any(map(_is_clean, case.other_validations())):
        return Finding("leak", "note", evidence, "Another loader validates, so this one may score training.")
    return Finding("leak", "fault", evidence, _fix(case, overlap))


def _is_clean(case: Case) -> bool:
    return not any(overlap.is_fault for overlap in overlaps_of(case))


def _fix(case: Case, overlap: Overlap) -> str:
    training = case.validated[0]
    places = {short_place(usage.loader.split_at) for usage in (training, case.usage)} - {""}
    if have_different_splits(training.epochs[0]):
        return SPLIT_ALIKE.format(f"The `random_split` at {min(places)}" if places else "The split")
    if len(places) > 1:
        return f"The calls of `random_split` at {' and '.join(sorted(places))} split differently. Split once."
    if overlap.route in ("index", "path"):
        return "Split the samples once, and give each loader its own part."
    return "Remove the copies from one side. If you repeat or augment samples ahead of time, split first."


def _coverage(overlap: Overlap) -> str:
    return "{:.0%} of training and {:.0%} of validation".format(*overlap.coverage)


def _what_was_sampled(overlaps: list[Overlap]) -> Iterator[Unchecked]:
    by_content = [one for one in overlaps if one.route not in ("index", "path")]
    by_name = [one for one in overlaps if one not in by_content]
    parts = []
    for what, group in (("index or path", by_name), ("content", by_content)):
        best = max(group, key=lambda one: min(one.coverage), default=None)
        if best and min(best.coverage) < 0.99:
            parts.append(f"{_coverage(best)} were compared by {what}")
    if not by_content:
        parts.append("their content could not be compared")
    if parts:
        yield Unchecked("leak", f"none was found, but {', and '.join(parts)}.")
