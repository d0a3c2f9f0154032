"""Find training and validation that are scaled or normalised differently, or have their channels swapped."""

import math
import statistics
from collections.abc import Iterator

from loaderbench.check.facts import Colours, Pipeline, Values
from loaderbench.check.report import Finding, Kind, Severity
from loaderbench.check.rules.case import Case
from loaderbench.check.rules.usage import Result, Usage

KIND: Kind = "preprocessing_differs"
FEWEST_SAMPLES = 8
# How many times the spreads may differ. Features drift more between splits than photos do.
IMAGE_RATIO, OTHER_RATIO, BEYOND_DRIFT = 2.5, 4, 10
# Two normalisations are alike if they take black and white to within this share of the range.
NORMALISATION_TOLERANCE = 0.1
SURE_CORRELATION, WELCHS_T, SWAP_OVER_SPREAD = 0.45, 4, 0.25
SCALE_ALIKE = "End both transforms with the same scaling and normalisation, and keep those in one place."
ORDER_ALIKE = "OpenCV reads BGR and Pillow RGB. Convert both splits to the same order, once."


def check(case: Case) -> Iterator[Result]:
    if not case.validated:
        return
    training = case.validated[0]
    trained, scored = (_values(case, usage, at_model=False) for usage in (training, case.usage))
    if not _are_comparable(trained, scored):
        return
    yield from _scales(case, training, trained, scored)
    if trained[0].is_image and len(trained[0].means) == 3:
        yield from _channels(case, training, trained, scored)


def _values(case: Case, usage: Usage, *, at_model: bool) -> list[Values]:
    return [one for one in case.facts(Values, usage) if one.is_at_model == at_model]


def _are_comparable(trained: list[Values], scored: list[Values]) -> bool:
    if min(len(trained), len(scored)) < FEWEST_SAMPLES:
        return False
    is_same_field = trained[0].field == scored[0].field or (trained[0].is_image and scored[0].is_image)
    return is_same_field and len(trained[0].means) == len(scored[0].means)


def _spread(values: list[Values]) -> float:
    return statistics.median(statistics.fmean(one.spreads) for one in values)


def _ratio(first: float, second: float) -> float:
    return max(first, second) / min(first, second) if first and second else 1


def _describe(values: list[Values]) -> str:
    lowest, highest = min(one.lowest for one in values), max(one.highest for one in values)
    return f"from {lowest:.3g} to {highest:.3g}, with a spread of {_spread(values):.3g}"


def _differ(trained: list[Values], scored: list[Values]) -> bool:
    if _ratio(_spread(trained), _spread(scored)) > (IMAGE_RATIO if trained[0].is_image else OTHER_RATIO):
        return True
    # Images around 0 and images from 0 to 1 have spreads that differ only twice.
    centred, positive = sorted((trained, scored), key=lambda values: min(one.lowest for one in values))
    is_positive = all(one.lowest >= 0 for one in positive)
    return trained[0].is_image and is_positive and statistics.median(one.lowest for one in centred) < -0.6


def _scales(case: Case, training: Usage, trained: list[Values], scored: list[Values]) -> Iterator[Finding]:
    at_model = [_values(case, usage, at_model=True) for usage in (training, case.usage)]
    is_seen_at_model = _are_comparable(*at_model)
    evidence = "Training's inputs run {}, and validation's {}."
    if _differ(trained, scored):
        # The script may even that out after the loader. What the check itself has read met no model.
        latest = [seen or delivered for seen, delivered in zip(at_model, (trained, scored), strict=True)]
        if _are_comparable(*latest) and not _differ(*latest):
            return
        evidence = evidence.format(_describe(trained), _describe(scored)) + _steps_apart(case, training)
        if _have_equal_gains(case, training):
            yield Finding(KIND, "note", evidence, "Both are scaled alike, so the pictures themselves differ.")
        elif _may_have_drifted(trained, scored) and not _steps_apart(case, training):
            yield Finding(
                KIND, "note", evidence, f"The data itself may differ, as over time. If not: {SCALE_ALIKE}"
            )
        else:
            yield Finding(KIND, "fault", evidence, SCALE_ALIKE)
    elif is_seen_at_model and _differ(*at_model):
        evidence = "As they enter the model, " + evidence.lower().format(*map(_describe, at_model))
        yield Finding(
            KIND, "note", evidence, "The loaders agree, so compare what the two steps do to a batch."
        )
    else:
        yield from _normalisations(case, training)


