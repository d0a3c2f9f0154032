"""Find inputs that are not finite, or were scaled twice."""

import statistics
from collections.abc import Iterator

from loaderbench.check.facts import LossIsFinite, NotFinite, Pipeline, Values
from loaderbench.check.report import Finding, Kind, count
from loaderbench.check.rules.case import Case
from loaderbench.check.rules.usage import Result

KIND: Kind = "bad_values"
# Photos from 0 to 1 have a spread of 0.25. Divided by 255 again and normalised, they have 0.005.
SMALLEST_SPREAD, FEWEST_SAMPLES, SHOWN_INDEXES = 0.01, 4, 5
SCALE_ONCE = (
    "Scale the pixels once. `ToTensor`, and Albumentations' `Normalize`, already divide by 255, and a mean "
    "for torchvision's `Normalize` lies between 0 and 1."
)
FIX_NAN = "Fix or drop those samples. If a transform makes them, look for a division by a spread of 0."


def check(case: Case) -> Iterator[Result]:
    yield from _not_finite(case)
    yield from _scaled_twice(case)


def _not_finite(case: Case) -> Iterator[Finding]:
    found = case.facts(NotFinite)
    # Only training shows whether the script copes with them.
    training = case.validated[0] if case.validated else case.usage
    steps = [step.value for step in case.facts(LossIsFinite, training)]
    spoils_loss = case.usage.is_training and not all(steps)
    if not (found := [one for one in found if one.is_input] or (found if spoils_loss else [])):
        return  # NaN often marks a missing target
    indexes = sorted({index for one in found for index in one.indexes})
    samples = len(indexes) or sum(one.samples for one in found)
    evidence = f"`batch{found[0].field}` holds NaN or infinity in {count(samples, 'sample')} that came"
    evidence += f", at the indexes {', '.join(map(str, indexes[:SHOWN_INDEXES]))}." if indexes else "."
    if steps and all(steps):
        yield Finding(KIND, "note", evidence, "The loss stayed finite, so the script may handle them.")
    else:
        yield Finding(KIND, "fault", evidence + " The loss was then not finite." * spoils_loss, FIX_NAN)


def _scaled_twice(case: Case) -> Iterator[Finding]:
    images = [one for one in case.facts(Values) if one.is_image and one.is_float]
    # What enters the model decides, since the step may scale once more, or undo it.
    images = [one for one in images if one.is_at_model] or images
    if len(images) < FEWEST_SAMPLES:
        return
    spreads = sorted(max(one.spreads) for one in images)
    spread, highest = statistics.median(spreads), max(one.highest for one in images)
    if spread == 0 or spreads[len(spreads) * 9 // 10] >= SMALLEST_SPREAD:
        return
    pipeline = case.fact(Pipeline)
    is_picture = (
        len(images[0].means) == 3 or (pipeline and pipeline.decodes_pictures) or 0.9 < 255 * highest < 1.01
    )
    where = "reach the model" if images[0].is_at_model else "come"
    evidence = (
        f"Images {where} nearly blank: their values spread by {spread:.2g}, where photos have 0.25 or more."
    )
    if is_picture:
        yield Finding(KIND, "fault", evidence, SCALE_ONCE)
    else:
        yield Finding(KIND, "note", evidence, "If they are pictures, they were scaled twice.")
