"""Turn what the hook saw into findings. This runs in the check's own process."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from loaderbench.check.observations import Observations, Trait
from loaderbench.check.report import Finding, Report, SeenLoader, Timing, Unchecked, short_place
from loaderbench.check.rules import (
    identity,
    kinds,
    order,
    probes,
    random_states,
    resume,
    sampler_coverage,
    speed_advice,
    stream_coverage,
    timing,
)
from loaderbench.check.rules.case import Case, cases_in
from loaderbench.check.rules.tokens.text import Text, text_of
from loaderbench.check.rules.usage import Result, Usage, usages_in
from loaderbench.check.settings import CheckSettings
from loaderbench.check.sheets import sheet_of

TRAINING_ONLY = "order, draws, batch counts, resume and memory"


@dataclass
class Evidence:
    seen: Observations
    settings: CheckSettings
    fixed: Observations = field(default_factory=Observations)  # a run with the generators fixed
    reference: Observations = field(default_factory=Observations)  # one with a single worker

    @cached_property
    def cases(self) -> list[Case]:
        return cases_in(self.seen)

    @property
    def usages(self) -> list[Usage]:
        return [case.usage for case in self.cases]

    def needs_fixed_generators(self) -> bool:
        return any(map(identity.needs_fixed_generators, self.usages))

    def needs_reference(self) -> bool:
        return any(map(stream_coverage.needs_reference, self.usages))


def judge(evidence: Evidence) -> Report:
    report, settings = Report(), evidence.settings
    for case in evidence.cases:
        text = text_of(case)
        seen = _describe(case.usage, text)
        results = [*_results(case, evidence), *kinds.check(case, text)]
        if not report.loaders:
            report.timing = _timing(case, text, seen, settings)
            results += timing.unchecked(case.usage, report.timing, settings)
        report.loaders.append(seen)
        results = [replace(one, made_at=seen.made_at, role=seen.role) for one in results]
        report.findings += [_as_wanted(one, settings) for one in results if isinstance(one, Finding)]
        report.unchecked += [one for one in results if isinstance(one, Unchecked)]
        if settings.keeps_samples and not case.is_training_loader_again:
            report.sheets.append(sheet_of(case, text, seen))
    report.unchecked += _limits(evidence)
    return report


def _as_wanted(finding: Finding, settings: CheckSettings) -> Finding:
    return replace(finding, severity="note", is_ignored=True) if finding.kind in settings.ignored else finding


def _timing(case: Case, text: Text | None, seen: SeenLoader, settings: CheckSettings) -> Timing:
    measured = timing.measure(case.usage, settings, seen.made_at)
    if text and seen.tokens and measured.samples_per_s:
        tokens_per_s = measured.samples_per_s * kinds.tokens_a_sample(text, seen.tokens)
        measured = replace(measured, tokens_per_s=tokens_per_s)
    return replace(measured, advice=speed_advice.advice_for(case, measured))


def _describe(usage: Usage, text: Text | None) -> SeenLoader:
    first = usage.epochs[0][0]
    samples = sum(len(one.plan.indexes) if one.plan else one.loaded_samples for one in usage.epochs[0])
    return SeenLoader(
        made_at=short_place(usage.loader.made_at),
        dataset=usage.loader.dataset,
        role="training" if usage.is_training else "validation",
        ranks=usage.ranks,
        workers=usage.loader.workers,
        epochs=len(usage.epochs),
        samples=samples,
        tokens=kinds.shares_of(text) if text else None,
        reads_for=first.ranks if usage.declares(Trait.DISPATCHED) and usage.ranks < first.ranks else None,
        is_read_by_the_check=all(one.is_read_by_the_check for one in usage.passes),
    )


def _twin(usage: Usage, other_run: Observations) -> Usage | None:
    return next((one for one in usages_in(other_run) if one.key == usage.key), None)


def _results(case: Case, evidence: Evidence) -> Iterator[Result]:
    """Yield what the rules on which samples come, and in what order, find."""
    usage, ids = case.usage, None
    if usage.loader.is_stream:
        ids = identity.identity_of(usage, fixed := _twin(usage, evidence.fixed))
        yield from stream_coverage.check(ids, _twin(usage, evidence.reference), evidence.settings.is_factory)
        if usage.is_training:
            yield from order.check_stream(usage, ids)
            yield from random_states.check(case, draws_augment=_draws_augment(usage, fixed))
    else:
        if picks_at_random := probes.ignores_its_index(usage.epochs[0][0]):
            yield Unchecked(
                "repeated, missing and order", "the data set ignores its index, and picks at random."
            )
        else:
            yield from sampler_coverage.check(usage)
        if usage.is_training:
            yield from () if picks_at_random else order.check_sampler(usage)
            yield from random_states.check(case)
    if usage.is_training:
        yield from order.check_batch_counts(usage)
    if usage.resumed:
        yield from resume.check(usage, ids)


def _draws_augment(usage: Usage, fixed: Usage | None) -> bool | None:
    """Tell whether a stream's draws change its samples, or return None if they may only shuffle them."""
    if (sources := identity.source_identity(usage)) and sources.is_in_order:
        return True
    return identity.shared_content(usage.epochs[0], fixed.epochs[0]) < 0.5 if fixed else None


def _limits(evidence: Evidence) -> Iterator[Unchecked]:
    """Yield what this way of checking leaves out, whatever the loader."""
    settings, usages = evidence.settings, evidence.usages
    yield from (Unchecked(what, why) for what, why in evidence.seen.obstacles.items() if what != "torch")
    if not usages:
        return
    if usages[0].epochs[0][0].ranks == 1:
        yield Unchecked("faults between ranks", "one rank ran. Check it under torchrun, or with --ranks 2.")
    if not usages[0].is_training:
        why = (
            "they matter only in training."
            if settings.validation
            else "no `backward` came between any loader's batches."
        )
        yield Unchecked(TRAINING_ONLY, why)
        return
    if settings.is_factory:
        if "resume" not in evidence.seen.obstacles and not any(usage.resumed for usage in usages):
            yield Unchecked("resume", "the loaders made to resume could not be matched with the first.")
        yield Unchecked(
            "validation, leaks and a forgotten `set_epoch`", "a factory does not show them. Check the script."
        )
    else:
        yield Unchecked("resume", "it needs a factory: `loaderbench check FILE.py:FUNCTION`.")
        if not any(case.validated for case in evidence.cases):
            why = (
                "none was seen. The check also reads a DataLoader whose variable has `val` or `test` "
                "in its name."
            )
            yield Unchecked("validation, and leaks into it", why)