def _may_have_drifted(trained: list[Values], scored: list[Values]) -> bool:
    return not trained[0].is_image and _ratio(_spread(trained), _spread(scored)) < BEYOND_DRIFT


def _steps_apart(case: Case, training: Usage) -> str:
    theirs, ours = case.fact(Pipeline, training), case.fact(Pipeline)
    if not (theirs and ours):
        return ""
    for who, one, other in (("training", theirs, ours), ("validation", ours, theirs)):
        scaling = (step for step in one.steps if step.startswith(("Normali", "To", "Lambda", "Convert")))
        if own := [step for step in scaling if step not in other.steps]:
            return f" Only {who} has {' and '.join(own)}."
    return ""


def _have_equal_gains(case: Case, training: Usage) -> bool:
    colours = [case.facts(Colours, usage) for usage in (training, case.usage)]
    if min(map(len, colours)) < FEWEST_SAMPLES:
        return False
    return _ratio(*(statistics.median(one.gain for one in found) for found in colours)) < 1.5


def _normalisations(case: Case, training: Usage) -> Iterator[Finding]:
    pipelines = case.fact(Pipeline, training), case.fact(Pipeline)
    theirs, ours = (pipeline and pipeline.normalisation for pipeline in pipelines)
    if not (theirs and ours) or theirs == ours or len({*map(len, theirs + ours)}) > 1:
        return
    gaps = [
        abs((level - mean) - (level - other_mean) * deviation / other_deviation)
        for mean, deviation, other_mean, other_deviation in zip(*theirs, *ours, strict=True)
        for level in (0, 1 if mean <= 1 else 255)
    ]
    white = 1 if max(theirs[0]) <= 1 else 255
    evidence = "Training's Normalize has the mean {} and the std {}, and validation's {} and {}."
    severity: Severity = "fault" if max(gaps) > NORMALISATION_TOLERANCE * white else "note"
    yield Finding(KIND, severity, evidence.format(*theirs, *ours), SCALE_ALIKE)


def _channels(case: Case, training: Usage, trained: list[Values], scored: list[Values]) -> Iterator[Finding]:
    colours = [case.facts(Colours, usage) for usage in (training, case.usage)]
    correlations = list(map(_correlation_of, colours))
    if correlations[0] * correlations[1] > 0:
        return
    if all(abs(one) > _sure(len(found)) for one, found in zip(correlations, colours, strict=True)):
        orders = ["RGB" if correlation > 0 else "BGR" for correlation in correlations]
        evidence = "Against their 3-channel sources, training's images come as {}, and validation's as {}."
        yield Finding(KIND, "fault", evidence.format(*orders), ORDER_ALIKE)
        return
    warmths = [[one.means[0] - one.means[2] for one in values] for values in (trained, scored)]
    means = list(map(statistics.fmean, warmths))
    error = math.sqrt(sum(statistics.variance(found) / len(found) for found in warmths))
    # Unless the channels have been shifted, swapping them changes the sign.
    if means[0] * means[1] > 0 and all(one.lowest >= 0 for one in trained + scored):
        return
    if abs(means[0] - means[1]) > max(WELCHS_T * error, SWAP_OVER_SPREAD * _spread(trained)):
        evidence = "The first channel minus the third is {:.2g} in training, and {:.2g} in validation."
        yield Finding(KIND, "note", evidence.format(*means), f"That may be BGR against RGB. {ORDER_ALIKE}")


def _correlation_of(colours: list[Colours]) -> float:
    """Return how well reddish pictures come out reddish, which is negative for BGR, or 0 if nothing shows."""
    sources, delivered = [one.source_warmth for one in colours], [one.warmth for one in colours]
    if len(colours) < 2 * FEWEST_SAMPLES or min(len(set(sources)), len(set(delivered))) < 2:
        return 0
    return statistics.correlation(sources, delivered)


def _sure(samples: int) -> float:
    """Return the correlation that so many samples do not reach by chance."""
    return max(SURE_CORRELATION, 3 / math.sqrt(samples or 1))
